import type { Command } from 'commander';
import { collect, withExamples } from '../options.ts';

export function addSandboxCommands(program: Command): void {
  const command = program
    .command('sandbox')
    .summary('Start a throwaway cluster to try a repository on.')
    .description(
      'Start a throwaway real control plane and a Compute Engine stand-in on loopback. Pods are reported as running, but no containers run.',
    )
    .argument('[command...]', 'run this against the sandbox, then stop; put -- before it')
    .option('--pool <name=size>', 'a pool of Nodes, labelled pool=NAME; repeatable (default: web=1, game=3)', collect)
    .option(
      '--security-policy <url>',
      'a Cloud Armor policy that exists in the stand-in; repeatable (default: edge and strict, in projects/acme/regions/europe-west1)',
      collect,
    )
    .showHelpAfterError('Put -- before a command that has options of its own. Add --help for usage.')
    .action(async (words, flags) => (await import('../actions/sandbox.ts')).sandbox(words, flags));
  withExamples(command, ['sandbox', 'sandbox --pool web=3', 'sandbox -- trimtab apply clusters/prod --yes']);
}
