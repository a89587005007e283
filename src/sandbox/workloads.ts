import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import type { KubeClient } from '../kube/client.ts';
import type { KubeObject } from '../model/object.ts';
import type { Pod } from './pod-status.ts';
import { type Node, tendPod } from './pods.ts';
import { type Claim, tendClaim, tendVolume, type Volume } from './volumes.ts';

/** Stands in for the scheduler, the kubelets and a volume provisioner, until `signal` is aborted. */
export function simulateWorkloads(connection: KubeClient, signal: AbortSignal): void {
  const client = connection.until(signal);
  const queue = new PQueue({ concurrency: 8 });
  // A write that loses a race is followed by an event, and one that meets an outage by a fresh list.
  const enqueue = (work: () => Promise<void>): void => void queue.add(work).catch(() => {});
  const follow = async <T extends KubeObject<unknown>>(plural: string, on: (object: T, gone: boolean) => void) => {
    while (!signal.aborted) {
      try {
        const input = await client.transport.open({
          path: `/api/v1/${plural}`,
          query: { watch: true },
          signal,
          idleTimeout: 3_600_000,
        });
        for await (const line of createInterface({ input })) {
          const { type, object } = JSON.parse(line);
          if (type !== 'ERROR') on(object, type === 'DELETED');
        }
      } catch {}
      await sleep(300, undefined, { signal }).catch(() => {});
    }
  };
  const nodes = new Map<string, Node>();
  void follow<Node>('nodes', (node, gone) =>
    gone ? nodes.delete(node.metadata.name) : nodes.set(node.metadata.name, node),
  );
  void follow<Pod>('pods', (pod, gone) => gone || enqueue(() => tendPod(client, pod, [...nodes.values()])));
  void follow<Claim>('persistentvolumeclaims', (claim, gone) => gone || enqueue(() => tendClaim(client, claim)));
  void follow<Volume>('persistentvolumes', (volume, gone) => gone || enqueue(() => tendVolume(client, volume)));
}
