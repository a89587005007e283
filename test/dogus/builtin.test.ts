// The builtin driver on a real control plane whose pods only report that they run. Scripts are in test/cluster.

import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { type PlanOptions, planPath } from '../../src/cli/planning.ts';
import { stateAnnotation } from '../../src/sandbox/pod-status.ts';
import { useCluster } from '../support/cluster.ts';
import { openEcosystem } from '../support/dogu-ecosystem.ts';
import { serveDescriptors } from '../support/dogu-registry.ts';
import { commands, descriptor, needs, readConfig, volume } from '../support/dogus.ts';
import { configMap, manifest, secret } from '../support/manifests.ts';
import { type Registry, startRegistry } from '../support/registry.ts';
import { createFolder } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';

const cluster = useCluster();
let registry: Registry;

const setting = (Name: string, more = {}) => ({ Name, Optional: true, ...more });
const volumes = [volume('data', '/data'), volume('localConfig', '/var/ces/config')];
const catalog: [string, string, object][] = [
  ['db', '1.0-1', { Volumes: volumes }],
  ['db', '1.1-1', { Volumes: volumes }],
  ['db', '2.0-1', { Volumes: volumes }],
  [
    'app',
    '1.0-1',
    {
      Dependencies: needs('db', 'nginx'),
      Volumes: volumes,
      ExposedPorts: [{ Type: 'tcp', Container: 22, Host: 2222 }],
      Configuration: [setting('logging/root'), setting('title'), setting('mail/password', { Encrypted: true })],
    },
  ],
  ['tool', '1.0-1', {}],
  ['tool', '2.0-1', { ExposedCommands: commands('upgrade-notification') }],
  ['modern', '1.0-1', { Dependencies: needs('db >=1.1') }],
];

beforeAll(async () => {
  registry = await startRegistry();
  for (const [name, version] of catalog) {
    const web = { ExposedPorts: { '3000/tcp': {} }, Env: ['SERVICE_TAGS=webapp'] };
    await registry.push(`official/${name}:${version}`, {
      files: { 'start.sh': '' },
      config: name === 'app' ? web : {},
    });
  }
});
afterAll(() => registry.stop());

const open = (namespace: string) =>
  openEcosystem(cluster, namespace, [
    ...catalog.map(([name, version, more]) => descriptor(name, version, more, registry.host)),
    descriptor('db', '1.2-1', { Volumes: volumes }, registry.host),
  ]);

const v1 = { version: '1.0-1' };

