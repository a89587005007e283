import { hash } from 'node:crypto';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { lock } from 'proper-lockfile';
import { TrimtabError } from '../../model/problem.ts';
import { cacheFolder } from '../cache.ts';
import { Mirror } from '../mirror.ts';
import { openCommit } from '../tree/commit.ts';
import type { Access, Origin } from './origin.ts';
import { highestIn } from './versions.ts';

/** With none of the others, the default branch. */
export interface GitReference {
  git: string;
  branch?: string;
  tag?: string;
  commit?: string;
  semver?: string;
  /** A full name, or a tag, a branch or a commit. */
  ref?: string;
}

export const isCommitId = (text: string | undefined): text is string => /^[0-9a-f]{40}$/.test(text ?? '');

export function gitOrigin(reference: GitReference, { secret, isAmbientAllowed, identity, signal }: Access): Origin {
  const { git: url } = reference;
  const folder = join(cacheFolder('git'), hash('sha256', `${url} ${identity}`).slice(0, 32));
  const credentials = {
    ...secret,
    identity: secret.identity ?? secret.sshPrivateKey,
    'ca.crt': secret['ca.crt'] ?? secret.caFile,
  };
  const remote = { url, ref: 'HEAD', credentials: () => credentials, isShallow: true, isAnonymous: !isAmbientAllowed };
  const mirror = new Mirror(folder, remote, signal);
  /** By commit. Not every server gives out a commit by its id. */
  const names = new Map<string, string>();

  // Other processes share the cache.
  const exclusively = async <T>(work: () => Promise<T>): Promise<T> => {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const unlock = await lock(folder, {
      retries: { retries: 3000, factor: 1, minTimeout: 100 },
      onCompromised: () => {},
    });
    try {
      return await work();
    } finally {
      // No key stays in the cache.
      await rm(`${folder}.credentials`, { recursive: true, force: true });
      await unlock().catch(() => {});
    }
  };

  return {
    async resolve() {
      const [name, commit] = await exclusively(() => findRef(mirror, reference));
      names.set(commit, name);
      return commit;
    },
    async open(commit, download) {
      // A ref is written last, so it shows that the fetch was whole.
      const kept = `refs/trimtab/commit-${commit}`;
      if ((await mirror.resolve(kept)) !== commit) {
        if (!download) return undefined;
        await exclusively(async () => {
          const fetched = await mirror.fetch(names.get(commit) ?? commit, kept);
          if (fetched !== commit) await mirror.fetch(commit, kept);
          await mirror.compact().catch(() => {});
        });
      }
      return (await openCommit(folder, commit)).tree;
    },
  };
}

async function findRef(
  mirror: Mirror,
  { git, branch, tag, semver, ref }: GitReference,
): Promise<[name: string, commit: string]> {
  const candidates = branch
    ? [`refs/heads/${branch}`]
    : tag
      ? [`refs/tags/${tag}`]
      : !ref || /^(HEAD$|refs\/)/.test(ref)
        ? [ref ?? 'HEAD']
        : [`refs/tags/${ref}`, `refs/heads/${ref}`];
  const refs = await mirror.listRefs(semver ? ['refs/tags/*'] : candidates);
  const tags = [...refs.keys()].map((name) => name.slice('refs/tags/'.length));
  const name = semver ? `refs/tags/${highestIn(semver, tags)}` : candidates.find((one) => refs.has(one));
  const commit = refs.get(name ?? '');
  if (name && commit) return [name, commit];
  const wanted = semver
    ? `tag in the range ${semver}`
    : branch
      ? `branch ${branch}`
      : tag
        ? `tag ${tag}`
        : `ref ${ref ?? 'HEAD'}`;
  throw new TrimtabError(`${git} has no ${wanted}.`, 'Name a branch or a tag, or a commit by all 40 digits.');
}
