import { describe, expect, test } from 'vitest';
import type { Draft } from '../../../src/planner/draft.ts';
import { readOldPods } from '../../../src/planner/live/old-pods.ts';
import { dataKindsOf } from '../../../src/planner/risks/data-kinds.ts';
import { destructionBy } from '../../../src/planner/risks/destruction.ts';
import { findRisks } from '../../../src/planner/risks/risks.ts';
import { updateRisks } from '../../../src/planner/risks/update-risks.ts';
import { assess, buildSteps } from '../../../src/planner/step.ts';
import { claim, configMap, deployment, manifest, podTemplate, service, widget } from '../../support/manifests.ts';
import {
  asLive,
  creating,
  deleting,
  entryFor,
  idOf,
  inShop,
  layoutOf,
  planningFor,
  updating,
  withMetadata,
} from './fixtures.ts';

const maps = (count: number) => Array.from({ length: count }, (_, index) => inShop(configMap(`map-${index}`)));
const staying = inShop(configMap('staying'));

const ownedBy = (object: any, owner: any) => {
  const { apiVersion, kind, metadata } = asLive(owner);
  return withMetadata(object, { ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }] });
};

async function risksOf(drafts: Draft[], cluster: Parameters<typeof planningFor>[0] = {}, declared: any[] = []) {
  const planning = planningFor({ inventory: [entryFor(staying)], ...cluster });
  const oldPods = await readOldPods(planning, drafts, layoutOf(declared).desired);
  const risks = await findRisks(planning, drafts, {
    oldPods,
    gone: [],
    destruction: await destructionBy(planning, drafts),
  });
  return [...risks.values()].flat().map(({ type, detail }) => `${type}: ${detail}`);
}

test.each([
  [10, 11, false],
  [11, 44, false],
  [11, 43, true],
  [1, 1, true],
])('deleting %i of %i objects is a mass deletion: %s', async (deleted, managed, isMass) => {
  const all = maps(managed);
  const risks = await risksOf(
    all.slice(0, deleted).map((one) => deleting(one)),
    { inventory: all.map((one) => entryFor(one)) },
  );
  expect(risks).toEqual(
    Array(isMass ? deleted : 0).fill(`mass-deletion: ${deleted} of ${managed} managed objects are deleted`),
  );
});

test('a deletion that was held as part of a mass deletion keeps that risk', async () => {
  const [last] = maps(1);
  expect(
    await risksOf([deleting(last)], {
      inventory: [entryFor(last), entryFor(staying)],
      holds: { [idOf(last)]: { massDeletion: '20 of 21' } },
    }),
  ).toEqual(['mass-deletion: 20 of 21']);
});

test('deleting or replacing a claim loses data, unless it is released or already terminating', async () => {
  const data = inShop(claim('data'));
  const loss = ['data-loss: its volume may be deleted with it'];
  expect(await risksOf([deleting(data)])).toEqual(loss);
  expect(await risksOf([updating(data, data, { action: 'replace' })])).toEqual(loss);
  expect(await risksOf([deleting(data, { action: 'release' })])).toEqual([]);
  expect(await risksOf([deleting(withMetadata(data, { deletionTimestamp: '2026-01-01T00:00:00Z' }))])).toEqual([]);
});

test('deleting what owns a claim, however indirectly, loses data', async () => {
  const database = inShop(widget('example.com', 'database'));
  const set = ownedBy(inShop(deployment('database', {}, 'StatefulSet')), database);
  const objects = [database, set, ownedBy(inShop(claim('data')), set)];
  expect(await risksOf([deleting(database)], { objects })).toEqual([
    'data-loss: PersistentVolumeClaim shop/data is deleted with it',
  ]);
});

test('deleting the binding of the credentials in use is irreversible', async () => {
  const binding = manifest('rbac.authorization.k8s.io/v1', 'ClusterRoleBinding', 'ops', {
    subjects: [{ kind: 'Group', name: 'ops' }],
  });
  const risksFor = (...groups: string[]) => risksOf([deleting(binding)], { user: { username: 'ada', groups } });
  expect(await risksFor('ops')).toEqual([expect.stringMatching(/^irreversible/)]);
  expect([await risksFor('dev'), await risksFor('ops', 'system:masters')]).toEqual([[], []]);
});

test('deleting what pods use that only a person replaces is one risk, however many pods', async () => {
  const [used] = maps(1);
  const set = inShop(deployment('db', { spec: { updateStrategy: { type: 'OnDelete' } } }, 'StatefulSet'));
  const template = podTemplate('db', { pod: { volumes: [{ configMap: { name: 'map-0' } }] } });
  const objects = ['db-0', 'db-1'].map((name) => inShop(manifest('v1', 'Pod', name, template)));
  expect(await risksOf([deleting(used)], { objects }, [set])).toEqual([
    'still-in-use: old pods of StatefulSet shop/db use it',
  ]);
});

