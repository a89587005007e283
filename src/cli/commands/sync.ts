import { type Command, Option } from 'commander';
import { collect, withConnection, withExamples, withSource } from '../options.ts';

function planning(command: Command): Command {
  return withConnection(withSource(command))
    .option('--exhaustive', 'dry-run every object, even if it has not changed since the last apply')
    .option('--scan', 'list the findings that the plan adds and removes')
    .option('--full', 'show every diff whole');
}

export function addSyncCommands(program: Command): void {
  const plan = planning(program.command('plan'))
    .description('Show what would change. Writes nothing to the cluster or the cloud.')
    .addOption(
      new Option('--format <format>', 'how to show the plan')
        .choices(['text', 'markdown', 'json', 'html'])
        .default('text'),
    )
    .option('--out <file>', 'save the plan for "apply --plan"; a .md or .html file gets that format instead')
    .option('--detailed-exitcode', 'exit with 2 if there are steps')
    .action(async (path, options) => (await import('../actions/plan.ts')).planAction(path, options));
  withExamples(plan, ['plan clusters/prod', 'plan --ref origin/main --format markdown', 'plan --out plan.json']);

  const apply = planning(program.command('apply'))
    .description('Plan, ask, apply, and wait for health.')
    .option('--plan <file>', 'run exactly this saved plan, without asking')
    .option('-y, --yes', 'do not ask')
    .option('--new', 'start this installation in a cluster that has others')
    .option('--only <selector>', 'only the steps that fit, and what they need; may be repeated', collect)
    .option('--allow <policy|step>', 'consent to what a policy holds, or to one step; may be repeated', collect)
    .option('--reason <text>', 'why; needed for --allow to lift a denial')
    .option('--no-wait', 'do not wait for manifests to become healthy')
    .option('--timeout <duration>', "how long each wait may take (default: the Installation's, or 5m)")
    .option('--settle <duration>', 'how long to watch unchanged workloads that use a changed object (default: 3s)')
    .action(async (path, options) => (await import('../actions/apply.ts')).applyAction(path, options));
  withExamples(apply, [
    'apply clusters/prod',
    'apply --plan plan.json',
    'apply --yes --allow data-loss',
    'apply --only apps/web',
  ]);
}
