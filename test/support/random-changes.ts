import fc from 'fast-check';
import type { KubeClient } from '../../src/kube/client.ts';
import { configMap, deployment, secret, service } from './manifests.ts';

const names = fc.constantFrom('a', 'b');
const keys = fc.uniqueArray(fc.constantFrom('A', 'B', 'C'), { maxLength: 3 });
const digit = fc.constantFrom('1', '2', '3');
const optional = <T>(arbitrary: fc.Arbitrary<T>) => fc.option(arbitrary, { nil: undefined, freq: 2 });

/** Starts every value that the generated Secrets hold. */
export const planted = 'planted-secret-';

const pairs = (list: string[], value: string) => Object.fromEntries(list.map((key) => [key, value]));

export const anyManifest: fc.Arbitrary<any> = fc.oneof(
  fc.tuple(names, keys, digit).map(([name, list, value]) => configMap(name, pairs(list, value))),
  fc.tuple(names, keys, digit).map(([name, list, value]) => secret(name, pairs(list, planted + value))),
  fc
    .tuple(
      names,
      fc.uniqueArray(fc.constantFrom(80, 443, 53), { minLength: 1 }),
      fc.constantFrom('ClusterIP', 'NodePort'),
    )
    .map(([name, ports, type]) => service(name, { type, ports: ports.map((port) => ({ name: `p${port}`, port })) })),
  fc
    .record({
      name: names,
      variables: keys,
      initContainers: keys,
      tag: digit,
      replicas: optional(fc.nat(3)),
      cpu: optional(fc.constantFrom('1', '1000m', '500m')),
      type: optional(fc.constantFrom('Recreate', 'RollingUpdate')),
      label: optional(digit),
    })
    .map(({ name, variables, initContainers, tag, replicas, cpu, type, label }) => ({
      ...deployment(name, {
        container: {
          image: `example.test/app:${tag}`,
          env: variables.map((key) => ({ name: key, value: tag })),
          resources: cpu && { requests: { cpu } },
        },
        pod: {
          initContainers: initContainers.map((key) => ({ name: key.toLowerCase(), image: 'example.test/init:1' })),
        },
        spec: { replicas, strategy: type && { type } },
      }),
      metadata: { name, labels: label && { tier: label } },
    })),
);

export const anyManifests = fc.uniqueArray(anyManifest, {
  minLength: 3,
  maxLength: 8,
  selector: ({ kind, metadata }) => kind + metadata.name,
});

const podOf = (object: any) => object.spec?.template?.spec;

/** Each changes a live object in place, where it applies. */
const edits: Record<string, (object: any) => unknown> = {
  'add a label': ({ metadata }) => Object.assign(metadata, { labels: { ...metadata.labels, extra: 'x' } }),
  'change a label': ({ metadata }) => Object.assign(metadata, { labels: { ...metadata.labels, tier: 'x' } }),
  'drop the labels': ({ metadata }) => delete metadata.labels,
  annotate: ({ metadata }) => Object.assign(metadata, { annotations: { note: 'x' } }),
  'forget the managers': ({ metadata }) => Object.assign(metadata, { managedFields: [{}] }),
  'change a key': (object) => object.data && Object.assign(object.data, { A: 'eHh4' }),
  'add a key': (object) => object.data && Object.assign(object.data, { Z: 'eHh4' }),
  'drop a key': (object) => delete object.data?.B,
  scale: (object) => podOf(object) && Object.assign(object.spec, { replicas: 7 }),
  'change the image': (object) => {
    const container = podOf(object)?.containers[0];
    if (container) container.image = container.image.replace(/\w+$/, 'other');
  },
  'add a variable': (object) =>
    podOf(object)?.containers[0].env?.unshift({ name: `X${object.metadata.generation}`, value: '1' }),
  'reorder the variables': (object) => podOf(object)?.containers[0].env?.reverse(),
  'reorder the init containers': (object) => podOf(object)?.initContainers?.reverse(),
  'change a default': (object) => Object.assign(podOf(object) ?? {}, { terminationGracePeriodSeconds: 5 }),
  'reorder the ports': (object) => object.spec?.ports?.reverse(),
  'change a port': (object) => Object.assign(object.spec?.ports?.[0] ?? {}, { targetPort: 9 }),
};

export const anyEdit = fc.record({
  pick: fc.nat(),
  edit: fc.constantFrom('delete', 'recreate', ...Object.keys(edits)),
  manager: fc.constantFrom('kubectl-edit', 'kubectl-client-side-apply', 'some-controller'),
});
export type HandEdit = typeof anyEdit extends fc.Arbitrary<infer T> ? T : never;

export async function editByHand(
  client: KubeClient,
  namespace: string,
  declared: any[],
  { pick, edit, manager }: HandEdit,
) {
  const { apiVersion, kind, metadata } = declared[pick % declared.length];
  const ref = { apiVersion, kind, namespace, name: metadata.name };
  const live = await client.get<any>(ref);
  if (!live) return;
  if (edit === 'delete' || edit === 'recreate') await client.delete(ref);
  if (edit === 'recreate')
    await client.create(
      { ...live, metadata: { name: ref.name, namespace, labels: live.metadata.labels } },
      { manager },
    );
  else if (edit !== 'delete') {
    edits[edit]!(live);
    await client.update(live, { manager });
  }
}
