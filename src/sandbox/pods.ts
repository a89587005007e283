import type { V1NodeSelectorTerm, V1NodeSpec } from '@kubernetes/client-node';
import type { KubeClient } from '../kube/client.ts';
import { type KubeObject, refOf } from '../model/object.ts';
import { matchesSelector } from '../model/selector.ts';
import { type Pod, stateOf, statusOf } from './pod-status.ts';

export type Node = KubeObject<{ spec?: V1NodeSpec }>;

/** Does for a pod what the scheduler and a kubelet would, short of running it. */
export async function tendPod(client: KubeClient, pod: Pod, nodes: Node[]): Promise<void> {
  const { uid, deletionTimestamp, resourceVersion } = pod.metadata;
  if (deletionTimestamp) {
    const body = { gracePeriodSeconds: 0, preconditions: { uid } };
    await client.request({ method: 'DELETE', path: await client.path(refOf(pod)), body });
    return;
  }
  const state = stateOf(pod);
  if (!pod.spec.nodeName) return schedule(client, pod, nodes);
  // A pod is reported once, so that a status written by hand stays.
  if (!state || pod.status?.podIP || pod.status?.phase !== 'Pending') return;
  const patch = { metadata: { resourceVersion }, status: statusOf(pod, state) };
  await client.patch(refOf(pod), patch, { subresource: 'status', manager: 'kubelet' });
}

async function schedule(client: KubeClient, pod: Pod, nodes: Node[]): Promise<void> {
  const fitting = nodes.filter((node) => fits(pod, node));
  const node = fitting[Math.floor(Math.random() * fitting.length)];
  if (!node || pod.spec.schedulingGates?.length) return;
  const { name, uid } = pod.metadata;
  const body = { apiVersion: 'v1', kind: 'Binding', metadata: { name, uid }, target: { name: node.metadata.name } };
  await client.request({ method: 'POST', path: await client.path(refOf(pod), 'binding'), body });
}

function fits({ spec }: Pod, { metadata: { name, labels } }: Node): boolean {
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const matches = ({ matchExpressions, matchFields }: V1NodeSelectorTerm): boolean =>
    matchesSelector({ matchExpressions }, labels) &&
    matchesSelector({ matchExpressions: matchFields }, { 'metadata.name': name });
  return matchesSelector({ matchLabels: spec.nodeSelector }, labels) && (terms?.some(matches) ?? true);
}
