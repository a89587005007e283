import { describe, expect, test } from 'vitest';
import { recordIntentions } from '../../src/applier/inventory.ts';
import { State } from '../../src/state/state.ts';
import { needsKubernetes, useCluster } from '../support/cluster.ts';
import {
  annotated,
  claim,
  configMap,
  definition,
  deployment,
  inNamespace,
  job,
  manifest,
  service,
  version,
  widget,
} from '../support/manifests.ts';
import { asInput, createProject, outcomes, summarize } from '../support/project.ts';

const cluster = useCluster();
const rbac = 'rbac.authorization.k8s.io';
const dependsOn = (object: object, target: string) => annotated(object, { 'trimtab.dev/depends-on': target });

describe('new kinds and namespaces', () => {
  test('a CRD and its instance plan in one commit, and so does a new field of both', async () => {
    const project = createProject(cluster, [widget('together.test', 'one'), definition('together.test')]);
    const plan = await project.apply();
    expect(plan.steps.at(-1)).toMatchObject({ target: { kind: 'Widget' }, unvalidated: true });
    expect(plan.steps.at(-1)!.needs).toContainEqual({
      step: 'CustomResourceDefinition.apiextensions.k8s.io/widgets.together.test',
      gate: 'healthy',
    });

    project.declare([
      widget('together.test', 'one', { colour: 'red' }),
      definition('together.test', [version('v1', { colour: { type: 'string' } })]),
    ]);
    await project.apply();
    expect((await project.get('Widget.together.test/v1', 'one')).spec).toEqual({ colour: 'red' });
    expect(await project.remaining()).toEqual([]);
  });

  test('an instance is checked against the schema that the same commit brings', async () => {
    const project = createProject(cluster, [definition('typos.test'), widget('typos.test', 'one', { sise: 1 })]);
    const typo = [
      {
        type: 'invalid',
        message: expect.stringContaining('unknown field "spec.sise"'),
        remedy: 'Did you mean "size"?',
      },
    ];
    expect((await project.plan()).problems).toMatchObject(typo);
    project.declare([definition('typos.test'), widget('typos.test', 'one')]);
    await project.apply();
    project.declare([
      definition('typos.test', [version('v1', { colour: { type: 'string' } })]),
      widget('typos.test', 'one'),
    ]);
    expect((await project.plan()).problems[0]!.message).toContain('unknown field "spec.size"');
  });

  test('a replaced CRD gets its declared instances back in the same apply', async () => {
    const project = createProject(cluster, [definition('rescoped.test'), widget('rescoped.test', 'one')]);
    await project.apply();
    project.declare([definition('rescoped.test', undefined, { scope: 'Cluster' }), widget('rescoped.test', 'one')]);
    expect((await project.run('apply', ['--yes', '--allow', 'replacement,data-loss'])).exitCode).toBe(0);
    expect(await cluster.kubectl('get', 'widgets.rescoped.test', '-o', 'name')).toBe('widget.rescoped.test/one');
  });

  test('objects in a new namespace are checked without writing, and an undeclared namespace is an error', async () => {
    const project = createProject(cluster, [
      deployment('web', { spec: { replcas: 2 } }),
      service('web', { ports: [{ port: 70000 }] }),
      inNamespace('nowhere', configMap('lost')),
    ]);
    const { problems } = await project.plan();
    expect(problems.map(({ message }) => message)).toEqual([
      expect.stringMatching(/unknown field "spec.replcas"/),
      expect.stringMatching(/must be between 1 and 65535/),
      expect.stringMatching(/the namespace "nowhere" does not exist, and nothing declares it/),
    ]);
    expect(project.folder.read('app.yaml').split('\n')[problems[0]!.position!.line! - 1]).toContain('replcas');
    expect(await project.get('Namespace', project.name)).toBeUndefined();
  });

  test('an unknown field is found among many new objects, of which only samples are dry-run', async () => {
    const maps = Array.from({ length: 250 }, (_, index) =>
      configMap(`map-${index}`, { key: 'value' }, index === 222 ? { dta: {} } : {}),
    );
    const { problems } = await createProject(cluster, maps).plan({ sampleCreations: true });
    expect(problems).toMatchObject([
      { type: 'invalid', message: expect.stringMatching(/map-222: unknown field "dta"/) },
    ]);
  });

  test('a Pod plans together with the account that admission wants for it', async () => {
    const project = createProject(cluster);
    await project.apply();
    const pod = manifest('v1', 'Pod', 'solo', {
      spec: { serviceAccountName: 'robot', containers: [{ name: 'app', image: 'example.test/app:1' }] },
    });
    project.declare([pod, manifest('v1', 'ServiceAccount', 'robot')]);
    expect(summarize(await project.apply())).toEqual(['create ServiceAccount/robot', 'create Pod/solo']);
  });

  test('an object larger than an annotation may be is applied', async () => {
    const project = createProject(cluster, [
      definition('large.test', [version('v1', { size: { type: 'integer', description: 'x'.repeat(300_000) } })]),
    ]);
    await project.apply();
    expect(await project.remaining()).toEqual([]);
  });

  test('an instance moves to a new version whose predecessor is gone', async () => {
    const [size, colour] = [{ type: 'integer' }, { type: 'string', default: 'grey' }];
    const project = createProject(cluster, [
      definition('moving.test', [version('v1beta1', { size })]),
      widget('moving.test', 'one', { size: 1 }, 'v1beta1'),
    ]);
    await project.apply();
    const { uid } = (await project.get('Widget.moving.test/v1beta1', 'one')).metadata;
    const versions = [version('v1beta1', { size }, { storage: false, served: false }), version('v1', { size, colour })];
    project.declare([definition('moving.test', versions), widget('moving.test', 'one', { size: 2 })]);
    await project.apply();
    project.declare([definition('moving.test', versions), widget('moving.test', 'one', { size: 3, colour: 'red' })]);
    await project.apply();
    expect(await project.get('Widget.moving.test/v1', 'one')).toMatchObject({
      metadata: { uid },
      spec: { size: 3, colour: 'red' },
    });
    expect(await project.remaining()).toEqual([]);
  });

  test("another manager's entry in an old version does not block a change", async () => {
    const [size, colour] = [{ type: 'integer' }, { type: 'string', default: 'grey' }];
    const old = version('v1beta1', { size, note: { type: 'string' } });
    const project = createProject(cluster, [
      definition('entries.test', [old]),
      widget('entries.test', 'one', { size: 1 }, 'v1beta1'),
    ]);
    await project.apply();
    await cluster.client.apply(
      inNamespace(project.name, widget('entries.test', 'one', { note: 'theirs' }, 'v1beta1')),
      { manager: 'operator' },
    );
    const crd = definition('entries.test', [
      { ...old, storage: false },
      version('v1', { size, note: { type: 'string' }, colour }),
    ]);
    project.declare([crd, widget('entries.test', 'one', { size: 1 }, 'v1beta1')]);
    await project.apply();
    project.declare([crd, widget('entries.test', 'one', { size: 2, colour: 'red' })]);
    await project.apply();
    expect((await project.get('Widget.entries.test/v1', 'one')).spec).toEqual({
      size: 2,
      colour: 'red',
      note: 'theirs',
    });
    expect(await project.remaining()).toEqual([]);
  });
});

