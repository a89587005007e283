import { execa } from 'execa';
import { TrimtabError } from '../model/problem.ts';

export type Merge = { commit: string; addsNothing: boolean; conflicts?: undefined } | { conflicts: string[] };

const identity = { NAME: 'trimtab', EMAIL: 'trimtab@localhost', DATE: '1970-01-02T00:00:00Z' };

/** With no configuration there is no merge driver, whatever the commit's .gitattributes ask for. */
const env = {
  PATH: process.env.PATH,
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_CONFIG_NOSYSTEM: '1',
  LC_ALL: 'C',
  ...Object.fromEntries(
    Object.entries(identity).flatMap(([field, value]) =>
      ['AUTHOR', 'COMMITTER'].map((who) => [`GIT_${who}_${field}`, value]),
    ),
  ),
};

/** simple-git has no way to read the output of a command that ends with 1, as these two do to say "no". */
async function git(clone: string, args: string[]): Promise<{ stdout: string; isYes: boolean }> {
  const options = { cwd: clone, env, extendEnv: false, reject: false, timeout: 120_000 };
  const { stdout, stderr, exitCode } = await execa('git', args, options);
  if (exitCode === 0 || exitCode === 1) return { stdout, isYes: exitCode === 0 };
  const remedy = exitCode === 129 ? 'Reviews need git 2.38 or later.' : undefined;
  throw new TrimtabError(`git ${args[0]} failed: ${stderr.split('\n', 1)[0]}.`, remedy);
}

/** Merges inside a bare clone: nothing is checked out, so no hook or filter runs. */
export async function mergeCommits(clone: string, base: string, head: string): Promise<Merge> {
  const [merged, baseTree] = await Promise.all([
    git(clone, ['merge-tree', '--write-tree', '--name-only', '--no-messages', '-z', base, head]),
    git(clone, ['rev-parse', `${base}^{tree}`]),
  ]);
  const [tree = '', ...conflicts] = merged.stdout.split('\0').filter(Boolean);
  if (!merged.isYes) return { conflicts };
  const { stdout: commit } = await git(clone, ['commit-tree', '-p', base, '-p', head, '-m', 'Merge for review', tree]);
  return { commit, addsNothing: tree === baseTree.stdout };
}

/** How many commits lead up to `commit`, if it is `revision` or one of its ancestors. */
export async function depthWithin(clone: string, commit: string, revision: string): Promise<number | undefined> {
  const isThere = (await git(clone, ['rev-parse', '--quiet', '--verify', `${commit}^{commit}`])).isYes;
  if (!isThere || !(await git(clone, ['merge-base', '--is-ancestor', commit, revision])).isYes) return undefined;
  return Number((await git(clone, ['rev-list', '--count', commit])).stdout);
}