describe('one ecosystem over its life', () => {
  let ces: Awaited<ReturnType<typeof open>>;
  const dogus = { db: v1, app: v1, tool: v1 };
  const restarted = (plan: any) =>
    plan.steps
      .filter((step: any) => step.target.kind === 'Deployment')
      .map((step: any) => step.target.name)
      .sort();
  beforeAll(async () => {
    ces = await open('life');
    // A gateway before 3.3 takes its ports from a ConfigMap.
    await ces.create(configMap('initial-exposed-ports-config', { values: '' }));
  });

  test('installs dependencies first, and the independent at once', async () => {
    const plan = await ces.plan(dogus);
    expect(new Set(plan.steps.map((step) => step.group))).toEqual(
      new Set(['configure the ecosystem in life', 'install db 1.0-1', 'install app 1.0-1', 'install tool 1.0-1']),
    );
    const waitsFor = (name: string) =>
      plan.steps
        .find(({ id }) => id === `Deployment.apps/life/${name}`)!
        .needs.filter(({ gate }) => gate === 'healthy');
    expect(waitsFor('app')).toEqual([{ step: 'Deployment.apps/life/db', gate: 'healthy' }]);
    expect(waitsFor('tool')).toEqual([]);

    await ces.converge(dogus);
    expect((await ces.get('Service', 'app')).metadata.annotations).toEqual({
      'k8s-dogu-operator.cloudogu.com/ces-services': '[{"name":"app","port":3000,"location":"/app","pass":"/app"}]',
      'k8s-dogu-operator.cloudogu.com/ces-exposed-ports': '[{"protocol":"tcp","port":22,"targetPort":2222}]',
    });
    expect((await ces.get('ConfigMap', 'k8s-dogu-operator-dogu-health')).data).toEqual({
      app: 'ready',
      db: 'ready',
      tool: 'ready',
    });
    expect((await ces.get('ConfigMap', 'k8s-ces-gateway-config')).data.values).toContain('tcp-2222:');
    expect((await ces.get('ConfigMap', 'dogu-spec-db')).data.current).toBe('1.0-1');
    expect(await ces.names('NetworkPolicy')).toEqual([
      'app-deny-all',
      'app-dependency-dogu-db',
      'app-ingress',
      'db-deny-all',
      'tool-deny-all',
    ]);
    expect((await ces.plan(dogus)).health.map(({ name, state }) => `${name} ${state}`)).toEqual([
      // No ingress controller runs here.
      'app progressing',
      'db healthy',
      'tool healthy',
    ]);
  });

  test("merges configuration with others' keys, and restarts only the dogu that reads it", async () => {
    await ces.patch('ConfigMap', 'app-config', { data: { 'config.yaml': 'logging:\n  format: json # theirs\n' } });
    expect((await ces.plan(dogus)).steps.map(({ id, cause }) => `${id} ${cause}`)).toEqual([
      'Deployment.apps/life/app upkeep',
    ]);

    const configured = { ...dogus, app: { ...v1, config: { 'logging/root': 'on', title: '007' } } };
    expect(restarted(await ces.plan(configured))).toEqual(['app']);
    await ces.converge(configured);
    expect((await ces.get('ConfigMap', 'app-config')).data['config.yaml']).toBe(
      'logging:\n  format: json # theirs\n  root: "on"\ntitle: "007"\n',
    );

    await ces.patch('ConfigMap', 'app-config', {
      data: { 'config.yaml': 'logging:\n  format: json\n  root: off\ntitle: "007"' },
    });
    expect((await ces.plan(configured)).steps.map(({ id, cause }) => `${id} ${cause}`)).toEqual([
      'Dogu/life/app/normal-config drift',
    ]);

    await ces.converge(dogus);
    expect(await readConfig(cluster.client, 'ConfigMap', 'life', 'app-config')).toEqual({ 'logging/format': 'json' });
    expect(restarted(await ces.plan(dogus, { globalConfig: { fqdn: 'ces.example.com' } }))).toEqual([
      'app',
      'db',
      'tool',
    ]);
  });

  test('takes sensitive values from a Secret, and shows none', async () => {
    const app = { ...v1, sensitiveConfig: { 'mail/password': { secretRef: { name: 'mail', key: 'password' } } } };
    const missing = await ces.plan({ ...dogus, app, tool: { ...v1, stopped: true } });
    expect(missing.problems).toMatchObject([{ type: 'unknown', message: expect.stringContaining('Secret life/mail') }]);
    expect(new Set(missing.steps.map(({ group }) => group))).toEqual(new Set(['stop tool']));

    ces.declare({ ...dogus, app }, { manifests: [secret('mail', { password: 'hunter2' })] });
    const shown = await trimtab(['plan', ces.path, '--format', 'json'], { cluster });
    const applied = await trimtab(['apply', ces.path, '--yes'], { cluster });
    expect(applied.exitCode).toBe(0);
    expect(applied.stdout).toContain('mail/password');
    expect(shown.stdout + applied.stdout + applied.stderr).not.toMatch(/hunter2|aHVudGVyMg/);
    expect(await readConfig(cluster.client, 'Secret', 'life', 'app-config')).toEqual({ 'mail/password': 'hunter2' });
    await ces.converge(dogus, {}, ['mass-deletion']);
    expect(await readConfig(cluster.client, 'Secret', 'life', 'app-config')).toEqual({});
  });

  test('restores a Service that somebody changed', async () => {
    await ces.patch('Service', 'app', { spec: { ports: [{ name: 'other', port: 81 }], selector: { extra: 'label' } } });
    expect((await ces.plan(dogus)).steps).toMatchObject([{ id: 'Dogu/life/app/service', cause: 'drift' }]);
    await ces.converge(dogus);
    expect((await ces.get('Service', 'app')).spec).toMatchObject({
      ports: [{ port: 3000 }],
      selector: { 'dogu.name': 'app' },
    });
  });

  test('restarts on command, and applies nothing else', async () => {
    ces.declare({ ...dogus, tool: { ...v1, stopped: true } });
    const result = await trimtab(['dogu', 'restart', 'app', ces.path, '--yes'], { cluster });
    expect(result.exitCode, result.stderr).toBe(0);
    expect((await ces.get('Deployment', 'app')).spec.template.metadata.annotations).toHaveProperty([
      'k8s.cloudogu.com/restartedAt',
    ]);
    expect((await ces.plan(dogus)).steps).toEqual([]);

    const misspelt = await trimtab(['dogu', 'restart', 'ap', ces.path, '--yes'], { cluster });
    expect(misspelt).toMatchObject({ exitCode: 1, stdout: expect.stringContaining('Did you mean "app"?') });
  });

  test('leaves the old version running when the new image does not exist', async () => {
    const results = await ces.apply({ ...dogus, db: { version: '1.2-1' } });
    expect(results.filter(({ outcome }) => outcome !== 'skipped')).toMatchObject([
      { outcome: 'failed', message: expect.stringContaining('404') },
    ]);
    expect((await ces.plan(dogus)).steps).toEqual([]);
  });

  test('holds all of a change with a major upgrade', async () => {
    const upgraded = { ...dogus, db: { version: '2.0-1' } };
    const plan = await ces.plan(upgraded);
    expect(new Set(plan.steps.map(({ group }) => group))).toEqual(
      new Set(['upgrade db 1.0-1 to 2.0-1', 'restart app']),
    );
    expect(plan.verdicts).toMatchObject([{ policy: 'irreversible', step: 'Dogu/life/db/upgrade' }]);
    const results = await ces.apply(upgraded);
    expect(new Set(results.map(({ outcome }) => outcome))).toEqual(new Set(['held']));

    await ces.converge(upgraded, {}, ['irreversible']);
    const [container] = (await ces.get('Deployment', 'db')).spec.template.spec.containers;
    expect(container).toMatchObject({
      image: `${registry.host}/official/db:2.0-1`,
      startupProbe: { failureThreshold: 180 },
    });
    dogus.db = upgraded.db;
  });

  test('refuses a downgrade, a namespace switch and a smaller volume until told', async () => {
    const { problems } = await ces.plan({
      ...dogus,
      db: { version: '1.1-1', resources: { minDataVolumeSize: '1Gi' } },
    });
    expect(problems.map(({ message }) => message).sort()).toEqual([
      'The volume of db has 2Gi, and cannot shrink to 1Gi.',
      'db would be downgraded from 2.0-1 to 1.1-1.',
    ]);
    const downgrade = await ces.plan({ ...dogus, db: { version: '1.1-1', allowDowngrade: true } });
    expect(downgrade.verdicts).toMatchObject([{ policy: 'irreversible' }]);

    ces.folder.write({
      'dogus/premium/tool/1.0-1.json': JSON.stringify(
        descriptor('tool', '1.0-1', { Name: 'premium/tool' }, registry.host),
      ),
    });
    const tool = { ...v1, name: 'premium/tool' };
    expect((await ces.plan({ ...dogus, tool })).problems).toMatchObject([
      { message: 'tool would switch from official/tool to premium/tool.' },
    ]);
    expect((await ces.plan({ ...dogus, tool: { ...tool, allowNamespaceSwitch: true } })).problems).toEqual([]);
  });

  test('holds a removal, keeps the data, and finds it again', async () => {
    const { app: _, ...rest } = dogus;
    const { uid } = (await ces.get('PersistentVolumeClaim', 'app')).metadata;
    expect(new Set((await ces.apply(rest)).map(({ outcome }) => outcome))).toEqual(new Set(['held']));

    await ces.converge(rest, {}, ['dogu-removal']);
    expect(await ces.names('Deployment')).toEqual(['db', 'tool']);
    expect(await ces.names('Service')).toEqual([]);
    expect(await ces.names('NetworkPolicy')).toEqual(['db-deny-all', 'tool-deny-all']);
    expect((await ces.get('ConfigMap', 'dogu-spec-app')).data).not.toHaveProperty('current');
    expect((await ces.get('ConfigMap', 'k8s-ces-gateway-config')).data.values).not.toContain('2222');

    expect((await ces.plan(dogus)).steps[0]?.group).toBe('bring back app 1.0-1');
    await ces.converge(dogus);
    expect((await ces.get('PersistentVolumeClaim', 'app')).metadata.uid).toBe(uid);
    expect(await readConfig(cluster.client, 'ConfigMap', 'life', 'app-config')).toEqual({ 'logging/format': 'json' });
  });

  test('keeps all data when the whole DoguSet goes, and purges only what is named', async () => {
    await ces.converge(undefined, {}, ['dogu-removal', 'mass-deletion']);
    expect(await ces.names('Deployment')).toEqual([]);
    expect(await ces.names('PersistentVolumeClaim')).toEqual(['app', 'db']);

    const plan = await ces.plan({}, { purge: ['app'] });
    expect(plan.steps.find(({ id }) => id === 'Dogu/life/app/purge')).toMatchObject({
      heldBy: ['data-loss'],
      risks: [{ detail: 'Purging app destroys: the volume app (2Gi); the ConfigMap and the Secret app-config.' }],
    });
    await ces.converge({}, { purge: ['app'] }, ['data-loss']);
    expect(await ces.names('PersistentVolumeClaim')).toEqual(['db']);
    expect((await ces.names('ConfigMap')).filter((name) => name.includes('app'))).toEqual([]);
  });
});

