import type { Tree } from '../tree/tree.ts';

/** Files that lie outside the repository, under a reference that may move. */
export interface Origin {
  /** Asks what the reference stands for now: a commit, a digest or a version. */
  resolve(): Promise<string>;
  /** Undefined if that revision has not been downloaded, and `download` is false. */
  open(revision: string, download: boolean): Promise<Tree | undefined>;
}

/** The keys of a source's Secret. */
export type SecretData = Record<string, string | undefined>;

/** What an origin may use to get its files. */
export interface Access {
  secret: SecretData;
  /** The logins that this machine has for git and for registries. */
  isAmbientAllowed: boolean;
  /** Tells these credentials from others, so that the cache gives nobody what they could not download. */
  identity: string;
  signal?: AbortSignal;
}
