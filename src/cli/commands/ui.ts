import { type Command, InvalidArgumentError } from 'commander';
import { withConnection, withExamples } from '../options.ts';

export function addUiCommands(program: Command): void {
  const ui = withConnection(program.command('ui'))
    .description('Serve a live, read-only page on loopback, with your own kubeconfig')
    .option('--installation <name>', 'which installation, where there are several')
    .option('-n, --namespace <name>', 'the namespace of its state')
    .option('--port <number>', 'the port to listen on (default: any free one)', parsePort)
    .action(async (flags) => (await import('../actions/ui.ts')).ui(flags));
  withExamples(ui, ['ui', 'ui --context prod --port 8080']);
}

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError('Give a number from 0 to 65535.');
}