describe('immutable fields', () => {
  const binding = (role: string) =>
    manifest(`${rbac}/v1`, 'RoleBinding', 'it', { roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: role } });

  test.each([
    ['a Job template', job('it'), job('it', { container: { image: 'example.test/app:2' } })],
    ['a roleRef', binding('view'), binding('edit')],
    [
      'an immutable ConfigMap',
      configMap('it', { a: '1' }, { immutable: true }),
      configMap('it', { a: '2' }, { immutable: true }),
    ],
    ['a cluster IP', service('it'), service('it', { clusterIP: 'None' })],
    [
      "a StatefulSet's service",
      deployment('it', { spec: { serviceName: 'a' } }, 'StatefulSet'),
      deployment('it', { spec: { serviceName: 'b' } }, 'StatefulSet'),
    ],
  ])('changing %s is a replacement that needs consent', async (_, before, after) => {
    const project = createProject(cluster, [before]);
    await project.apply();
    const uid = async () => (await project.get(before.kind, 'it')).metadata.uid;
    const original = await uid();
    project.declare([after]);
    const held = await project.tryApply();
    expect(held.plan.steps).toMatchObject([{ action: 'replace', heldBy: ['replacement'] }]);
    expect(await uid()).toBe(original);
    await project.apply({ allow: ['replacement'] });
    expect(await uid()).not.toBe(original);
    expect(await project.remaining()).toEqual([]);
  });

  test('a Service is replaced with the node port that it holds, but not for one that another does', async () => {
    const exposed = (more = {}) => service('it', { type: 'NodePort', ports: [{ port: 80, nodePort: 30556 }], ...more });
    const other = service('other', { type: 'NodePort', ports: [{ port: 80, nodePort: 30557 }] });
    const project = createProject(cluster, [exposed(), other]);
    await project.apply();
    project.declare([exposed({ clusterIP: '10.96.0.78', ports: other.spec.ports }), other]);
    expect(await project.plan()).toMatchObject({ steps: [], problems: [{ type: 'invalid' }] });
    project.declare([exposed({ clusterIP: '10.96.0.78' }), other]);
    expect(summarize(await project.apply({ allow: ['replacement'] }))).toEqual(['replace Service/it']);
  });

  test("a namespace's administrator gets a replacement for a renamed role, and a hold on their own binding", async () => {
    const project = createProject(cluster);
    const role = (name: string) =>
      manifest(`${rbac}/v1`, 'Role', name, { rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }] });
    const subjects = [{ kind: 'ServiceAccount', name: 'me', namespace: project.name }];
    const bound = (name: string, kind: string, to: string) =>
      manifest(`${rbac}/v1`, 'RoleBinding', name, { subjects, roleRef: { apiGroup: rbac, kind, name: to } });
    project.configure({ mode: 'OwnNamespace', namespace: project.name });
    const base = [manifest('v1', 'ServiceAccount', 'me'), bound('boot', 'ClusterRole', 'admin')];
    project.declare([...base, role('old'), bound('it', 'Role', 'old')]);
    await project.apply();
    project.declare([...base, role('new'), bound('it', 'Role', 'new')]);
    const { steps } = await project.plan({ kubeconfig: await cluster.kubeconfigForAccount(project.name, 'me') });
    expect(steps.find(({ target }) => target.name === 'it')).toMatchObject({
      action: 'replace',
      heldBy: ['irreversible', 'replacement'],
    });
  });

  test('any other fault is an error, even beside an immutable change', async () => {
    const project = createProject(cluster, [job('it'), claim('data', '2Gi')]);
    await project.apply({ wait: 'all' });
    project.declare([job('it', { container: { image: '' } }), claim('data', '1Gi')]);
    const plan = await project.plan();
    expect(plan.steps).toEqual([]);
    expect(plan.problems.map(({ type }) => type)).toEqual(['invalid', 'invalid']);
  });
});

