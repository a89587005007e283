import { type CommitWithFiles, commitsKept } from '../model/commit.ts';
import { git } from './git.ts';

const longestText = 200;

/** How GitHub, Gitea and GitLab name the pull request in the message of a merge or a squash. */
const pullRequestMarks = [
  /^Merge pull request #(\d+) /,
  /^Merge pull request '.*' \(#(\d+)\) from /,
  /^[^\n]*\(#(\d+)\)(\n|$)/,
  /^Reviewed-on: \S+\/pulls\/(\d+)$/m,
  /^See merge request \S*!(\d+)$/m,
];

export function pullRequestIn(message: string): number | undefined {
  const number = pullRequestMarks.map((mark) => mark.exec(message)?.[1]).find(Boolean);
  return number ? Number(number) : undefined;
}

/**
 * `revision` and the commits that lead to it from `since`, the newest first. None if git cannot tell: they only
 * describe a sync, and must not fail one.
 */
export async function commitsUpTo(
  clone: string,
  revision: string | undefined,
  since?: string,
): Promise<CommitWithFiles[]> {
  if (!revision) return [];
  const log = (count: number, ...revisions: string[]): Promise<string> =>
    git(clone, [
      ...['log', '--first-parent', '-m', '--name-only', '--no-renames', '--no-relative', '--no-show-signature', '-z'],
      ...['--ignore-missing', '--encoding=UTF-8', `--max-count=${count}`, '--format=%x00%H%x00%an%x00%B'],
      ...['--end-of-options', ...revisions, '--'],
    ]).catch(() => '');
  // A rollback or a repair brings no commit that is new.
  const range = since === revision ? '' : await log(commitsKept, revision, ...(since ? [`^${since}`] : []));
  const output = range || (await log(1, revision));
  return [...output.matchAll(/\0([0-9a-f]{40,64})\0([^\0]*)\0([^\0]*)\0((?:[^\0]+\0)*)/g)].map(
    ([, id = '', author = '', message = '', files = '']) => ({
      id,
      subject: message.split('\n', 1)[0]?.slice(0, longestText),
      author: author.slice(0, longestText),
      pullRequest: pullRequestIn(message),
      files: files.replace(/^\n/, '').split('\0').filter(Boolean),
    }),
  );
}