test('a new pod template restarts, a new count does not, and an immutable field replaces', () => {
  const [web, next] = [deployment('web'), deployment('web', { container: { image: 'example.test/app:2' } })];
  expect(updateRisks(web, next, { method: 'apply' })).toMatchObject([{ type: 'restart' }]);
  expect(updateRisks(web, deployment('web', { spec: { replicas: 3 } }), { method: 'apply' })).toEqual([]);
  expect(updateRisks(web, next, { method: 'replace', immutable: ['spec.selector'] })).toMatchObject([
    { type: 'replacement' },
  ]);
});

test("every risk but a restart changes a step's digest, and building the step computes no diff", () => {
  const draft = { ...deleting(staying), diff: () => expect.unreachable() };
  const digestWith = (...types: string[]) => {
    const risks = new Map([[draft.step.id, types.map((type) => ({ type, detail: '' }))]]);
    return buildSteps(assess(planningFor().state, [draft], { risks }), [])[0]!.digest;
  };
  expect(digestWith('restart')).toBe(digestWith());
  expect(digestWith('data-loss')).not.toBe(digestWith());
  expect(draft.step.risks).toEqual([]);
});

test.each<[string, string, object, Record<string, string>, boolean]>([
  ['rds.aws.upbound.io/v1beta1', 'Instance', { forProvider: {} }, {}, true],
  ['rds.aws.upbound.io/v1beta1', 'Instance', { forProvider: {}, deletionPolicy: 'Orphan' }, {}, false],
  ['rds.aws.upbound.io/v1beta1', 'Instance', { forProvider: {}, managementPolicies: ['Observe'] }, {}, false],
  ['s3.services.k8s.aws/v1alpha1', 'Bucket', {}, {}, true],
  ['s3.services.k8s.aws/v1alpha1', 'Bucket', {}, { 'services.k8s.aws/deletion-policy': 'retain' }, false],
  ['services.k8s.aws/v1alpha1', 'FieldExport', {}, {}, false],
  ['sql.cnrm.cloud.google.com/v1beta1', 'SQLInstance', {}, {}, true],
  ['core.cnrm.cloud.google.com/v1beta1', 'ConfigConnectorContext', {}, {}, false],
  ['storage.azure.com/v1api20230101', 'StorageAccount', {}, {}, true],
  ['kafka.strimzi.io/v1beta2', 'KafkaTopic', {}, {}, true],
  ['kafka.strimzi.io/v1beta2', 'KafkaTopic', {}, { 'strimzi.io/managed': 'false' }, false],
  ['postgresql.cnpg.io/v1', 'Database', {}, {}, false],
  ['postgresql.cnpg.io/v1', 'Database', { databaseReclaimPolicy: 'delete' }, {}, true],
  ['k8s.mariadb.com/v1alpha1', 'Database', {}, {}, true],
  ['k8s.mariadb.com/v1alpha1', 'Database', { cleanupPolicy: 'Skip' }, {}, false],
  ['rabbitmq.com/v1beta1', 'Queue', {}, {}, true],
  ['rabbitmq.com/v1beta1', 'Queue', { deletionPolicy: 'retain' }, {}, false],
  ['kubedb.com/v1', 'Postgres', { deletionPolicy: 'WipeOut' }, {}, true],
  ['kubedb.com/v1', 'Postgres', { deletionPolicy: 'Halt' }, {}, false],
  ['ceph.rook.io/v1', 'CephFilesystem', {}, {}, true],
  ['ceph.rook.io/v1', 'CephObjectStore', { preservePoolsOnDelete: true }, {}, false],
  ['velero.io/v1', 'Backup', {}, {}, true],
  ['longhorn.io/v1beta2', 'BackupVolume', {}, {}, true],
  ['platform.example.com/v1', 'Postgres', { resourceRef: {}, compositionRef: {} }, {}, true],
  ['karpenter.azure.com/v1beta1', 'AKSNodeClass', {}, {}, false],
  [
    'storage.azure.com/v1api20230101',
    'StorageAccount',
    {},
    { 'serviceoperator.azure.com/reconcile-policy': 'skip' },
    false,
  ],
  [
    'sql.cnrm.cloud.google.com/v1beta1',
    'SQLDatabase',
    {},
    { 'cnrm.cloud.google.com/deletion-policy': 'abandon' },
    false,
  ],
])('deleting a %s %s with %j and %j loses data: %s', async (apiVersion, kind, spec, annotations, isLoss) => {
  const resource = inShop(manifest(apiVersion, kind, 'data', { spec, metadata: { annotations } }));
  expect(await risksOf([deleting(resource)])).toEqual(isLoss ? [expect.stringMatching(/^data-loss/)] : []);
});

test.each(['Delete', 'Recycle'])('a volume that goes from Retain to %s loses data', (policy) => {
  const [before, after] = ['Retain', policy].map((one) =>
    manifest('v1', 'PersistentVolume', 'disk', { spec: { persistentVolumeReclaimPolicy: one } }),
  );
  expect(updateRisks(before, after, { method: 'apply' })).toMatchObject([{ type: 'data-loss' }]);
});

