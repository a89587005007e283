import type { Command } from 'commander';

export function withConnection(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig to use, as in kubectl')
    .option('--context <name>', 'the kubeconfig context to use');
}

export function withSource(command: Command): Command {
  return command
    .argument('[path]', 'the folder with the Installation', '.')
    .option('--ref <revision>', 'read the folder at a git revision');
}

export function withExamples(command: Command, examples: string[]): Command {
  return command.addHelpText('after', `\nExamples:\n${examples.map((example) => `  trimtab ${example}`).join('\n')}`);
}

/** For an option that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
