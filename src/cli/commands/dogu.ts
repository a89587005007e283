import type { Command } from 'commander';
import { withConnection, withExamples, withSource } from '../options.ts';

export function addDoguCommands(program: Command): void {
  const dogu = program.command('dogu').description('Act on a dogu of a DoguSet.');
  const restart = withConnection(withSource(dogu.command('restart').argument('<name>', "the dogu's simple name")))
    .description('Restart a dogu, and wait until it is healthy. Nothing else in the repository is applied.')
    .option('-n, --namespace <name>', "the dogu's namespace, where several sets list it")
    .option('-y, --yes', 'do not ask')
    .action(async (name, path, options) => (await import('../actions/dogu.ts')).restartAction(name, path, options));
  withExamples(restart, ['dogu restart redmine', 'dogu restart redmine clusters/prod --yes']);
}
