import { posix } from 'node:path';
import type { Source } from '../agent/options.ts';
import { KubeClient } from '../kube/client.ts';
import type { ConnectionOptions } from '../kube/kubeconfig.ts';
import { TrimtabError } from '../model/problem.ts';
import { checkRemoteUrl } from '../source/git-credentials.ts';
import { locateInstallation } from '../state/locate.ts';
import type { InstallationRef } from '../state/stored.ts';

export interface RemoteFlags {
  repo: string;
  branch?: string;
  tag?: string;
  commit?: string;
  gitSecret?: string;
  new?: boolean;
}

export type InstallationFlags = ConnectionOptions & Partial<InstallationRef>;

export function sourceOf({ repo, branch, tag, commit }: RemoteFlags, folder: string): Source {
  checkRemoteUrl(repo);
  if (commit && !/^[0-9a-f]{40}$/.test(commit)) {
    throw new TrimtabError(`"${commit}" is not a whole commit id.`, 'Get it with "git rev-parse".');
  }
  const path = posix.join('.', folder, '.').replace(/\/$/, '');
  if (/^\.\.(\/|$)/.test(path)) throw new TrimtabError(`The path ${folder} leads out of the repository.`);
  const named = tag ? fullRef('refs/tags/', tag) : branch ? fullRef('refs/heads/', branch) : 'HEAD';
  return { url: repo, ref: commit ?? named, path };
}

/** CI systems hand out full names. */
function fullRef(prefix: string, name: string): string {
  return name.startsWith(prefix) ? name : prefix + name;
}

/** Takes flags with their values. A name that no object can have would only ever be looked for in vain. */
export function checkNames(flags: Record<string, string | undefined>): void {
  for (const [flag, name] of Object.entries(flags)) {
    if (name === undefined || /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/.test(name)) continue;
    throw new TrimtabError(`${flag} "${name}" is not a name in Kubernetes.`, 'Use lower-case letters, digits and "-".');
  }
}

export async function connectToInstallation(
  flags: InstallationFlags,
): Promise<{ client: KubeClient; installationRef: InstallationRef }> {
  const client = KubeClient.connect(flags);
  return { client, installationRef: await locateInstallation(client, flags) };
}
