import { describe, expect, test } from 'vitest';
import { State } from '../../src/state/state.ts';
import { useCluster } from '../support/cluster.ts';
import {
  annotated,
  claim,
  configMap,
  definition,
  deployment,
  job,
  manifest,
  namespace,
  policy,
  secret,
  service,
  version,
  widget,
} from '../support/manifests.ts';
import { createProject, outcomes, summarize } from '../support/project.ts';

const cluster = useCluster();
const rbac = 'rbac.authorization.k8s.io';
const networkPolicy = (name: string, spec = {}) =>
  manifest('networking.k8s.io/v1', 'NetworkPolicy', name, { spec: { podSelector: {}, ...spec } });
const patch = (object: object) => ['--type=merge', '-p', JSON.stringify(object)];

describe('the old stays until the new works', () => {
  test.each([
    ['name', deployment('next', { state: 'Pending' })],
    ['kind', deployment('next', { state: 'Pending' }, 'StatefulSet')],
  ])('a workload under another %s, on a retry too', async (_, successor) => {
    const project = createProject(cluster, [deployment('web')]);
    await project.apply();
    project.declare([successor]);
    for (let attempt = 0; attempt < 2; attempt++) {
      expect(outcomes(await project.tryApply({ wait: 'all', timeout: 300 })).next).toBe('unhealthy');
      expect(await project.get('Deployment', 'web')).toBeDefined();
    }
  });

  test('a renamed NetworkPolicy, and a Service that an Ingress still names', async () => {
    const site = (name: string) => [
      networkPolicy(`deny-${name}`),
      service(name),
      manifest('networking.k8s.io/v1', 'Ingress', 'site', {
        spec: { defaultBackend: { service: { name, port: { number: 80 } } } },
      }),
    ];
    const project = createProject(cluster, site('old'));
    await project.apply();
    const hold = policy('wait', 'hold', "step.action != 'delete' && step.target.kind in ['NetworkPolicy', 'Ingress']");
    project.declare([...site('new'), hold]);
    expect(outcomes(await project.tryApply())).toMatchObject({ 'deny-old': 'held', old: 'held', new: 'done' });
  });

  test("a Service's selector, while its workload's replacement is held", async () => {
    const labelled = (app: string) => [
      { ...deployment(app), metadata: { name: 'web' } },
      service('front', { selector: { app } }),
    ];
    const project = createProject(cluster, labelled('old'));
    await project.apply();
    project.declare(labelled('new'));
    expect(outcomes(await project.tryApply())).toEqual({ web: 'held', front: 'held' });
  });

  test('an operator and its rights, while a finalizer of its own is left; other workloads go', async () => {
    const project = createProject(cluster);
    const crd = definition('operated.test');
    project.declare([
      crd,
      { ...widget('operated.test', 'slow'), metadata: { name: 'slow', finalizers: ['operated.test/clean'] } },
      manifest('v1', 'ServiceAccount', 'account'),
      manifest(`${rbac}/v1`, 'Role', 'role', {
        rules: [{ apiGroups: ['operated.test'], resources: ['*'], verbs: ['*'] }],
      }),
      manifest(`${rbac}/v1`, 'RoleBinding', 'binding', {
        roleRef: { apiGroup: rbac, kind: 'Role', name: 'role' },
        subjects: [{ kind: 'ServiceAccount', name: 'account', namespace: project.name }],
      }),
      deployment('operator', { pod: { serviceAccountName: 'account' } }),
      deployment('other'),
    ]);
    await project.apply();
    project.declare([crd]);
    expect(outcomes(await project.tryApply({ timeout: 300 }))).toEqual({
      slow: 'failed',
      other: 'done',
      ...Object.fromEntries(['operator', 'account', 'role', 'binding'].map((name) => [name, 'skipped'])),
    });
  });

  test('what pods use that no rollout replaces', async () => {
    const from = (name: string) => ({ envFrom: [{ configMapRef: { name } }] });
    const using = (revision: number) => [
      configMap(`set-${revision}`),
      configMap(`job-${revision}`),
      deployment(
        'set',
        { container: from(`set-${revision}`), spec: { updateStrategy: { type: 'OnDelete' } } },
        'StatefulSet',
      ),
      manifest('batch/v1', 'CronJob', 'nightly', {
        spec: {
          schedule: '0 0 * * *',
          suspend: true,
          jobTemplate: { spec: job('nightly', { container: from(`job-${revision}`), state: 'Pending' }).spec },
        },
      }),
    ];
    const project = createProject(cluster, using(1));
    await project.apply();
    await project.kubectl('create', 'job', 'nightly-1', '--from=cronjob/nightly');
    await expect
      .poll(() => cluster.client.list({ apiVersion: 'v1', kind: 'Pod' }, { namespace: project.name }))
      .toHaveLength(2);
    project.declare(using(2));
    const applied = await project.tryApply({ wait: 'needed', timeout: 300 });
    expect(outcomes(applied)).toMatchObject({ 'set-1': 'held', 'job-1': 'failed' });
    expect(applied.plan.steps.flatMap(({ risks }) => risks.map(({ type }) => type))).toEqual(['still-in-use']);

    await project.kubectl('delete', 'job/nightly-1', 'pod/set-0', '--wait=false');
    await expect
      .poll(async () => (await project.plan()).steps.filter(({ heldBy, awaits }) => heldBy[0] || awaits))
      .toEqual([]);
    expect(summarize(await project.apply())).toEqual(['delete ConfigMap/job-1', 'delete ConfigMap/set-1']);
  });
});

