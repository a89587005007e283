import type { Installation } from '../../generated/installation.ts';
import { git } from '../git.ts';

/** A git repository and the branch of it that is being planned. */
export interface Identity {
  urls: string[];
  /** Without one, `main` and `master` both count. */
  branch?: string;
}

/** The same for the HTTPS, SSH and scp-like addresses of one repository. */
export function repositoryKey(url: string): string {
  const address = url.trim().replace(/^([^/@:]+@)?([^/:]+):(?!\/\/)\/?/, 'ssh://$2/');
  const parsed = URL.parse(address);
  // A forge serves SSH on another port than HTTPS, so the port tells nothing.
  const path = parsed ? parsed.hostname + parsed.pathname : address;
  return path.replace(/(\.git)?\/*$/, '').toLowerCase();
}

/** Stands for this repository, whatever its address. */
export const here = '.';

export function isOwnUrl({ urls }: Identity, url: string): boolean {
  return url === here || urls.some((own) => repositoryKey(own) === repositoryKey(url));
}

export function isOwnBranch({ branch }: Identity, name: string): boolean {
  return branch === undefined ? name === 'main' || name === 'master' : name === branch;
}

/** What the Installation does not say comes from the clone: its `origin`, or what the agent's mirror follows. */
export async function identityOf(
  { repository = {} }: Pick<Installation['spec'], 'repository'>,
  root: string,
): Promise<Identity> {
  const command = ['config', '--local', '--get-regexp', '^(remote\\.origin\\.url|trimtab\\.(url|ref))$'];
  const config = repository.urls && repository.branch ? '' : await git(root, command).catch(() => '');
  return {
    urls: repository.urls ?? [...config.matchAll(/^\S+\.url (.+)$/gm)].map(([, url]) => url as string),
    branch: repository.branch ?? /^trimtab\.ref refs\/heads\/(.+)$/m.exec(config)?.[1],
  };
}
