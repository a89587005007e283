import { type Command, InvalidArgumentError, Option } from 'commander';
import { withExamples } from '../options.ts';
import { withInstallation } from './agent.ts';

export function addUiCommands(program: Command): void {
  const ui = withInstallation(program.command('ui'))
    .description('Serve a live, read-only page on loopback, with your own kubeconfig.')
    .option('--port <number>', 'the port to listen on (default: any free one)', parsePort)
    .addOption(new Option('--all', 'every installation in every context of the kubeconfig').conflicts('context'))
    .action(async (flags) => (await import('../actions/ui.ts'))[flags.all ? 'fleetUi' : 'ui'](flags));
  withExamples(ui, ['ui', 'ui --all', 'ui --context prod --port 8080']);
}

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError('Give a number from 0 to 65535.');
}
