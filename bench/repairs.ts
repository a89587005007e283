import { setTimeout as sleep } from 'node:timers/promises';
import { Watch } from '../src/kube/watch.ts';
import type { Cluster } from '../test/support/start-cluster.ts';
import { secondsOf } from './agent-stage.ts';
import { median } from './timing.ts';

/** Milliseconds until an edit to this label is undone. Each is of another Service, or the agent would take them for a fight. */
export async function timeRepairs({ client }: Cluster, { key }: { key: string }) {
  const kind = { apiVersion: 'v1', kind: 'Service' };
  const services = await client.list(kind, { labelSelector: key });
  const stop = new AbortController();
  let onRepair = () => {};
  await new Watch<string>(client, kind, {
    labelSelector: key,
    select: ({ metadata }) => metadata.labels?.[key],
    onChange: (_, now) => now !== 'hand' && onRepair(),
    signal: stop.signal,
  }).ready;
  return median(11, async (run) => {
    await sleep(250);
    const { namespace, name } = services[run]!.metadata;
    const repaired = new Promise<void>((resolve) => {
      onRepair = resolve;
    });
    const edit = () =>
      client.patch(
        { ...kind, namespace, name },
        { metadata: { labels: { [key]: 'hand' } } },
        { manager: 'kubectl-edit' },
      );
    return 1000 * (await secondsOf(() => Promise.all([edit(), repaired])));
  }).finally(() => stop.abort());
}
