// Watches the cluster past the proxy, to see what a look at the end of a round would miss.
import { gunzipSync } from 'node:zlib';
import type { KubeClient } from '../../src/kube/client.ts';
import { Watch } from '../../src/kube/watch.ts';
import { home } from './declarations.ts';

const bytesIn = (map: Record<string, string> = {}) => Object.values(map).map((it) => Buffer.from(it, 'base64'));

export async function startWitness(client: KubeClient, signal: AbortSignal) {
  /** What was deleted or changed and must not have been, or was made against a Policy. */
  const harm: string[] = [];
  const hookRuns: string[] = [];
  const secretValues = new Set<string>();
  /** Every version of every ConfigMap, which is where the status, pending plans and the history are kept. */
  const stored = new Set<string>();

  const follow = (
    apiVersion: string,
    kind: string,
    select: (object: any) => unknown,
    onChange?: (...args: any[]) => unknown,
  ) => new Watch(client, { apiVersion, kind }, { namespace: home.namespace, signal, select, onChange }).ready;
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
    follow('v1', 'Secret', ({ data }) => {
      for (const value of bytesIn(data)) secretValues.add(String(value));
    }),
    follow('v1', 'ConfigMap', ({ binaryData, ...rest }) => {
      const unpacked = bytesIn(binaryData).map((bytes) => (bytes[0] === 0x1f ? gunzipSync(bytes) : bytes));
      for (const text of [JSON.stringify(rest), ...unpacked]) stored.add(String(text));
    }),
  ]);
  return { harm, hookRuns, secretValues, stored };
}