describe('no value is lost unannounced', () => {
  test('a StatefulSet that moves its ordinals', async () => {
    const set = (more = {}) =>
      deployment(
        'db',
        { spec: { persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' }, ...more } },
        'StatefulSet',
      );
    const project = createProject(cluster, [set()]);
    await project.apply();
    project.declare([set({ ordinals: { start: 1 } })]);
    expect((await project.plan()).steps).toMatchObject([{ heldBy: ['data-loss'] }]);
    project.declare([set({ replicas: 2 })]);
    expect((await project.plan()).steps).toMatchObject([{ heldBy: [] }]);
  });

  test("a replacement keeps ignored values, and shows and holds the loss of a controller's", async () => {
    const secrets = (more = {}) => [
      annotated(secret('rotated', { key: 'first' }, more), { 'trimtab.dev/ignore': 'stringData.key' }),
      secret('filled', { key: 'first' }, more),
    ];
    const project = createProject(cluster, secrets());
    await project.apply();
    await project.kubectl('patch', 'secret/rotated', ...patch({ stringData: { key: 'second' } }));
    await project.kubectl(
      'patch',
      'secret/filled',
      '--field-manager=operator',
      ...patch({ stringData: { made: 'x' } }),
    );
    expect(await project.remaining()).toEqual([]);

    project.declare(secrets({ type: 'example.test/other' }));
    const applied = await project.tryApply({ allow: ['replacement'] });
    expect(outcomes(applied)).toEqual({ rotated: 'done', filled: 'held' });
    expect(applied.plan.steps[1]!.diff).toMatch(/^- +made:/m);
    expect((await project.get('Secret', 'rotated')).data).toEqual({ key: btoa('second') });
  });

  test('a placeholder does not blank what a controller has filled in', async () => {
    const project = createProject(cluster, [secret('tls', { key: '' })]);
    await project.apply();
    await project.kubectl('patch', 'secret/tls', '--field-manager=rotator', ...patch({ stringData: { key: 'real' } }));
    expect((await project.plan()).steps).toMatchObject([{ cause: 'drift', heldBy: ['data-loss'] }]);
  });

  test('a bound claim is not replaced for what binding fills in', async () => {
    const withSpec = (spec: object) => ({ ...claim('data'), spec: { ...claim('data').spec, ...spec } });
    const project = createProject(cluster, [withSpec({ volumeName: '', storageClassName: 'standard' })]);
    await project.apply({ wait: 'all' });
    expect(await project.remaining()).toEqual([]);
    project.declare([withSpec({ volumeName: (await project.get('PersistentVolumeClaim', 'data')).spec.volumeName })]);
    await project.apply();
    project.declare([withSpec({ resources: { requests: { storage: '2Gi' } } })]);
    expect(summarize(await project.apply())).toEqual(['update PersistentVolumeClaim/data']);
    expect(await project.remaining()).toEqual([]);
  });

  test('entries that a killed apply left do not water down a mass deletion', async () => {
    const project = createProject(
      cluster,
      Array.from({ length: 12 }, (_, index) => configMap(`map-${index}`)),
    );
    await project.apply();
    const state = await State.read(cluster.client, { installation: project.name, namespace: 'trimtab-system' });
    for (let index = 0; index < 60; index++)
      state.setEntry(`ConfigMap/${project.name}/never-${index}`, { apiVersion: 'v1' });
    await state.save(cluster.client);
    project.declare([]);
    expect((await project.plan()).steps.map(({ heldBy }) => heldBy)).toEqual(Array(12).fill(['mass-deletion']));
  });

  test("a Namespace's deletion names the installation that lives in it", async () => {
    const project = createProject(cluster, [namespace('let')]);
    await project.apply();
    const tenant = createProject(cluster, [], { namespace: 'let' });
    await tenant.apply();
    project.declare([]);
    expect((await project.plan()).steps[0]!.risks[0]!.detail).toContain(`the installation ${tenant.name}`);
  });

  test('a key that a missing space made of a value is not quoted', async () => {
    const project = createProject(cluster, [secret('typo', { 'password:hunter2': null })]);
    const { problems } = await project.plan();
    expect(problems).toHaveLength(1);
    expect(JSON.stringify(problems)).not.toContain('hunter2');
  });
});

describe('a change has the effect that it has on a new cluster', () => {
  test("a NetworkPolicy's egress rules come and go", async () => {
    const project = createProject(cluster, [networkPolicy('it')]);
    const typesAfter = async (spec: object) => {
      project.declare([networkPolicy('it', spec)]);
      await project.apply();
      return (await project.get('NetworkPolicy', 'it')).spec.policyTypes;
    };
    expect(await typesAfter({})).toEqual(['Ingress']);
    expect(await typesAfter({ egress: [{ ports: [{ port: 53 }] }] })).toEqual(['Ingress', 'Egress']);
    expect(await typesAfter({})).toEqual(['Ingress']);
  });

  test('what a person added to a ConfigMap and then froze is drift', async () => {
    const project = createProject(cluster, [configMap('it')]);
    await project.apply();
    await project.kubectl('patch', 'configmap/it', ...patch({ data: { more: 'x' }, immutable: true }));
    expect((await project.plan()).steps).toMatchObject([
      { action: 'replace', diff: expect.stringMatching(/^- +more/m) },
    ]);
    await project.apply({ allow: ['replacement'] });
    expect(await project.remaining()).toEqual([]);
  });

  test('a field of a custom resource changes its type', async () => {
    const typed = (type: string, size: unknown) => [
      definition('retyped.test', [version('v1', { size: { type } })]),
      widget('retyped.test', 'it', { size }),
    ];
    const project = createProject(cluster, typed('string', 'large'));
    await project.apply();
    project.declare(typed('integer', 3));
    await project.apply();
    expect((await project.get('Widget.retyped.test/v1', 'it')).spec).toEqual({ size: 3 });
    expect(await project.remaining()).toEqual([]);
  });

  test('a StatefulSet whose partition is above its count becomes healthy', async () => {
    const spec = { replicas: 2, updateStrategy: { rollingUpdate: { partition: 5 } } };
    const project = createProject(cluster, [deployment('db', { spec }, 'StatefulSet')]);
    expect(outcomes(await project.tryApply({ wait: 'all' })).db).toBe('done');
  });
});
