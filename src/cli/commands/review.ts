import { type Command, Option } from 'commander';
import { withConnection, withExamples } from '../options.ts';

export function addReviewCommands(program: Command): void {
  const review = withConnection(program.command('review'))
    .description('Plan a pull request and comment on it, once. A CI job of the forge supplies the defaults.')
    .argument('[path]', "the folder with the Installation, from the repository's root", '.')
    .option('--pull-request <number>', 'the pull request or merge request')
    .addOption(new Option('--provider <forge>', 'the kind of forge').choices(['github', 'gitlab', 'gitea']))
    .option('--url <url>', 'the address of a self-hosted forge')
    .option('--repository <name>', 'owner/name, or the full path of a GitLab project')
    .addHelpText('after', '\nThe token is read from TRIMTAB_REVIEW_TOKEN. See docs/reviews.md.')
    .action(async (path, options) => (await import('../actions/review.ts')).reviewAction(path, options));
  withExamples(review, [
    'review clusters/prod',
    'review --provider gitea --url https://git.example.com --repository platform/clusters --pull-request 12',
  ]);
}