describe('order and health', () => {
  test('what pods use comes first, and a dependency is awaited until it is healthy', async () => {
    const web = deployment('web', { container: { envFrom: [{ configMapRef: { name: 'settings' } }] } });
    const project = createProject(cluster, [dependsOn(web, 'Job/migrate'), configMap('settings'), job('migrate')]);
    const plan = await project.apply({ wait: 'all' });
    expect(summarize(plan).at(-1)).toBe('create Deployment/web');
    expect(plan.steps.at(-1)!.needs).toEqual([
      { step: `Namespace/${project.name}`, gate: 'applied' },
      { step: `ConfigMap/${project.name}/settings`, gate: 'applied' },
      { step: `Job.batch/${project.name}/migrate`, gate: 'healthy' },
    ]);
  });

  test('a cycle is reported with its path', async () => {
    const project = createProject(cluster, [
      dependsOn(configMap('a'), 'ConfigMap/b'),
      dependsOn(configMap('b'), 'configmap/a'),
    ]);
    const path = ['a', 'b', 'a'].map((name) => `ConfigMap/${project.name}/${name}`).join(' -> ');
    expect((await project.plan()).problems[0]!.message).toContain(path);
    expect(await project.run('validate')).toMatchObject({ exitCode: 1 });
  });

  test('a stuck workload is named with its reason, and stops only what needs it, on the next run too', async () => {
    const project = createProject(cluster, [
      deployment('db', { state: 'ImagePullBackOff' }),
      dependsOn(configMap('needy'), 'Deployment/db'),
      configMap('free'),
    ]);
    const first = await project.tryApply({ wait: 'all', timeout: 4000 });
    expect(outcomes(first)).toMatchObject({ db: 'unhealthy', needy: 'skipped', free: 'done' });
    expect(first.results.find(({ outcome }) => outcome === 'unhealthy')!.message).toMatch(
      /0 of 1 pods are ready; pod db-.*ImagePullBackOff/,
    );
    expect(outcomes(await project.tryApply({ wait: 'all', timeout: 300 }))).toEqual({
      needy: 'failed',
      db: 'unhealthy',
    });
    expect(outcomes(await project.tryApply({ wait: 'none' }))).toEqual({ needy: 'done' });
  });

  test('the status of the previous spec does not count as health', async () => {
    const project = createProject(cluster, [deployment('web')]);
    await project.apply({ wait: 'all' });
    project.declare([deployment('web', { state: 'CrashLoopBackOff' })]);
    expect(outcomes(await project.tryApply({ wait: 'all', timeout: 1000 }))).toEqual({ web: 'unhealthy' });
    expect(await project.run('apply', ['--yes', '--timeout', '200ms'])).toMatchObject({
      exitCode: 1,
      stdout: expect.stringContaining('1 unhealthy'),
    });
    project.declare([deployment('web')]);
    await project.apply({ wait: 'all' });
    expect((await project.tryApply({ wait: 'all' })).results).toEqual([]);
  });

  test('a webhook is registered after its backend is ready, with a notice when it intercepts that backend', async () => {
    const project = createProject(cluster);
    const webhook = {
      name: 'pods.example.test',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { service: { namespace: project.name, name: 'guard' } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] }],
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': project.name } },
    };
    const configuration = manifest('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'hook', {
      webhooks: [webhook],
    });
    project.declare([configuration, service('guard'), deployment('guard', { state: 'Pending' })]);
    const applied = await project.tryApply({ wait: 'all', timeout: 500 });
    expect(applied.plan.notices[0]!.message).toMatch(/intercepts the pods of its own backend/);
    expect(outcomes(applied).hook).toBe('skipped');
  });

  test('a Job that deletes itself runs again only when its manifest changes', async () => {
    const once = (image: string) => job('once', { container: { image }, spec: { ttlSecondsAfterFinished: 0 } });
    const project = createProject(cluster, [once('example.test/app:1')]);
    await project.apply({ wait: 'all' });
    await expect.poll(() => project.get('Job', 'once')).toBeUndefined();
    expect(await project.remaining()).toEqual([]);
    project.declare([once('example.test/app:2')]);
    expect(summarize(await project.plan())).toEqual(['create Job/once']);
  });

  test('a Job that fails and deletes itself is no success, and running it again is held', async () => {
    const project = createProject(cluster, [
      job('migrate', { state: 'Failed', spec: { ttlSecondsAfterFinished: 0 } }),
      dependsOn(configMap('after'), 'Job/migrate'),
    ]);
    expect(outcomes(await project.tryApply({ wait: 'needed' }))).toMatchObject({
      migrate: 'unhealthy',
      after: 'skipped',
    });
    await expect.poll(() => project.get('Job', 'migrate')).toBeUndefined();
    expect(outcomes(await project.tryApply({ wait: 'needed' }))).toEqual({ migrate: 'held', after: 'held' });
  });

  test('an admission policy that speaks of change causes no replacement, and does not block the commit that lifts it', async (context) => {
    await needsKubernetes(context, cluster, 30, 'ValidatingAdmissionPolicy');
    const project = createProject(cluster);
    const group = 'admissionregistration.k8s.io/v1';
    const matchConstraints = {
      resourceRules: [
        {
          apiGroups: [''],
          apiVersions: ['v1'],
          resources: ['configmaps'],
          operations: ['UPDATE'],
          resourceNames: ['frozen'],
        },
      ],
    };
    const freeze = [
      manifest(group, 'ValidatingAdmissionPolicy', 'freeze', {
        spec: {
          matchConstraints,
          validations: [{ expression: 'object.data == oldObject.data', message: 'this may not be changed' }],
        },
      }),
      manifest(group, 'ValidatingAdmissionPolicyBinding', 'freeze', {
        spec: { policyName: 'freeze', validationActions: ['Deny'] },
      }),
    ];
    project.declare([...freeze, configMap('frozen', { key: 'old' })]);
    await project.apply();
    project.declare([...freeze, configMap('frozen', { key: 'new' })]);
    await expect
      .poll(() => project.plan())
      .toMatchObject({ steps: [], problems: [{ message: expect.stringContaining('this may not be changed') }] });
    project.declare([configMap('frozen', { key: 'new' })]);
    await project.apply();
    expect((await project.get('ConfigMap', 'frozen')).data).toEqual({ key: 'new' });
  });

  test('an object that is still terminating is made again once it has gone', async () => {
    const project = createProject(cluster, [configMap('slow')]);
    await project.apply();
    await project.kubectl('patch', 'configmap/slow', '-p', '{"metadata":{"finalizers":["example.test/slow"]}}');
    await project.kubectl('delete', 'configmap/slow', '--wait=false');
    expect((await project.tryApply({ timeout: 300 })).results[0]!.message).toContain('example.test/slow');
    await project.kubectl('patch', 'configmap/slow', '--type=merge', '-p', '{"metadata":{"finalizers":null}}');
    expect(summarize(await project.apply())).toEqual(['create ConfigMap/slow']);
  });
});

