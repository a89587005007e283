import { setMaxListeners } from 'node:events';
import PQueue from 'p-queue';
import pRetry from 'p-retry';
import { hasCode } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import { Watch } from '../kube/watch.ts';
import type { Pod } from './pod-status.ts';
import { type Node, tendPod } from './pods.ts';
import { type Claim, tendClaim, tendVolume, type Volume } from './volumes.ts';

/** Stands in for the scheduler, the kubelets and a volume provisioner, until `signal` is aborted. */
export async function simulateWorkloads(connection: KubeClient, signal: AbortSignal): Promise<void> {
  setMaxListeners(0, signal);
  const client = connection.until(signal);
  const queue = new PQueue({ concurrency: 8 });

  function enqueue(work: () => Promise<void>): void {
    // After a 404 or 409 the object has changed, and its event is on the way.
    const retry = { signal, shouldRetry: ({ error }: { error: Error }): boolean => !hasCode(error, 404, 409) };
    pRetry(() => queue.add(work), { ...retry, minTimeout: 200 }).catch(() => {});
  }

  function follow<T>(kind: string, onChange: (object: T) => void): Watch<T, T> {
    return new Watch<T, T>(
      client,
      { apiVersion: 'v1', kind },
      { signal, select: (object) => object, onChange: (_, now) => now && onChange(now) },
    );
  }

  const tend = (pod: Pod): void => enqueue(() => tendPod(client, pod, [...nodes.items.values()]));
  const pods = follow<Pod>('Pod', tend);
  const nodes = follow<Node>('Node', () => {
    for (const pod of pods.items.values()) if (!pod.spec.nodeName) tend(pod);
  });
  const claims = follow<Claim>('PersistentVolumeClaim', (claim) => enqueue(() => tendClaim(client, claim)));
  const volumes = follow<Volume>('PersistentVolume', (volume) => enqueue(() => tendVolume(client, volume)));
  await Promise.all([pods, nodes, claims, volumes].map((watch) => watch.ready));
}
