import { posix } from 'node:path';
import type { Source } from '../agent/options.ts';
import { KubeClient } from '../kube/client.ts';
import type { ConnectionOptions } from '../kube/kubeconfig.ts';
import { TrimtabError } from '../model/problem.ts';
import { locateInstallation } from '../state/locate.ts';
import type { Home } from '../state/stored.ts';

export interface RemoteFlags {
  repo: string;
  branch?: string;
  tag?: string;
  commit?: string;
  gitSecret?: string;
  new?: boolean;
}

export type InstallationFlags = ConnectionOptions & Partial<Home>;

export function sourceOf({ repo, branch, tag, commit }: RemoteFlags, folder: string): Source {
  if (commit && !/^[0-9a-f]{40}$/.test(commit)) {
    throw new TrimtabError(`"${commit}" is not a whole commit id.`, 'Get it with "git rev-parse".');
  }
  const path = posix.join('.', folder, '.').replace(/\/$/, '');
  if (/^\.\.(\/|$)/.test(path)) throw new TrimtabError(`The path ${folder} leads out of the repository.`);
  return { url: repo, ref: commit ?? (tag ? `refs/tags/${tag}` : branch ? `refs/heads/${branch}` : 'HEAD'), path };
}

export async function connectToInstallation(flags: InstallationFlags): Promise<{ client: KubeClient; home: Home }> {
  const client = KubeClient.connect(flags);
  return { client, home: await locateInstallation(client, flags) };
}
