import { type Command, Option } from 'commander';
import { collect, withConnection, withExamples, withSource } from '../options.ts';

function withRemote(command: Command, repo: Option): Command {
  return command
    .addOption(repo)
    .addOption(
      new Option('--branch <name>', "the branch to follow (default: the repository's own)").conflicts([
        'tag',
        'commit',
      ]),
    )
    .addOption(new Option('--tag <name>', 'follow a tag').conflicts('commit'))
    .option('--commit <id>', 'stay at one commit')
    .option('--git-secret <name>', 'the Secret with git credentials (default: trimtab-INSTALLATION-git)')
    .option('--new', 'go on although the cluster has other installations, and not this one');
}

export function withInstallation(command: Command): Command {
  return withConnection(command)
    .option('--installation <name>', 'which installation, where there are several')
    .option('-n, --namespace <name>', 'the namespace of its state');
}

function withConsent(command: Command): Command {
  return command
    .option('--allow <policy|step>', 'let a held step run; may be repeated', collect)
    .option('--reason <text>', 'recorded in the history; needed to lift a denial');
}

const format = (): Option =>
  new Option('--format <format>', 'how to print it').choices(['text', 'json']).default('text');
const repo = (more = ''): Option => new Option('--repo <url>', `the git repository, over HTTPS or SSH${more}`);
const yes = ['-y, --yes', 'do not ask'] as const;

export function addAgentCommands(program: Command): void {
  addLifecycleCommands(program);
  addWatchingCommands(program);
  addSteeringCommands(program);
}

function addLifecycleCommands(program: Command): void {
  const agent = withInstallation(withRemote(program.command('agent'), repo().makeOptionMandatory()))
    .description('Keep the cluster in sync with a git repository, from a pod or from here')
    .option('--path <folder>', "the Installation's folder in the repository", '.')
    .option('--listen <host:port>', 'for probes, metrics and hooks; port 0 is any free one', '127.0.0.1:0')
    .option('--work-dir <folder>', 'where to keep the copy of the repository (default: a temporary folder)')
    .addOption(
      new Option('--log-level <level>', 'the least to log').choices(['debug', 'info', 'warn', 'error']).default('info'),
    )
    .action(async (options) => (await import('../actions/agent.ts')).agent(options));
  withExamples(agent, ['agent --repo https://git.example.com/platform.git --path clusters/prod']);

  const install = withConnection(
    withSource(withRemote(program.command('install'), repo(" (default: the checkout's origin)"))),
  )
    .description(
      'Put the agent in the cluster, or update it, with the rights that the repository needs; what no flag names stays',
    )
    .option('--image <image>', "trimtab's image, unless the Installation has spec.agent.image")
    .option('--image-pull-secret <name>', 'the Secret for pulling that image')
    .option('--memory-limit <quantity>', 'for each replica (default: 1Gi)')
    .option('--token-file <file>', 'store the token in this file as the login for git and for the forge')
    .option('--share-namespace', "go on although another agent runs in the namespace, and can read this one's Secrets")
    .option('--no-wait', 'do not wait for the pods')
    .option('--timeout <duration>', 'how long to wait for them', '5m')
    .option('--export', 'print the manifests, and apply nothing')
    .option(...yes)
    .action(async (path, options) => (await import('../actions/install.ts')).install(path, options));
  withExamples(install, [
    'install clusters/prod --repo https://git.example.com/platform.git --image registry.example.com/trimtab:1',
  ]);

  const uninstall = withInstallation(program.command('uninstall'))
    .description('Take the agent out of the cluster; workloads and state stay')
    .option(...yes)
    .action(async (options) => (await import('../actions/uninstall.ts')).uninstall(options));
  withExamples(uninstall, ['uninstall --installation prod']);
}

function addWatchingCommands(program: Command): void {
  const status = withInstallation(program.command('status'))
    .description("Show the agent's revision, health, drift, held steps and errors")
    .option('--plan', 'also show the plan that is waiting')
    .option('--wait [commit]', 'wait until this commit, or the last one fetched, is synced and healthy')
    .addOption(
      new Option('--all', 'every installation in every context of the kubeconfig').conflicts([
        'context',
        'wait',
        'plan',
      ]),
    )
    .option('--timeout <duration>', 'how long to wait (default: 10m, or with --all 5s for each cluster)')
    .addOption(format())
    .action(async (options) =>
      options.all
        ? (await import('../actions/fleet-status.ts')).fleetStatus(options)
        : (await import('../actions/status.ts')).status(options),
    );
  withExamples(status, ['status --plan', 'status --all', 'status --wait "$(git rev-parse HEAD)"']);

  const health = withInstallation(program.command('health'))
    .description('Show the health of managed objects as a tree, with causes')
    .argument('[selector]', 'only the objects that fit, as for "apply --only"')
    .addOption(
      new Option(
        '-f, --file <file>',
        'judge the objects in a file, or with - standard input, and ask no cluster; may be repeated',
      )
        .argParser(collect)
        .conflicts(['installation', 'namespace', 'kubeconfig', 'context']),
    )
    .option('--full', 'list the healthy objects however many there are')
    .option('--detailed-exitcode', 'exit with 2 if an object is neither healthy nor suspended')
    .addOption(format())
    .action(async (selector, options) => (await import('../actions/health.ts')).health(selector, options));
  withExamples(health, ['health', 'health Deployment/web', 'health namespace=shop', 'health -f objects.yaml']);

  const history = withInstallation(program.command('history'))
    .description('List the last syncs, or show the plan of one')
    .argument('[number]', 'the sync to show')
    .option('--search <words>', 'list only the syncs with these words in a commit, object, image, diff or message')
    .addOption(format())
    .action(async (number, options) => (await import('../actions/history.ts')).history(number, options));
  withExamples(history, ['history', 'history 42', 'history --search shop/web']);
}

function addSteeringCommands(program: Command): void {
  const steer = (): Promise<typeof import('../actions/steer.ts')> => import('../actions/steer.ts');
  const approve = withInstallation(withConsent(program.command('approve')))
    .description('Let the waiting plan run once, with its held steps, or with those that --allow names')
    .argument('<digest>', "the plan's digest, or at least its first 8 characters")
    .action(async (digest, options) => (await steer()).approve(digest, options));
  withExamples(approve, ['approve 3f9a61c2', 'approve 3f9a61c2 --allow replacement']);

  const suspend = withInstallation(program.command('suspend'))
    .description('Stop applying commits and correcting drift; upkeep goes on')
    .argument('[app]', 'suspend only this App')
    .option('--reason <text>', 'shown in the status')
    .action(async (app, options) =>
      app !== undefined ? (await steer()).suspendApp(app, options) : (await steer()).suspend(options),
    );
  withExamples(suspend, ['suspend --reason "database failover"', 'suspend shop']);

  const resume = withInstallation(withConsent(program.command('resume')))
    .description('Show the plan for the head of the branch, then end a suspension or a rollback')
    .argument('[app]', 'end the suspension of this App')
    .option(...yes)
    .action(async (app, options) =>
      app !== undefined ? (await steer()).resumeApp(app, options) : (await steer()).resume(options),
    );
  withExamples(resume, ['resume', 'resume shop']);

  const rollback = withInstallation(withConsent(program.command('rollback')))
    .description('Show the plan for an earlier revision, then pin the agent to it')
    .argument('<revision>', "a commit, a tag, an expression such as HEAD~1, or a sync's number in the history")
    .option(...yes)
    .action(async (revision, options) => (await steer()).rollback(revision, options));
  withExamples(rollback, ['rollback HEAD~1 --reason "checkout is down"', 'rollback 41']);
}
