import { expect, test } from 'vitest';
import { configOf } from '../../src/modules/scanners/config.ts';
import { sizeLimit } from '../../src/modules/scanners/reports/bodies.ts';
import { usesOf } from '../../src/modules/scanners/scan/image-reports.ts';
import { subjectOf } from '../../src/modules/scanners/subjects/subject.ts';
import { targetsOf } from '../../src/modules/scanners/subjects/targets.ts';

const scope = { mode: 'AllNamespaces' as const, namespace: 'own', targetNamespaces: [], excludeNamespaces: [] };
const template = { spec: { containers: [{ name: 'app', image: 'app:1' }] } };

function object(apiVersion: string, kind: string, name: string, body: any, owner?: any): any {
  const ownerReferences = owner && [
    { apiVersion: owner.apiVersion, kind: owner.kind, ...owner.metadata, controller: true },
  ];
  return {
    apiVersion,
    kind,
    ...body,
    metadata: { namespace: 'shop', name, uid: `${kind}/${name}`, ownerReferences, ...body.metadata },
  };
}

function pod(name: string, owner: any, digest?: string, { phase = 'Running', spec = {} } = {}) {
  const containerStatuses = digest && [{ name: 'app', imageID: `docker-pullable://app@sha256:${digest}` }];
  return object(
    'v1',
    'Pod',
    name,
    { spec: { ...template.spec, ...spec }, status: { phase, containerStatuses } },
    owner,
  );
}

/** What is scanned for each report. */
function scanned(objects: any[], spec = {}) {
  const config = configOf('prod', scope, { spec, checks: {} });
  const uses = usesOf(
    targetsOf(
      objects.flatMap((its) => subjectOf(its, config) ?? []),
      config,
    ),
  );
  return Object.fromEntries(
    uses.map(({ reportName, container }) => [reportName, container.running ?? container.image]),
  );
}

test("a CronJob owns its Jobs' pods, and is taken to run what it ran last", () => {
  const cron = object('batch/v1', 'CronJob', 'nightly', { spec: { jobTemplate: { spec: { template } } } });
  const job = object('batch/v1', 'Job', 'nightly-1', { spec: { template } }, cron);
  expect(scanned([cron])).toEqual({ 'cronjob-nightly-app': 'app:1' });
  expect(scanned([cron, job, pod('a', job, 'aa', { phase: 'Succeeded' })])).toEqual({
    'cronjob-nightly-app': 'app@sha256:aa',
  });
});

test('injected, init and ephemeral containers are scanned, and so is each digest that one tag runs as', () => {
  const set = object('apps/v1', 'StatefulSet', 'db', { spec: { template } });
  const spec = {
    initContainers: [{ name: 'mesh', image: 'mesh:1' }],
    ephemeralContainers: [{ name: 'debug', image: 'sh:1' }],
  };
  const images = scanned([set, pod('a', set, 'aa', { spec }), pod('b', set, 'bb'), pod('starting', set)]);
  expect(Object.values(images).sort()).toEqual(['app@sha256:aa', 'app@sha256:bb', 'mesh:1', 'sh:1']);
});

test('a superseded ReplicaSet is scanned while it has pods, and no longer', () => {
  const old = object('apps/v1', 'ReplicaSet', 'web', { spec: { replicas: 0, template } });
  expect(scanned([old, pod('a', old, 'aa')])).toEqual({ 'replicaset-web-app': 'app@sha256:aa' });
  expect(scanned([old])).toEqual({});
});

test('a pod of an unknown controller owns its reports', () => {
  expect(scanned([pod('a', object('apps.kruise.io/v1', 'StatefulSet', 'db', {}))])).toEqual({ 'pod-a-app': 'app:1' });
});

test('a pod that another pod owns, or that owns itself, has its own reports', () => {
  const driver = pod('driver', undefined, 'aa');
  expect(scanned([driver, pod('worker', driver, 'bb'), pod('loop', pod('loop', undefined))])).toEqual({
    'pod-driver-app': 'app@sha256:aa',
    'pod-worker-app': 'app@sha256:bb',
    'pod-loop-app': 'app:1',
  });
});

test.each([
  { workloadKinds: ['Pod'] },
  { exclude: { namespaces: ['sh*'] } },
  { exclude: { labels: ['skip'] } },
  { exclude: { images: ['docker.io/library/*'] } },
])('%j leaves a workload and its pods out', (spec) => {
  const set = object('apps/v1', 'DaemonSet', 'log', { metadata: { labels: { skip: '' } }, spec: { template } });
  expect(scanned([set, pod('a', set, 'aa')], spec)).toEqual({});
});

test("the agent's label hides nothing outside the agent's namespace", () => {
  const labelled = (namespace: string) =>
    object('v1', 'Pod', 'a', { ...template, metadata: { namespace, labels: { 'trimtab.dev/agent': 'prod' } } });
  expect([scanned([labelled('own')]), scanned([labelled('shop')])]).toEqual([{}, { 'pod-a-app': 'app:1' }]);
});

test('names that collide or are too long are hashed', () => {
  const named = (name: string, container: string) =>
    pod(name, undefined, undefined, { spec: { containers: [{ name: container, image: name }] } });
  const names = Object.keys(scanned([named('a-b', 'c'), named('a', 'b-c'), named('x'.repeat(70), 'c')]));
  expect(names).toEqual(['pod-a-b-c', expect.stringMatching(/^pod-\w{10}$/), expect.stringMatching(/^pod-\w{10}$/)]);
});

test('scaling and status cause no audit, and a change of the spec does', () => {
  const config = configOf('prod', scope, { spec: {}, checks: {} });
  const hash = (body: object) => subjectOf(object('apps/v1', 'ReplicaSet', 'web', body), config)?.specHash;
  expect(hash({ spec: { replicas: 5, template }, status: { replicas: 2 } })).toBe(
    hash({ spec: { replicas: 1, template } }),
  );
  expect(hash({ spec: { template: { spec: { ...template.spec, hostPID: true } } } })).not.toBe(
    hash({ spec: { template } }),
  );
});

test('the largest reports are cut until all fit the storage', () => {
  const sizes = [...Array(1000).fill(900_000), ...Array(1000).fill(1000)];
  expect(sizeLimit(sizes.slice(990), 256 * 2 ** 20)).toBe(2 ** 20);
  expect(sizeLimit(sizes, 256 * 2 ** 20)).toBe(2 ** 18);
});
