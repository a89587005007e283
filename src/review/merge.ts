import { TrimtabError } from '../model/problem.ts';
import { GitError, git } from '../source/git.ts';

export type Merge = { commit: string; addsNothing: boolean; conflicts?: undefined } | { conflicts: string[] };

/** Fixed, so that merging the same commits again gives the same commit. */
const identity = { NAME: 'trimtab', EMAIL: 'trimtab@localhost', DATE: '1970-01-02T00:00:00Z' };
const env = Object.fromEntries(
  Object.entries(identity).flatMap(([field, value]) =>
    ['AUTHOR', 'COMMITTER'].map((who) => [`GIT_${who}_${field}`, value]),
  ),
);
const options = { environment: 'isolated', env, idleTimeout: 120_000 } as const;

const exitCodes = { no: 1, usage: 129 };

/** For the commands that answer "no" with their exit code. */
async function ask(clone: string, args: string[]): Promise<{ stdout: string; isYes: boolean }> {
  try {
    return { stdout: await git(clone, args, options), isYes: true };
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    if (error.exitCode === exitCodes.no) return { stdout: error.stdout, isYes: false };
    const remedy = error.exitCode === exitCodes.usage ? 'Reviews need git 2.38 or later.' : undefined;
    throw new TrimtabError(`${error.message.split('\n', 1)[0]}.`, remedy);
  }
}

/** Merges inside a bare clone: nothing is checked out, so no hook or filter runs. */
export async function mergeCommits(clone: string, base: string, head: string): Promise<Merge> {
  const [merged, baseTree] = await Promise.all([
    ask(clone, ['merge-tree', '--write-tree', '--name-only', '--no-messages', '-z', base, head]),
    git(clone, ['rev-parse', `${base}^{tree}`], options),
  ]);
  const [tree = '', ...conflicts] = merged.stdout.split('\0').filter(Boolean);
  if (!merged.isYes) return { conflicts };
  const commit = await git(clone, ['commit-tree', '-p', base, '-p', head, '-m', 'Merge for review', tree], options);
  return { commit, addsNothing: tree === baseTree };
}

/** How many commits lead up to `commit`, if it is `revision` or one of its ancestors. */
export async function depthWithin(clone: string, commit: string, revision: string): Promise<number | undefined> {
  const found = await ask(clone, ['rev-parse', '--quiet', '--verify', `${commit}^{commit}`]);
  // `--is-ancestor` prints nothing, and simple-git waits 50 ms for the output of such a command.
  if (!found.isYes || (await ask(clone, ['merge-base', commit, revision])).stdout !== found.stdout) return undefined;
  return Number(await git(clone, ['rev-list', '--count', commit], options));
}

/** A commit and those that follow it, up to `tip`, the oldest first. Empty if `tip` does not contain it. */
export async function commitsFrom(clone: string, commit: string, tip: string): Promise<string[]> {
  if (commit === tip) return [commit];
  if (!(await depthWithin(clone, commit, tip))) return [];
  const later = await git(clone, ['rev-list', '--ancestry-path', '--reverse', `${commit}..${tip}`], options);
  return [commit, ...later.split('\n')];
}

/** What a rebase onto the branch has made of a commit. It keeps the author, the date and the subject. */
export async function rebasedAs(clone: string, commit: string, tip: string): Promise<string | undefined> {
  const log = async (...range: string[]): Promise<string[]> =>
    (await git(clone, ['log', '--format=%H %at %ae %s', ...range], options)).split('\n');
  const [[original = ''], landed] = await Promise.all([log('-1', commit), log('-500', `${commit}..${tip}`)]);
  return landed.find((line) => line.slice(commit.length) === original.slice(commit.length))?.slice(0, commit.length);
}
