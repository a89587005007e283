import { type Command, Option } from 'commander';
import { collect, withConnection, withExamples, withSource } from '../options.ts';

export function addRepositoryCommands(program: Command): void {
  const init = program
    .command('init')
    .description('Write a small, commented repository; in a Flux or Argo CD repository, write only an Installation.')
    .argument('[path]', 'the folder to write it in', '.')
    .option(
      '--cluster <name>',
      'the name of a cluster and of its Installation; may be repeated (default: prod)',
      collect,
    )
    .option('--repo <url>', "the repository's HTTPS address, to have its pull requests reviewed")
    .addOption(new Option('--provider <forge>', 'for a self-hosted one').choices(['github', 'gitlab', 'gitea']))
    .option('--image <image>', "trimtab's image, for the agent")
    .option('--shadow', 'set sync.shadow: review pull requests, and leave applying to Flux or Argo CD')
    .action(async (path, options) => (await import('../actions/init.ts')).initAction(path, options));
  withExamples(init, ['init', 'init platform --cluster staging --cluster prod', 'init --shadow']);

  const validate = program
    .command('validate')
    .description('Check each Installation under a folder, with no cluster and no keys.')
    .argument('[path]', 'the folder to look in', '.')
    .option('--ref <revision>', 'read the folder at a git revision')
    .action(async (path, options) => (await import('../actions/validate.ts')).validateAction(path, options));
  withExamples(validate, ['validate', 'validate clusters/prod --ref HEAD']);

  const render = withConnection(withSource(program.command('render')))
    .description('Print the manifests as YAML documents, with secret values masked.')
    .option('--only <selector>', 'print only these objects, selected as for apply; may be repeated', collect)
    .option('--offline', 'download nothing, use no cluster and no keys, and name what is left out')
    .action(async (path, options) => (await import('../actions/render.ts')).renderAction(path, options));
  withExamples(render, ['render clusters/prod', 'render clusters/prod --offline --only kind=Deployment']);
}