test('stops, postpones an upgrade, pauses, and enters support and export mode', async () => {
  const ces = await open('modes');
  const pod = async () => (await ces.get('Deployment', 'db')).spec.template.spec;
  await ces.converge({ db: v1 });

  const stopped = { db: { version: '1.1-1', stopped: true } };
  await ces.converge(stopped);
  expect((await ces.get('Deployment', 'db')).spec.replicas).toBe(0);
  expect((await pod()).containers[0].image).toMatch(/:1\.0-1$/);
  expect((await ces.get('ConfigMap', 'k8s-dogu-operator-dogu-health')).data).toEqual({ db: '' });
  const blocked = await ces.plan({ ...stopped, app: v1 });
  expect(blocked.steps).toEqual([]);
  expect(blocked.notices.map(({ message }) => message)).toContain('app is left as it is, until db is in service.');

  await ces.converge({ db: { ...v1, supportMode: true, exportMode: true } });
  const [main, exporter] = (await pod()).containers;
  expect(main.command).toEqual(['sleep', 'infinity']);
  expect(main).not.toHaveProperty('startupProbe');
  expect(exporter.name).toBe('db-exporter');

  expect((await ces.plan({ db: { version: '1.1-1', pauseReconciliation: true } })).steps).toEqual([]);
  const unplannable = {
    version: '1.1-1',
    additionalMounts: [{ sourceType: 'Secret', name: 'absent', volume: 'data' }],
  };
  expect(await ces.plan({ db: unplannable, modern: v1 })).toMatchObject({ steps: [], problems: [{ type: 'unknown' }] });
  await ces.converge({ db: { version: '1.1-1' } });
  expect((await pod()).containers).toMatchObject([{ image: expect.stringMatching(/:1\.1-1$/) }]);
});

