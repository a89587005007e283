import type { KubeObject } from '../../model/object.ts';
import { commandLine } from '../../model/shell.ts';
import type { AgentOptions } from '../options.ts';

type Following = Pick<AgentOptions, 'source' | 'gitSecret'>;

/** The flags that `agent` and `install` share. */
export function remoteFlags({ source: { url, ref }, gitSecret }: Following): string[] {
  const follow = ref
    .replace(/^refs\/heads\//, '--branch=')
    .replace(/^refs\/tags\//, '--tag=')
    .replace(/^(?=[0-9a-f]{40}$)/, '--commit=');
  return [`--repo=${url}`, ...(ref === 'HEAD' ? [] : [follow]), ...(gitSecret ? [`--git-secret=${gitSecret}`] : [])];
}

/** The command that installs this same agent again, with the rights for a revision. */
export function installCommand(
  following: Following,
  revision: string | undefined,
  pod: KubeObject | undefined,
): string {
  // `install` keeps the flags of an agent that is in the cluster.
  const flags = pod ? [] : remoteFlags(following);
  return commandLine([
    'trimtab',
    'install',
    following.source.path,
    ...(revision ? [`--ref=${revision}`] : []),
    ...flags,
  ]);
}