test.each([
  ['example.com/v1', 'Database', ['example.com/drop'], true],
  ['example.com/v1', 'Database', [], false],
  ['example.com/v1', 'Dashboard', ['example.com/remove'], false],
  ['source.toolkit.fluxcd.io/v1', 'Bucket', ['finalizers.fluxcd.io'], false],
  ['postgresql.cnpg.io/v1', 'Database', ['cnpg.io/deleteDatabase'], false],
  ['pxc.percona.com/v1', 'PerconaXtraDBCluster', ['percona.com/delete-pxc-pvc'], true],
  ['pxc.percona.com/v1', 'PerconaXtraDBCluster', ['percona.com/delete-ssl'], false],
])('deleting a %s %s with the finalizers %j loses data: %s', async (apiVersion, kind, finalizers, isLoss) => {
  const resource = inShop(manifest(apiVersion, kind, 'data', { metadata: { finalizers } }));
  expect(await risksOf([deleting(resource)])).toHaveLength(Number(isLoss));
});

test('an entry of dataKinds counts until its removal is accepted, and also where its condition fails', async () => {
  const vault = [deleting(inShop(widget('example.com', 'vault')))];
  const dataKinds = [{ kinds: ['Widget.example.com'], when: 'object.spec.missing', message: 'its keys go' }];
  expect(await risksOf(vault, { spec: {}, acceptedSpec: { dataKinds } })).toEqual(['data-loss: its keys go']);
});

describe('the owner of', () => {
  const owner = inShop(widget('example.com', 'owner'));
  const between = ownedBy(inShop(widget('private.example.com', 'between')), owner);
  const bucket = (spec: object) =>
    ownedBy(inShop(manifest('s3.aws.m.upbound.io/v1', 'Bucket', 'photos', { spec })), between);

  test('a cloud resource loses data, unless that is set to stay', async () => {
    const lossWith = (spec: object) => risksOf([deleting(owner)], { objects: [owner, between, bucket(spec)] });
    expect(await lossWith({ forProvider: {} })).toEqual(['data-loss: Bucket shop/photos is deleted with it']);
    expect(await lossWith({ forProvider: {}, deletionPolicy: 'Orphan' })).toEqual([]);
  });

  test('a claim is found through a kind that cannot be listed, and suspected through one that cannot be read', async () => {
    const objects = [owner, between, ownedBy(inShop(claim('data')), between)];
    const lossWithout = (...unreadable: string[]) => risksOf([deleting(owner)], { objects, unreadable });
    expect(await lossWithout('Widget.private.example.com')).toEqual([expect.stringContaining('shop/data is deleted')]);
    expect(await lossWithout('Widget.private.example.com', idOf(between))).toEqual([
      'data-loss: what it owns could not be read: The server is down.',
    ]);
  });

  test('an object that stays declared is held, and a cycle of owners ends', async () => {
    const objects = [ownedBy(owner, staying), ownedBy(staying, owner)];
    expect(await risksOf([deleting(objects[0])], { objects })).toEqual([
      'data-loss: ConfigMap shop/staying is deleted with it',
    ]);
  });

  test('a claim that leaves git in the same commit is held like the claim', async () => {
    const data = ownedBy(inShop(claim('data')), owner);
    expect(await risksOf([deleting(owner), deleting(data)], { objects: [owner, data] })).toHaveLength(2);
  });
});

test('a load balancer that is renamed or replaced gets a new address, unless it asks for the old one', async () => {
  const balancer = (name: string, spec = {}) => inShop(service(name, { type: 'LoadBalancer', ...spec }));
  const old = { ...balancer('web'), status: { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } };
  const lost = (name: string) => [`new-address: Service shop/${name} gets a new address; 192.0.2.1 is given up`];
  expect(await risksOf([deleting(old), creating(balancer('front'))])).toEqual(lost('front'));
  expect(await risksOf([updating(old, balancer('web'), { action: 'replace' })])).toEqual(lost('web'));
  expect(await risksOf([deleting(old), creating(balancer('front', { loadBalancerIP: '192.0.2.1' }))])).toEqual([]);
  expect(await risksOf([deleting(old)])).toEqual([]);
});

test.each<[string, object, boolean]>([
  ['Application', {}, true],
  ['HelmRelease', {}, true],
  ['HelmRelease', { suspend: true }, false],
  ['Kustomization', { prune: true }, true],
  ['Kustomization', { prune: false }, false],
  ['Kustomization', { prune: true, suspend: true }, false],
  ['Kustomization', { prune: true, deletionPolicy: 'Orphan' }, false],
  ['Kustomization', { prune: false, deletionPolicy: 'Delete' }, true],
])('deleting a %s with %j deletes what it deployed: %s, but never without its finalizer', async (kind, spec, is) => {
  const [apiVersion, finalizer] =
    kind === 'Application'
      ? ['argoproj.io/v1alpha1', 'resources-finalizer.argocd.argoproj.io/background']
      : [
          kind === 'HelmRelease' ? 'helm.toolkit.fluxcd.io/v2' : 'kustomize.toolkit.fluxcd.io/v1',
          'finalizers.fluxcd.io',
        ];
  const { lossIn } = await dataKindsOf();
  const isLoss = (finalizers?: string[]) =>
    !!lossIn({ apiVersion, kind, metadata: { name: 'shop', finalizers }, spec });
  expect([isLoss([finalizer]), isLoss()]).toEqual([is, false]);
});
