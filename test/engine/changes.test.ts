import { describe, expect, test } from 'vitest';
import { State } from '../../src/state/state.ts';
import { useCluster } from '../support/cluster.ts';
import {
  annotated,
  claim,
  configMap,
  definition,
  deployment,
  inNamespace,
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

const site = (name: string, spec = {}) => [
  networkPolicy(`deny-${name}`),
  service(name, spec),
  manifest('networking.k8s.io/v1', 'Ingress', 'site', {
    spec: { defaultBackend: { service: { name, port: { number: 80 } } } },
  }),
];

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

  test("a Service's selector, until the new pods are ready", async () => {
    const project = createProject(cluster, [deployment('old'), service('front', { selector: { app: 'old' } })]);
    await project.apply();
    project.declare([deployment('new', { state: 'Pending' }), service('front', { selector: { app: 'new' } })]);
    for (let attempt = 0; attempt < 2; attempt++) await project.tryApply({ wait: 'all', timeout: 300 });
    expect((await project.get('Service', 'front')).spec.selector).toEqual({ app: 'old' });
  });

  test('an app that moves to another namespace', async () => {
    const project = createProject(cluster, [deployment('web'), service('web'), configMap('stays')]);
    await project.apply();
    const moved = [deployment('web', { state: 'Pending' }), service('web')].map((one) => inNamespace('there', one));
    project.declare([namespace('there'), ...moved, configMap('stays')]);
    await project.tryApply({ wait: 'all', timeout: 300 });
    expect(summarize(await project.plan())).toEqual(['delete Deployment/web', 'delete Service/web']);
  });

  test("others' autoscalers in many namespaces keep their counts", async () => {
    const project = createProject(cluster, []);
    const names = ['a', 'b', 'c', 'd', 'e', 'f'].map((letter) => `${project.name}-${letter}`);
    project.declare(
      names.flatMap((name) => [namespace(name), inNamespace(name, deployment('web', { spec: { replicas: 1 } }))]),
    );
    await project.apply();
    const spec = { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' }, maxReplicas: 9 };
    for (const [index, name] of names.entries()) {
      const autoscaler = inNamespace(name, manifest('autoscaling/v2', 'HorizontalPodAutoscaler', 'web', { spec }));
      if (index < 5) await cluster.client.create(autoscaler);
      await cluster.kubectl('scale', 'deployment/web', '--replicas=3', `--namespace=${name}`);
    }
    expect((await project.plan()).steps.map(({ target }) => target.namespace)).toEqual([names[5]]);
  });

  test('a renamed workload under an autoscaler starts with the count that it had', async () => {
    const scaled = (name: string) => [
      deployment(name),
      manifest('autoscaling/v2', 'HorizontalPodAutoscaler', 'it', {
        spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name }, maxReplicas: 9 },
      }),
    ];
    const project = createProject(cluster, scaled('old'));
    await project.apply();
    await project.kubectl('scale', 'deployment/old', '--replicas=3');
    project.declare(scaled('new'));
    await project.apply();
    expect((await project.get('Deployment', 'new')).spec.replicas).toBe(3);
    expect(await project.remaining()).toEqual([]);
  });

  test.each([
    ['node port', { type: 'NodePort', ports: [{ port: 80, nodePort: 30112 }] }],
    ['cluster IP', { clusterIP: '10.96.0.77' }],
  ])('unless the new needs its %s', async (_, spec) => {
    const project = createProject(cluster, site('old', spec));
    await project.apply();
    project.declare(site('new', spec));
    expect(outcomes(await project.tryApply())).toMatchObject({ old: 'held', new: 'held' });
    await project.apply({ allow: ['replacement'] });
    expect(await project.remaining()).toEqual([]);
  });

  test('what leaves the scope, while the change of scope is held', async () => {
    const project = createProject(cluster, [configMap('it')]);
    project.configure({ mode: 'SingleNamespace', targetNamespaces: [project.name] });
    await project.apply();
    project.configure({ mode: 'SingleNamespace', targetNamespaces: ['default'], defaultNamespace: 'default' });
    project.folder.remove('namespace.yaml');
    expect(new Set((await project.tryApply()).results.map(({ outcome }) => outcome))).toEqual(new Set(['held']));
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

  test('a hold stays when the rest of its plan has run, and goes with its step', async () => {
    const project = createProject(cluster, [configMap('one'), configMap('two')]);
    project.folder.remove('namespace.yaml');
    await cluster.client.create(namespace(project.name));
    await project.apply();
    project.declare([configMap('stranger')]);
    await project.tryApply();
    expect(outcomes(await project.tryApply())).toEqual({ one: 'held', two: 'held' });

    const busy = policy('busy', 'hold', "plan.totals.steps > 2 && step.action == 'delete'");
    project.declare([busy, ...['one', 'two', 'stranger'].map((name) => configMap(name))]);
    await project.apply();
    project.declare([busy, ...['two', 'stranger', 'a', 'b'].map((name) => configMap(name))]);
    await project.tryApply();
    expect((await project.plan()).steps).toMatchObject([{ target: { name: 'one' }, heldBy: ['busy'] }]);
    await project.apply({ allow: ['busy'] });
  });

  test('a Secret is not deleted with a value that git never had', async () => {
    const project = createProject(cluster, [secret('filled', { a: 'b' }), secret('plain', { a: 'b' })]);
    await project.apply();
    await project.kubectl('patch', 'secret/filled', '--field-manager=operator', ...patch({ stringData: { c: 'd' } }));
    project.declare([]);
    expect(outcomes(await project.tryApply())).toEqual({ filled: 'held', plain: 'done' });
  });

  test('an owner that does not exist is refused, and so is replacing a bound volume', async () => {
    const volume = (path: string) =>
      manifest('v1', 'PersistentVolume', 'static', {
        spec: { capacity: { storage: '1Gi' }, accessModes: ['ReadWriteOnce'], nfs: { server: 'nfs.test', path } },
      });
    const bound = (metadata = {}) => ({
      ...claim('data', '1Gi', metadata),
      spec: { ...claim('data').spec, volumeName: 'static', storageClassName: '' },
    });
    const project = createProject(cluster, [volume('/a'), bound()]);
    await project.apply({ wait: 'all' });
    const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'gone', uid: '1' }];
    project.declare([volume('/b'), bound({ ownerReferences })]);
    expect((await project.plan()).problems).toMatchObject([
      { type: 'invalid', message: expect.stringContaining('while its claim exists') },
      { type: 'invalid', message: expect.stringContaining('deleted at once') },
    ]);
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

  test('a CRD gains a version with a new field, and its resource moves there', async () => {
    const size = { size: { type: 'integer' } };
    const project = createProject(cluster, [definition('bumped.test'), widget('bumped.test', 'it')]);
    await project.apply();
    const versions = [version('v1', size, { storage: false }), version('v2', { ...size, colour: { type: 'string' } })];
    project.declare([
      definition('bumped.test', versions),
      widget('bumped.test', 'it', { size: 1, colour: 'red' }, 'v2'),
    ]);
    await project.apply();
    expect((await project.get('Widget.bumped.test/v2', 'it')).spec.colour).toBe('red');
  });

  test('one step enables another: a class that may grow, and a default that moves', async () => {
    const declared = (after: boolean) => [
      manifest('storage.k8s.io/v1', 'StorageClass', 'late', { provisioner: 'a.test/b', allowVolumeExpansion: after }),
      { ...claim('data'), spec: { ...claim('data', after ? '2Gi' : '1Gi').spec, storageClassName: 'late' } },
      manifest('scheduling.k8s.io/v1', 'PriorityClass', 'first', { value: 0, globalDefault: !after }),
      manifest('scheduling.k8s.io/v1', 'PriorityClass', 'second', { value: 0, globalDefault: after }),
    ];
    const project = createProject(cluster, declared(false));
    await project.apply({ wait: 'all' });
    project.declare(declared(true));
    await project.apply();
    expect(await project.remaining()).toEqual([]);
  });

  test("a token follows its account's new name", async () => {
    const account = (name: string) => [
      manifest('v1', 'ServiceAccount', name),
      annotated(manifest('v1', 'Secret', 'token', { type: 'kubernetes.io/service-account-token' }), {
        'kubernetes.io/service-account.name': name,
      }),
    ];
    const project = createProject(cluster, account('old'));
    await project.apply();
    await expect.poll(async () => (await project.get('Secret', 'token')).data).toBeDefined();
    project.declare(account('new'));
    expect(summarize(await project.apply({ allow: ['replacement'] }))).toContain('replace Secret/token');
  });

  test('a deleted workload is restored while a change to its ConfigMap is held', async () => {
    const hold = policy('careful', 'hold', "step.action == 'update'");
    const web = deployment('web', { container: { envFrom: [{ configMapRef: { name: 'settings' } }] } });
    const project = createProject(cluster, [hold, web, configMap('settings')]);
    await project.apply();
    await project.kubectl('delete', 'deployment/web');
    project.declare([hold, web, configMap('settings', { key: 'new' })]);
    expect(outcomes(await project.tryApply())).toEqual({ web: 'done', settings: 'held' });
  });

  test('a StatefulSet whose partition is above its count becomes healthy', async () => {
    const spec = { replicas: 2, updateStrategy: { rollingUpdate: { partition: 5 } } };
    const project = createProject(cluster, [deployment('db', { spec }, 'StatefulSet')]);
    expect(outcomes(await project.tryApply({ wait: 'all' })).db).toBe('done');
  });
});
