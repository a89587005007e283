import pLimit from 'p-limit';
import { canonicalJson } from '../../model/json.ts';
import { messageOf, TrimtabError } from '../../model/problem.ts';
import { readCache, writeCache } from '../cache.ts';
import { NotDownloaded, SourceError, Unavailable } from '../source-error.ts';
import type { Tree } from '../tree/tree.ts';
import { accessTo, type Reach } from './access.ts';
import { gitOrigin, isCommitId } from './git-origin.ts';
import { ociOrigin } from './oci-origin.ts';
import type { Access, Origin } from './origin.ts';
import { type Reference, urlOf } from './references.ts';
import { isExactVersion } from './versions.ts';
import { chartOrigin, fileOrigin } from './web-origins.ts';

export interface Download {
  tree: Tree;
  revision: string;
  /** Absent where the reference cannot move. */
  hasMoved?(): Promise<boolean>;
}

/** Gets what one load needs from outside the repository, each thing once. */
export class Downloads {
  readonly reach: Reach;
  readonly #started = new Map<string, Promise<Download>>();

  constructor(reach: Reach) {
    this.reach = reach;
  }

  /** `pinned` is what the reference stood for when it was accepted. */
  get(reference: Reference, pinned?: string): Promise<Download> {
    const key = canonicalJson([reference, pinned ?? null]);
    if (!this.#started.has(key))
      this.#started.set(
        key,
        this.#explained(reference, () => this.#get(reference, pinned)),
      );
    return this.#started.get(key) as Promise<Download>;
  }

  async #get(reference: Reference, pinned: string | undefined): Promise<Download> {
    const { offline } = this.reach;
    const access = await accessTo(reference, this.reach);
    const origin = originOf(reference, access);
    const fixed = fixedRevisionOf(reference);
    const lastKey = `last revision ${canonicalJson(reference)}`;
    const revision = fixed ?? pinned ?? (offline ? readCache<string>(lastKey) : await origin.resolve());
    const tree = revision && (await origin.open(revision, !offline));
    if (!tree) throw new NotDownloaded(`${urlOf(reference)} has not been downloaded.`);
    if (fixed) return { tree, revision };
    if (!pinned && readCache(lastKey) !== revision) writeCache(lastKey, revision);

    // Every App of this source asks at the same moment.
    let asking: Promise<boolean> | undefined;
    const ask = async (): Promise<boolean> =>
      (await originOf(reference, await accessTo(reference, this.reach)).resolve()) !== revision;
    const hasMoved = (): Promise<boolean> => {
      asking ??= atOnce(ask).finally(() => {
        asking = undefined;
      });
      return asking;
    };
    return { tree, revision, hasMoved };
  }

  /** Whatever keeps a source from being read may pass, so it does not make the repository invalid. */
  async #explained(reference: Reference, get: () => Promise<Download>): Promise<Download> {
    try {
      return await atOnce(get);
    } catch (error) {
      this.reach.signal?.throwIfAborted();
      if (error instanceof SourceError) throw error;
      if (error instanceof TrimtabError) throw new Unavailable(error.message, undefined, error.remedy);
      const reason = messageOf(error)
        .slice(0, 500)
        .replace(/\.?\s*$/, '');
      throw new Unavailable(
        `Cannot download ${urlOf(reference)}: ${reason}.`,
        undefined,
        'Check its address and credentials.',
      );
    }
  }
}

const atOnce = pLimit(16);

function originOf(reference: Reference, access: Access): Origin {
  if ('git' in reference) return gitOrigin(reference, access);
  if ('oci' in reference) return ociOrigin(reference, access);
  return 'file' in reference ? fileOrigin(reference, access) : chartOrigin(reference, access);
}

function fixedRevisionOf(reference: Reference): string | undefined {
  if ('git' in reference) return [reference.commit, reference.ref].find(isCommitId);
  if ('oci' in reference) return reference.digest;
  return 'chart' in reference && isExactVersion(reference.version) ? reference.version : undefined;
}
