import type { Manifest } from '../model/repository.ts';
import type { ContentCache } from './content-cache.ts';
import type { Documents } from './documents.ts';
import type { SharedRuns } from './kustomize/shared-runs.ts';
import { formatCount, limits } from './limits.ts';
import type { Remotes } from './remotes.ts';
import type { Decrypt, DecryptionGuard } from './sops/sealed.ts';
import { problemOf, SourceError } from './source-error.ts';
import type { Tree } from './tree/tree.ts';

/** What one file, or one run of Kustomize, gives. */
export interface Part extends Documents {
  /** Set when something in it is encrypted. It gives the whole part again, decrypted. */
  unseal?(decrypt: Decrypt): Promise<Documents>;
}

export interface ReadContext {
  tree: Tree;
  cache: ContentCache;
  remotes: Remotes;
  signal?: AbortSignal;
  decryptionGuard?: DecryptionGuard;
  /** Set where many small builds are to be expected. */
  sharedRuns?(): Promise<SharedRuns>;
  /** Called with documents as soon as they are read. */
  onDocuments(documents: Manifest[]): Promise<void>;
}

export function failedPart(error: unknown, file: string): Part {
  return { manifests: [], problems: [problemOf(error, { file })], notices: [] };
}

/** Counts without parsing, so that too many objects are refused at once. It counts too few where they are indented. */
export function estimateObjects(bytes: Buffer): number {
  return bytes.toString('latin1').match(/^(?:- )?\{?"?apiVersion/gm)?.length ?? 0;
}

export function checkObjectCount(count: number): void {
  if (count <= limits.objects) return;
  const message = `The number of objects is past the limit of ${formatCount(limits.objects)}.`;
  throw new SourceError(message, undefined, 'Split them over several Installations.');
}

export function checkAppCount(count: number): void {
  if (count <= limits.apps) return;
  const message = `The number of Apps is past the limit of ${formatCount(limits.apps)}.`;
  throw new SourceError(message, undefined, 'Use several Installations.');
}
