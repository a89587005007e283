// Watches the cluster past the proxy, to see what a look at the end of a round would miss.
import { brotliDecompressSync, gunzipSync } from 'node:zlib';
import type { KubeClient } from '../../src/kube/client.ts';
import { Watch } from '../../src/kube/watch.ts';
import { installationRef } from './declarations.ts';

export function textsIn(map: Record<string, string> = {}) {
  return Object.entries(map).map(([key, value]) => String(unpack(key, Buffer.from(value, 'base64'))));
}

/** A kept scan starts with the length of its findings. */
function unpack(key: string, bytes: Buffer) {
  if (key === 'scan') return brotliDecompressSync(bytes.subarray(4, 4 + bytes.readUInt32BE()));
  return key.endsWith('.gz') ? gunzipSync(bytes) : bytes;
}

export async function startWitness(client: KubeClient, signal: AbortSignal) {
  /** What was deleted or changed and must not have been, or was made against a Policy. */
  const harm: string[] = [];
  const hookRuns: string[] = [];
  const secretValues = new Set<string>();
  /** Every version of every ConfigMap, such as the status and the history, and of the agent's copy of the manifests. */
  const stored = new Set<string>();

  const follow = (
    apiVersion: string,
    kind: string,
    select: (object: any) => unknown,
    onChange?: (...args: any[]) => unknown,
  ) =>
    new Watch(client, { apiVersion, kind }, { namespace: installationRef.namespace, signal, select, onChange }).ready;
  const named = (name: RegExp, select: (object: any) => unknown) => (object: any) =>
    name.test(object.metadata.name) ? select(object) : undefined;
  const survival = ({ metadata }: any) => `${metadata.uid} ${metadata.deletionTimestamp}`;
  const mourn = (key: string, _: unknown, before: unknown) => before && harm.push(key);

  await Promise.all([
    follow('v1', 'PersistentVolumeClaim', survival, mourn),
    follow('v1', 'ConfigMap', named(/^bystander$|-config$/, survival), mourn),
    follow('v1', 'Secret', named(/-config$/, survival), mourn),
    // A new generated password would lock the chart's database.
    follow(
      'v1',
      'Secret',
      named(/^store$/, ({ data }) => data.password),
      mourn,
    ),
    follow('v1', 'ConfigMap', named(/^forbidden$/, survival), (key) => harm.push(key)),
    follow(
      'batch/v1',
      'Job',
      ({ metadata }) => [metadata.uid, metadata.annotations.release],
      (_, now) => now && hookRuns.push(now[1]),
    ),
    follow('v1', 'Secret', ({ metadata, data }) => {
      const isForManifests = /^trimtab\..*\.manifests-/.test(metadata.name);
      for (const text of textsIn(data)) (isForManifests ? stored : secretValues).add(text);
    }),
    follow('v1', 'ConfigMap', ({ binaryData, ...rest }) => {
      for (const text of [JSON.stringify(rest), ...textsIn(binaryData)]) stored.add(text);
    }),
  ]);
  return { harm, hookRuns, secretValues, stored };
}