describe('pruning', () => {
  test('goes in reverse, and what a workload used goes after the workload has moved on', async () => {
    const using = (name: string) => [
      configMap(name),
      deployment('web', { container: { envFrom: [{ configMapRef: { name } }] } }),
    ];
    const project = createProject(cluster, using('first'));
    await project.apply();
    project.declare(using('second'));
    expect(summarize(await project.apply({ wait: 'all' }))).toEqual([
      'create ConfigMap/second',
      'update Deployment/web',
      'delete ConfigMap/first',
    ]);
    project.declare([]);
    expect(summarize(await project.apply())).toEqual(['delete Deployment/web', 'delete ConfigMap/second']);
  });

  test('what the old pods of a stuck rollout use stays, on a retry too', async () => {
    const using = (name: string, state?: string) => [
      configMap(name),
      deployment('web', { state, container: { envFrom: [{ configMapRef: { name } }] } }),
    ];
    const project = createProject(cluster, using('first'));
    await project.apply({ wait: 'all' });
    project.declare(using('second', 'CrashLoopBackOff'));
    for (let attempt = 0; attempt < 2; attempt++) await project.tryApply({ wait: 'needed', timeout: 300 });
    expect(await project.get('ConfigMap', 'first')).toBeDefined();
    project.declare(using('second').slice(1));
    expect((await project.plan()).notices[0]!.message).toMatch(/still uses ConfigMap .*second/);
  });

  test('data is held: a claim, what owns one through others, and a CRD; the rest goes on', async () => {
    const project = createProject(cluster, [
      claim('data'),
      configMap('grandparent'),
      configMap('plain'),
      definition('held.test'),
    ]);
    await project.apply();
    const ownedBy = async (name: string) => ({
      ownerReferences: [
        { apiVersion: 'v1', kind: 'ConfigMap', name, uid: (await project.get('ConfigMap', name)).metadata.uid },
      ],
    });
    await project.kubectl(
      'create',
      '-f',
      '-',
      asInput(configMap('parent', {}, { metadata: await ownedBy('grandparent') })),
    );
    await project.kubectl('create', '-f', '-', asInput(claim('owned', '1Gi', await ownedBy('parent'))));
    project.declare([]);
    expect(outcomes(await project.tryApply())).toEqual({
      data: 'held',
      grandparent: 'held',
      'widgets.held.test': 'held',
      plain: 'done',
    });
    const applied = await project.tryApply({ allow: [`PersistentVolumeClaim/${project.name}/data`], wait: 'all' });
    expect(outcomes(applied)).toEqual({ data: 'done', grandparent: 'held', 'widgets.held.test': 'held' });
  });

  test('a custom resource that has become the owner of a declared object is held', async () => {
    const kept = [definition('owning.test'), configMap('child')];
    const project = createProject(cluster, [...kept, widget('owning.test', 'owner'), widget('owning.test', 'single')]);
    await project.apply();
    const { apiVersion, kind, metadata } = await project.get('Widget.owning.test/v1', 'owner');
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
    await project.kubectl('patch', 'configmap/child', '-p', JSON.stringify({ metadata: { ownerReferences } }));
    project.declare(kept);
    const applied = await project.tryApply();
    expect(outcomes(applied)).toEqual({ owner: 'held', single: 'done' });
    expect(applied.plan.steps[0]!.risks).toEqual([
      { type: 'data-loss', detail: `ConfigMap ${project.name}/child is deleted with it` },
    ]);
  });

  test.each([
    [40, 11, true],
    [40, 10, false],
    [48, 11, false],
  ])('of %i objects, deleting %i is held: %s', async (total, deleted, isHeld) => {
    const maps = Array.from({ length: total - 1 }, (_, index) => configMap(`map-${index}`));
    const project = createProject(cluster, maps);
    await project.apply();
    project.declare(maps.slice(deleted));
    expect((await project.plan()).steps.filter(({ heldBy }) => heldBy.includes('mass-deletion'))).toHaveLength(
      isHeld ? deleted : 0,
    );
  });

  test('an empty render deletes nothing without consent', async () => {
    const project = createProject(cluster, [configMap('only')]);
    await project.apply();
    project.folder.remove('app.yaml', 'namespace.yaml');
    expect(outcomes(await project.tryApply())).toEqual({ only: 'held', [project.name]: 'held' });
  });

  test('prune: "false" releases the object, and the namespace that holds it', async () => {
    const project = createProject(cluster, [annotated(configMap('kept'), { 'trimtab.dev/prune': 'false' })]);
    await project.apply();
    project.folder.remove('app.yaml', 'namespace.yaml');
    expect(summarize(await project.apply())).toEqual(['release ConfigMap/kept', `release Namespace/${project.name}`]);
    expect((await project.get('ConfigMap', 'kept')).metadata.labels).toBeUndefined();
    expect(await project.remaining()).toEqual([]);
  });

  test('a labelled Node, and what a person marked however they spelt it, are released', async () => {
    const project = createProject(cluster, [
      manifest('v1', 'Node', 'node-1', { metadata: { labels: { team: 'a' } } }),
      configMap('marked'),
    ]);
    await project.apply();
    await project.kubectl('annotate', 'configmap/marked', 'trimtab.dev/prune=False');
    project.declare([]);
    expect(summarize(await project.apply())).toEqual(['release ConfigMap/marked', 'release Node/node-1']);
  });

  test('an object that moves to another API group is not deleted', async () => {
    const project = createProject(cluster);
    const about = { apiVersion: 'v1', kind: 'Pod', namespace: project.name, name: 'web' };
    const shared = {
      eventTime: '2027-01-01T00:00:00.000000Z',
      action: 'Test',
      reason: 'Test',
      type: 'Normal',
      reportingInstance: 'test',
    };
    project.declare([
      manifest('v1', 'Event', 'moved', { ...shared, involvedObject: about, reportingComponent: 'test' }),
    ]);
    await project.apply();
    const { uid } = (await project.get('Event.v1', 'moved')).metadata;
    project.declare([
      manifest('events.k8s.io/v1', 'Event', 'moved', { ...shared, regarding: about, reportingController: 'test' }),
    ]);
    expect(summarize(await project.apply())).not.toContain('delete Event/moved');
    expect((await project.get('Event.v1', 'moved')).metadata.uid).toBe(uid);
    expect(await project.remaining()).toEqual([]);
  });

  test('a copy of our labels is not pruned, and a namesake that has them only with consent', async () => {
    const project = createProject(cluster, [configMap('original')]);
    await project.apply();
    const { labels } = (await project.get('ConfigMap', 'original')).metadata;
    await project.kubectl('delete', 'configmap/original');
    await project.kubectl(
      'create',
      '-f',
      '-',
      asInput(configMap('child', {}, { metadata: { labels } }), configMap('original', {}, { metadata: { labels } })),
    );
    project.declare([]);
    expect(outcomes(await project.tryApply())).toEqual({ original: 'held' });
    expect(await project.kubectl('get', 'configmap', 'child', 'original', '-o', 'name')).toBe(
      'configmap/child\nconfigmap/original',
    );
  });

  test('an object moves between installations only by adopt-from, and is never deleted on the way', async () => {
    const giver = createProject(cluster, [configMap('moving')]);
    await giver.apply();
    const moving = inNamespace(giver.name, configMap('moving'));
    const taker = createProject(cluster, [moving]);
    expect((await taker.plan()).problems[0]).toMatchObject({
      type: 'invalid',
      remedy: expect.stringContaining(`trimtab.dev/adopt-from: ${giver.name}`),
    });

    const { uid } = (await giver.get('ConfigMap', 'moving')).metadata;
    giver.declare([]);
    const saved = `${giver.folder.path}/.plan.json`;
    await giver.run('plan', ['--out', saved]);
    taker.declare([annotated(moving, { 'trimtab.dev/adopt-from': giver.name })]);
    await taker.apply();
    expect(await giver.run('apply', ['--plan', saved])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('stale'),
    });
    expect((await giver.apply()).steps).toEqual([]);
    expect((await giver.get('ConfigMap', 'moving')).metadata).toMatchObject({
      uid,
      labels: { 'trimtab.dev/installation': taker.name },
    });
  });

  test('an object made by an apply that died before recording the answer is still pruned', async () => {
    const project = createProject(cluster, [configMap('stays')]);
    await project.apply();
    project.declare([configMap('stays'), configMap('orphan')]);
    const death = new AbortController();
    const dying = project.tryApply({
      client: cluster.client.until(death.signal),
      onEvent: ({ type }) => type === 'applied' && death.abort(),
    });
    await expect(dying).rejects.toThrow();
    project.declare([configMap('stays')]);
    expect(summarize(await project.apply())).toEqual(['delete ConfigMap/orphan']);
  });

  test('a broken API fails only its own objects, and is not read as their absence', async () => {
    const versions = [
      version('v1', { size: { type: 'integer' } }),
      version('v2', { size: { type: 'integer' } }, { storage: false }),
    ];
    await cluster.client.apply(definition('broken.test', versions));
    await cluster.kubectl('wait', '--for=condition=Established', 'crd/widgets.broken.test');
    const project = createProject(cluster, [
      widget('broken.test', 'kept', { size: 1 }, 'v2'),
      widget('broken.test', 'dropped', { size: 1 }, 'v2'),
    ]);
    await expect.poll(async () => (await project.plan()).problems).toEqual([]);
    await project.apply();
    const conversion = {
      strategy: 'Webhook',
      webhook: { conversionReviewVersions: ['v1'], clientConfig: { url: 'https://127.0.0.1:1' } },
    };
    await cluster.client.apply(definition('broken.test', versions, { conversion }));
    await expect.poll(async () => (await project.plan()).problems).toHaveLength(2);

    project.declare([widget('broken.test', 'kept', { size: 1 }, 'v2'), configMap('unrelated')]);
    const applied = await project.tryApply();
    expect(applied.plan.problems.map(({ type }) => type)).toEqual(['unknown', 'unknown']);
    expect(outcomes(applied)).toEqual({ unrelated: 'done' });
    await cluster.client.apply(definition('broken.test', versions, { conversion: { strategy: 'None' } }));
    await expect.poll(async () => summarize(await project.plan())).toEqual(['delete Widget/dropped']);
  });
});