test('adopts a claim, and stops the dogu while its volume grows', async () => {
  const ces = await open('growth');
  await cluster.client.apply(
    manifest('storage.k8s.io/v1', 'StorageClass', 'growing', {
      provisioner: 'example.test/none',
      allowVolumeExpansion: true,
    }),
  );
  const spec = {
    accessModes: ['ReadWriteMany'],
    storageClassName: 'growing',
    resources: { requests: { storage: '3Gi' } },
  };
  await ces.create(manifest('v1', 'PersistentVolumeClaim', 'db', { spec }));
  // Binding writes to the claim's spec, which would make a plan from before it stale.
  await expect.poll(async () => (await ces.get('PersistentVolumeClaim', 'db')).status.phase).toBe('Bound');
  await ces.converge({ db: v1 });
  expect((await ces.get('PersistentVolumeClaim', 'db')).spec).toMatchObject(spec);

  // The sandbox would grow the volume at once, and the dogu be back before anybody has seen it stopped.
  await ces.patch('PersistentVolumeClaim', 'db', { metadata: { annotations: { [stateAnnotation]: 'pending' } } });
  const growing = ces.converge({ db: { ...v1, resources: { minDataVolumeSize: '5Gi' } } });
  await expect
    .poll(async () => (await ces.get('PersistentVolumeClaim', 'db')).spec.resources.requests.storage)
    .toBe('5Gi');
  expect((await ces.get('Deployment', 'db')).spec.replicas).toBe(0);
  const status = { conditions: [{ type: 'FileSystemResizePending', status: 'True' }] };
  await ces.patch('PersistentVolumeClaim', 'db', { status }, 'status');
  await growing;
  expect((await ces.get('Deployment', 'db')).spec.replicas).toBe(1);
});

