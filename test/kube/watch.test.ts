import { expect, onTestFinished, test } from 'vitest';
import { Watch, type WatchOptions } from '../../src/kube/watch.ts';
import type { KindRef } from '../../src/model/object.ts';
import { useCluster } from '../support/cluster.ts';

const cluster = useCluster({ controllers: false });
const configMaps = { apiVersion: 'v1', kind: 'ConfigMap' };
const put = (name: string, value: string, labels: Record<string, string> = { watched: 'yes' }) =>
  cluster.client.apply({ ...configMaps, metadata: { namespace: 'default', name, labels }, data: { value } });

function watch(kind: KindRef, options: Omit<WatchOptions<unknown, any>, 'signal'>) {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  return new Watch(cluster.client, kind, { ...options, signal: stop.signal });
}

test('reports only changes to what it keeps, also across a restart of the API server', async () => {
  await Promise.all([put('a', '1'), put('b', '1'), put('c', '1'), put('other', '1', {})]);
  const changes: string[] = [];
  const watching = watch(configMaps, {
    labelSelector: 'watched',
    pageSize: 2,
    select: (object) => object.data.value,
    onChange: (key, now, before) => changes.push(`${key.at(-1)} ${before} ${now}`),
  });
  await watching.ready;
  expect(changes.splice(0)).toEqual(['a undefined 1', 'b undefined 1', 'c undefined 1']);

  await put('a', '1', { watched: 'still' });
  await put('a', 'é'.repeat(100_000));
  await put('a', '2');
  await expect.poll(() => changes.length).toBe(2);
  expect(changes.splice(0)[0]).toBe(`a 1 ${'é'.repeat(100_000)}`);

  // A write that the watch does not see leaves its version behind the restarted server's cache, which answers 410.
  await put('other', '2', {});
  await cluster.stopApiServer();
  await expect.poll(() => watching.error).toBeDefined();
  await cluster.startApiServer();
  await put('b', '1', {});
  await put('d', '1');
  await expect.poll(() => changes.toSorted()).toEqual(['b 1 undefined', 'd undefined 1']);
  await expect.poll(() => watching.error).toBeUndefined();
});

test('waits for a kind to be served, and can read metadata alone', async () => {
  const kind = { apiVersion: 'example.com/v1', kind: 'Widget' };
  const watching = watch(kind, { metadataOnly: true, select: (object) => Object.keys(object).sort() });
  await watching.ready;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  await cluster.client.apply({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'widgets.example.com' },
    spec: {
      group: 'example.com',
      scope: 'Cluster',
      names: { kind: 'Widget', plural: 'widgets' },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  });
  await expect.poll(() => cluster.client.apply({ ...kind, metadata: { name: 'one' }, spec: {} })).toBeDefined();
  await expect
    .poll(() => [...watching.items])
    .toEqual([['Widget.example.com/one', ['apiVersion', 'kind', 'metadata']]]);
});