describe('taking over', () => {
  const web = (env: object[], livenessProbe: object | null = { httpGet: { port: 80 } }) =>
    deployment('web', { container: { env, livenessProbe } });
  const variables = [
    { name: 'A', value: '1' },
    { name: 'B', value: '2' },
  ];

  test.each([
    ['kubectl apply', ['apply']],
    ['kubectl create', ['create']],
    ['kubectl apply --server-side', ['apply', '--server-side']],
    ['a restore', ['create', '--field-manager=velero-server']],
    ['Helm', ['create', '--field-manager=helm']],
    ['Flux', ['apply', '--server-side', '--field-manager=kustomize-controller']],
  ])('from %s keeps the UID and the pods, and a field that later leaves git leaves', async (_, command) => {
    const project = createProject(cluster);
    await project.apply();
    await project.kubectl(...command, '-f', '-', asInput(web(variables), service('web'), claim('data')));
    await project.kubectl('wait', '--for=jsonpath={.status.phase}=Bound', 'pvc/data');
    const before = await project.get('Deployment', 'web');
    project.declare([web(variables), service('web'), claim('data')]);
    const plan = await project.apply();
    expect(plan.steps).toMatchObject(
      Array(3).fill({ action: 'update', summary: expect.stringMatching(/^adopt from /), risks: [] }),
    );
    expect(await project.get('Deployment', 'web')).toMatchObject({
      metadata: { uid: before.metadata.uid },
      spec: before.spec,
    });
    expect(await project.remaining()).toEqual([]);

    project.declare([web(variables.slice(0, 1)), service('web'), claim('data')]);
    await project.apply();
    expect((await project.get('Deployment', 'web')).spec.template.spec.containers[0].env).toEqual(
      variables.slice(0, 1),
    );
    project.declare([web([], null), service('web'), claim('data')]);
    await project.apply();
    expect((await project.get('Deployment', 'web')).spec.template.spec.containers[0]).not.toHaveProperty(
      'livenessProbe',
    );
    expect(await project.remaining()).toEqual([]);
  });

  test('keeps a replica count that git does not name', async () => {
    const project = createProject(cluster);
    await project.apply();
    await project.kubectl('create', '-f', '-', asInput(deployment('web', { spec: { replicas: 5 } })));
    project.declare([deployment('web')]);
    await project.apply();
    expect((await project.get('Deployment', 'web')).spec.replicas).toBe(5);
  });

  test("other tools' annotations keep their meaning, or are refused where they cannot", async () => {
    const seed = annotated(configMap('seed', { key: 'placeholder' }), {
      'kustomize.toolkit.fluxcd.io/ssa': 'IfNotPresent',
    });
    const kept = annotated(configMap('kept'), { 'argocd.argoproj.io/sync-options': 'Prune=false' });
    const project = createProject(cluster, [seed, kept]);
    await project.apply();
    await project.kubectl('patch', 'configmap/seed', '-p', '{"data":{"key":"real","more":"too"}}');
    project.declare([seed]);
    expect(summarize(await project.apply())).toEqual(['release ConfigMap/kept']);
    project.declare([seed, annotated(job('teardown'), { 'kustomize.toolkit.fluxcd.io/ssa': 'Ignore' })]);
    expect((await project.plan()).problems).toMatchObject([
      { type: 'invalid', message: expect.stringContaining('ssa: Ignore') },
    ]);
  });

  test.each([
    ['annotate', 'kustomize.toolkit.fluxcd.io/prune=Disabled'],
    ['label', 'kustomize.toolkit.fluxcd.io/reconcile=disabled'],
    ['annotate', 'helm.sh/resource-policy=Keep '],
    ['annotate', 'argocd.argoproj.io/sync-options=Validate=false,Prune=confirm'],
  ])('what the earlier tool would not prune is released: %s %s', async (verb, mark) => {
    const project = createProject(cluster, [configMap('marked')]);
    await project.apply();
    await project.kubectl(verb, 'configmap/marked', mark);
    project.declare([]);
    expect(summarize(await project.plan())).toEqual(['release ConfigMap/marked']);
  });

  const anyShape = [
    {
      name: 'v1',
      served: true,
      storage: true,
      schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
    },
  ];
  async function serve(group: string, kind: string, versionName: string) {
    const plural = `${kind.toLowerCase()}s`;
    const spec = {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ ...anyShape[0], name: versionName }],
    };
    await cluster.client.apply(
      manifest('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `${plural}.${group}`, { spec }),
    );
    await expect.poll(async () => (await cluster.client.rediscover()).versionsOf(`${kind}.${group}`)).toHaveLength(1);
  }

  test('is held while Flux reconciles the object, and no longer once that is suspended', async () => {
    await serve('kustomize.toolkit.fluxcd.io', 'Kustomization', 'v1');
    const project = createProject(cluster);
    await project.apply();
    const unit = (suspend: boolean) =>
      inNamespace(
        project.name,
        manifest('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', 'apps', { spec: { suspend } }),
      );
    const labels = {
      'kustomize.toolkit.fluxcd.io/name': 'apps',
      'kustomize.toolkit.fluxcd.io/namespace': project.name,
    };
    await cluster.client.apply(unit(false));
    await cluster.client.apply(inNamespace(project.name, configMap('settings', undefined, { metadata: { labels } })), {
      manager: 'kustomize-controller',
    });
    project.declare([configMap('settings')]);
    expect((await project.plan()).steps).toMatchObject([
      {
        heldBy: ['competing-reconciler'],
        risks: [{ detail: expect.stringContaining('flux suspend kustomization apps') }],
      },
    ]);
    await cluster.client.apply(unit(true));
    await project.apply();
    expect((await project.get('ConfigMap', 'settings')).metadata.labels).toEqual({
      'trimtab.dev/installation': project.name,
    });
  });

  test('is held while Argo CD has the Application', async () => {
    await serve('argoproj.io', 'Application', 'v1alpha1');
    const project = createProject(cluster);
    await project.apply();
    await cluster.client.apply(inNamespace(project.name, manifest('argoproj.io/v1alpha1', 'Application', 'shop')));
    const tracked = annotated(configMap('settings'), {
      'argocd.argoproj.io/tracking-id': `shop:/ConfigMap:${project.name}/settings`,
    });
    await cluster.client.create(inNamespace(project.name, tracked), { manager: 'argocd-controller' });
    project.declare([configMap('settings')]);
    expect((await project.plan()).steps[0]!.risks[0]!.detail).toContain('argocd app delete shop --cascade=false');
    await project.kubectl('delete', 'application/shop');
    expect((await project.plan()).steps).toMatchObject([{ heldBy: [] }]);
  });
});

test('what is recorded before an object is made already has the order of its deletion', async () => {
  const project = createProject(cluster, [configMap('first'), dependsOn(configMap('second'), 'ConfigMap/first')]);
  const state = await State.read(cluster.client, { installation: project.name, namespace: 'trimtab-system' });
  recordIntentions(state, (await project.plan()).steps);
  expect(state.inventory.get(`ConfigMap/${project.name}/second`)?.dependsOn).toEqual([
    `ConfigMap/${project.name}/first`,
  ]);
});
