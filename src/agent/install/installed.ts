import type { V1PodSpec } from '@kubernetes/client-node';
import { tolerate } from '../../kube/api-error.ts';
import type { LiveReader } from '../../kube/client.ts';
import { agentLabel, agentName } from '../../model/agent.ts';
import { valueAt } from '../../model/json.ts';
import type { InstallationRef } from '../../state/stored.ts';

const deployments = { apiVersion: 'apps/v1', kind: 'Deployment' };

/** The flags of `install`, as the agent that is in the cluster has them. */
export type Installed = Partial<
  Record<'repo' | 'branch' | 'tag' | 'commit' | 'gitSecret' | 'image' | 'imagePullSecret' | 'memoryLimit', string>
>;

export async function readInstalled(live: LiveReader, ref: InstallationRef): Promise<Installed | undefined> {
  const deployment = await live.get({ ...deployments, namespace: ref.namespace, name: agentName(ref.installation) });
  const pod = valueAt(deployment, ['spec', 'template', 'spec']) as V1PodSpec | undefined;
  const container = pod?.containers.find(({ name }) => name === 'agent');
  if (!container) return undefined;
  const flag = (name: string): string | undefined =>
    container.args?.find((word) => word.startsWith(`--${name}=`))?.slice(name.length + 3);
  return {
    repo: flag('repo'),
    branch: flag('branch'),
    tag: flag('tag'),
    commit: flag('commit'),
    gitSecret: flag('git-secret'),
    image: container.image,
    imagePullSecret: pod?.imagePullSecrets?.[0]?.name,
    memoryLimit: container.resources?.limits?.memory,
  };
}

/** The other installations whose agents run in the same namespace, and so can read this one's Secrets. */
export async function agentsBeside(live: LiveReader, { installation, namespace }: InstallationRef): Promise<string[]> {
  const options = { namespace, labelSelector: agentLabel, metadataOnly: true };
  const found = (await live.list(deployments, options).catch(tolerate(403))) ?? [];
  return found.flatMap(({ metadata }) => metadata.labels?.[agentLabel] ?? []).filter((name) => name !== installation);
}
