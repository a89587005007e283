import type { CommandLine } from '../../planner/module-commands.ts';
import type { RestartRequest } from './restart.ts';

export function addCommands({ program, withSource, withConnection, withExamples, load }: CommandLine): void {
  const dogu = program.command('dogu').description('Restart a dogu, or import a DoguSet.');
  const restart = withConnection(withSource(dogu.command('restart').argument('<name>', "the dogu's simple name")))
    .description('Restart a dogu, and wait until it is healthy. Nothing else in the repository is applied.')
    .option('-n, --namespace <name>', "the dogu's namespace, where several sets list it")
    .option('-y, --yes', 'do not ask')
    .action(async (name, path, options) => {
      const request: RestartRequest = { restart: name, namespace: options.namespace };
      await (await load()).applyRequest(path, options, request);
    });
  withExamples(restart, ['dogu restart redmine', 'dogu restart redmine clusters/prod --yes']);

  const importing = withConnection(dogu.command('import').argument('[blueprint]', 'a file with a Blueprint'))
    .description('Write a DoguSet for a Blueprint, or without one for the EcoSystem that runs in the cluster.')
    .option('-n, --namespace <name>', "the dogus' namespace (default: the Blueprint's, else ecosystem)")
    .option('--name <name>', "the DoguSet's name", 'ces')
    .addOption(
      program
        .createOption('--driver <driver>', 'default: operator if it runs the dogus now, else builtin')
        .choices(['builtin', 'operator']),
    )
    .option('-o, --output <file>', 'write this new file, in place of standard output')
    .action(async (file, options) => (await import('./import/command.ts')).importDoguSet(file, options));
  withExamples(importing, ['dogu import -n ecosystem -o clusters/prod/dogus.yaml', 'dogu import blueprint.yaml']);
}