test('restarts for a changed mount or time zone, and takes global-config from a manifest', async () => {
  const ces = await open('mounts');
  const db = { ...v1, additionalMounts: [{ sourceType: 'ConfigMap', name: 'pages', volume: 'data' }] };
  const hosts = 'fqdn: ces.test\nk8s: {use_internal_ip: "true", internal_ip: 10.0.0.7}';
  const manifests = (text: string, more: object = { 'b.html': '' }) => [
    configMap('pages', { 'a.html': text, ...more }),
    configMap('global-config', { 'config.yaml': hosts }),
  ];
  await ces.converge({ db, tool: v1 }, { manifests: manifests('one') });
  expect((await ces.get('Deployment', 'tool')).spec.template.spec.hostAliases).toEqual([
    { ip: '10.0.0.7', hostnames: ['ces.test'] },
  ]);
  const stepsFor = async (more: object) =>
    (await ces.plan({ db, tool: v1 }, { ...more })).steps.map(({ id, cause }) => `${id} ${cause}`).sort();
  for (const changed of [manifests('two'), manifests('one', {})]) {
    expect(await stepsFor({ manifests: changed })).toEqual([
      'ConfigMap/mounts/pages repository',
      'Deployment.apps/mounts/db repository',
    ]);
  }
  expect(await stepsFor({ manifests: manifests('one'), timezone: 'Europe/Berlin' })).toEqual([
    'ConfigMap/mounts/k8s-dogu-operator-manager-config repository',
    'Deployment.apps/mounts/db repository',
    'Deployment.apps/mounts/tool repository',
  ]);
});

test('begins no major upgrade whose notification cannot be read, until told to skip that', async () => {
  const ces = await open('unread');
  await ces.converge({ tool: v1 });
  const tool = { version: '2.0-1' };
  const [held] = (await ces.plan({ tool })).verdicts;
  // Nothing can run in this cluster's pods.
  const results = await ces.apply({ tool }, {}, ['irreversible']);
  expect(results.filter(({ outcome }) => outcome === 'failed')).toMatchObject([
    { message: expect.stringContaining('run "/upgrade-notification.sh 1.0-1 2.0-1" in') },
  ]);
  expect((await ces.get('ConfigMap', 'dogu-spec-tool')).data.current).toBe('1.0-1');

  const skipping = { tool: { ...tool, skipScripts: { 'upgrade-notification': '2.0-1' } } };
  expect(await ces.apply(skipping, {}, [held!.step])).toContainEqual(
    expect.objectContaining({ step: 'Dogu/unread/tool/upgrade', outcome: 'held' }),
  );
  await ces.converge(skipping, {}, ['irreversible']);
});

test('starts over, hold included, an upgrade that was begun and taken back', async () => {
  const ces = await open('undecided');
  await ces.converge({ db: v1 });
  const major = { db: { version: '2.0-1' } };
  await ces.apply(major, {}, ['irreversible'], ({ id }) => id === 'Dogu/undecided/db/upgrade');
  expect((await ces.plan(major)).verdicts).toEqual([]);
  await ces.converge({ db: v1 });
  expect((await ces.plan(major)).verdicts).toMatchObject([{ policy: 'irreversible' }]);
});

test('respects the needs of a dogu that somebody else installed', async () => {
  const ces = await open('neighbours');
  await ces.converge({ db: v1 });
  const theirs = JSON.stringify(descriptor('theirs', '1.0-1', { Dependencies: needs('db <2', 'elsewhere') }));
  await ces.create(configMap('dogu-spec-theirs', { current: '1.0-1', '1.0-1': theirs }));
  expect((await ces.plan({ db: { version: '2.0-1' } })).problems).toMatchObject([
    { message: 'theirs 1.0-1 needs db <2, but would get 2.0-1.', remedy: 'db 1.2-1 would fit.' },
  ]);
  expect((await ces.plan({})).problems).toMatchObject([
    { message: 'theirs 1.0-1 needs db <2, which is not in the set.' },
  ]);
});

test('shows a pull request no live value of a dogu that it would adopt', async () => {
  const ces = await open('adoption');
  await ces.create(configMap('app-config', { 'config.yaml': 'title: private-title' }));
  await ces.create(
    manifest('v1', 'Service', 'app', { spec: { ports: [{ port: 80 }], selector: { a: 'private-label' } } }),
  );
  const dogus = { db: v1, app: { ...v1, config: { title: 'new' } } };
  expect(JSON.stringify(await ces.plan(dogus))).toContain('private-title');
  const { plan } = await planPath(ces.path, { kubeconfig: cluster.kubeconfig, untrusted: true } as PlanOptions);
  expect(JSON.stringify(plan)).not.toContain('private-');
});

test("gives a dogu the set's time to answer its startup probe", async () => {
  const { steps } = await (await open('probe')).plan({ tool: v1 }, { startupProbeTimeoutSeconds: 7 });
  expect(steps.find(({ target }) => target.kind === 'Deployment')?.diff).toContain('timeoutSeconds: 7');
});

test('refuses to run beside the operator', async () => {
  const ces = await open('beside');
  const template = { metadata: { labels: { a: 'b' } }, spec: { containers: [{ name: 'manager', image: 'operator' }] } };
  const spec = { selector: { matchLabels: { a: 'b' } }, template };
  await ces.create(manifest('apps/v1', 'Deployment', 'k8s-dogu-operator-controller-manager', { spec }));
  expect(await ces.plan({ db: v1 })).toMatchObject({
    steps: [],
    problems: [{ type: 'invalid', remedy: expect.stringContaining('Set "driver: operator"') }],
  });
});

describe('a remote registry', () => {
  let remote: Awaited<ReturnType<typeof serveDescriptors>>;
  let ces: Awaited<ReturnType<typeof open>>;
  const at = (path: string, more = {}) => ({
    registry: { url: remote.url + path, secretRef: { name: 'login' }, ...more },
  });
  const freshCache = () => vi.stubEnv('XDG_CACHE_HOME', createFolder().path);
  beforeAll(async () => {
    const descriptors = catalog.map(([name, version, more]) => descriptor(name, version, more, registry.host));
    remote = await serveDescriptors(descriptors, 'reader:pass:word');
    ces = await open('remote');
    await ces.create(secret('login', { username: 'reader', password: 'pass:word\n' }));
  });
  beforeEach(() => {
    freshCache();
    Object.assign(remote, { requests: [], failures: 0 });
  });
  afterAll(() => remote.stop());

  test.each([
    ['/api', {}],
    ['/api/dogus/', {}],
    ['/static', { urlSchema: 'index' }],
  ])('is read at %s, once, and suggests versions', async (path, more) => {
    remote.failures = 1;
    for (let round = 0; round < 2; round++) expect((await ces.plan({ db: v1 }, at(path, more))).problems).toEqual([]);
    expect(remote.requests).toHaveLength(2);
    expect((await ces.plan({ app: v1 }, at(path, more))).problems).toMatchObject([
      { remedy: expect.stringContaining('db 2.0-1 would fit.') },
    ]);
  });

  test('whose Secret is missing is one problem', async () => {
    const { problems } = await ces.plan({ db: v1, tool: v1 }, at('/api', { secretRef: { name: 'absent' } }));
    expect(problems).toMatchObject([{ type: 'unknown', message: expect.stringContaining('registry.secretRef') }]);
  });

  test('that is down changes nothing installed, and stops only what is new', async () => {
    await ces.converge({ db: v1 }, at('/api'));
    freshCache();
    remote.failures = 100;
    const plan = await ces.plan({ db: v1, tool: v1 }, at('/api'));
    expect(plan).toMatchObject({
      steps: [],
      problems: [{ type: 'unknown', message: expect.stringContaining('answered 500') }],
    });
  });

  test('gets credentials from a pull request only if the cluster has accepted it', async () => {
    const review = async (path: string) => {
      ces.declare({ db: v1, tool: v1 }, at(path));
      return (await planPath(ces.path, { kubeconfig: cluster.kubeconfig, untrusted: true } as PlanOptions)).plan
        .problems;
    };
    expect(await review('/elsewhere')).toMatchObject([{ type: 'unknown' }]);
    expect(remote.requests).toEqual([]);
    expect(await review('/api')).toEqual([]);
  });

  test('gives way to a descriptor in a ConfigMap of the repository', async () => {
    const draft = configMap('draft-descriptor', { 'dogu.json': JSON.stringify(descriptor('draft', '1.0-1')) });
    await ces.create(draft);
    expect((await ces.plan({ db: v1, draft: v1 }, at('/api'))).problems).toMatchObject([
      { message: 'The registry has no official/draft 1.0-1.' },
    ]);
    const { problems, steps } = await ces.plan({ db: v1, draft: v1 }, { ...at('/api'), manifests: [draft] });
    expect([problems, steps[0]?.group]).toEqual([[], 'install draft 1.0-1']);
  });
});
