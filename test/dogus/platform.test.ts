// What surrounds the dogus in an EcoSystem: seeded configuration, routing, components and the operator's leftovers.
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { issueCertificate } from '../../src/kube/self-signed.ts';
import { serveKinds } from '../support/cloudogu-kinds.ts';
import { useCluster } from '../support/cluster.ts';
import { openEcosystem, type TestEcosystem } from '../support/dogu-ecosystem.ts';
import { descriptor, needs, readConfig, registryFiles, volume } from '../support/dogus.ts';
import { claim, configMap, deployment, inNamespace, manifest, secret, service } from '../support/manifests.ts';
import { type Registry, startRegistry } from '../support/registry.ts';
import { createFolder } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';

const cluster = useCluster();
let registry: Registry;

const Volumes = [volume('data', '/data')];
const catalog: Record<string, object> = {
  ldap: { Configuration: [{ Name: 'admin_password', Encrypted: true }] },
  cas: { Configuration: [{ Name: 'ldap/host' }, { Name: 'ldap/ds_type', Optional: true }] },
  strict: { Configuration: [{ Name: 'licence' }] },
  web: {
    Tags: ['warp'],
    DisplayName: 'Web',
    Category: 'Development Apps',
    ExposedPorts: [{ Type: 'tcp', Container: 22, Host: 2222 }],
  },
  db: { Volumes, ExposedCommands: [{ Name: 'service-account-create', Command: '/create.sh' }] },
  app: {
    Volumes,
    Dependencies: needs('db'),
    ServiceAccounts: [{ Type: 'db' }],
    Configuration: [{ Name: 'title', Optional: true }],
  },
  gauges: {
    OptionalDependencies: [{ type: 'component', name: 'metrics' }],
    ServiceAccounts: [{ Type: 'metrics', Kind: 'component' }],
  },
};
const descriptorOf = (name: string) => descriptor(name, '1.0-1', catalog[name], registry.host);

beforeAll(async () => {
  // Early, since the garbage collector looks for new kinds only every 30 seconds.
  await serveKinds(cluster, 'Dogu', 'Blueprint');
  registry = await startRegistry();
  const more = 'SERVICE_ADDITIONAL_SERVICES=[{"name":"API","location":"v2","pass":"web/api/"}]';
  for (const name of Object.keys(catalog)) {
    const Env = name === 'web' ? ['SERVICE_TAGS=webapp', more] : name === 'app' ? ['SERVICE_TAGS=webapp'] : [];
    await registry.push(`official/${name}:1.0-1`, { config: { ExposedPorts: { '3000/tcp': {} }, Env } });
  }
});
afterAll(() => registry.stop());

const open = (namespace: string, defaults = {}) =>
  openEcosystem(cluster, namespace, Object.keys(catalog).map(descriptorOf), defaults);
const v1 = { version: '1.0-1' };
const globalConfig = { fqdn: 'ces.example.com' };
const causes = (plan: any) => plan.steps.map(({ id, cause }: any) => `${id} ${cause}`).sort();

describe('configuration', () => {
  let ces: TestEcosystem;
  const dogus = { ldap: v1, cas: v1 };
  const read = (kind: 'ConfigMap' | 'Secret', name: string) => readConfig(cluster.client, kind, 'seeds', name);
  const certificate = async () => atob((await ces.get('Secret', 'ecosystem-certificate')).data['tls.crt']);
  beforeAll(async () => {
    ces = await open('seeds', { globalConfig });
  });

  test('a key that a dogu cannot start without is an error', async () => {
    const cas = { ...v1, config: { 'ldap/ds_type': 'external' } };
    const { problems } = await ces.plan({ cas, strict: v1 }, { globalConfig: {} });
    expect(problems.map(({ message }) => message.replace(' cannot start without', '')).sort()).toEqual([
      'cas fqdn.',
      'cas ldap/base_dn.',
      'cas ldap/connection_dn.',
      'cas ldap/password.',
      'strict licence.',
    ]);
    for (const problem of problems)
      expect(problem).toMatchObject({ type: 'invalid', position: { line: expect.any(Number) } });
    expect((await ces.plan({ strict: { ...v1, allowMissingConfig: true } })).problems).toEqual([]);

    const external = await ces.plan(dogus, { globalConfig: { ...globalConfig, 'certificate/type': 'external' } });
    expect(external.problems).toMatchObject([{ remedy: expect.stringContaining('seeds/ecosystem-certificate') }]);
  });

  test('no password is made unasked beside a volume that may hold an older one', async () => {
    await cluster.client.apply(inNamespace('seeds', claim('ldap')));
    expect((await ces.plan(dogus)).verdicts).toMatchObject([
      { policy: 'dogu-default-password', step: 'Dogu/seeds/ldap/sensitive-config' },
    ]);
    await cluster.kubectl('delete', 'pvc', 'ldap', '-n', 'seeds');
  });

  test('the plan shows defaults, a certificate and a password, and one apply settles them', async () => {
    const plan = await ces.plan(dogus);
    const step = (id: string) => plan.steps.find((one) => one.id === `Dogu/seeds/${id}`);
    expect(step('cas/normal-config')?.diff).toContain('ldap/ds_type: embedded');
    expect(step('ldap/sensitive-config')?.summary).toContain('generate admin_password');
    expect(step('global/certificate')?.summary).toContain('ces.example.com');

    await ces.converge(dogus);
    expect((await read('Secret', 'ldap-config')).admin_password).toMatch(
      /^(?=.*[A-Z])(?=.*[a-z])(?=.*\d)(?=.*\W).{24,}$/,
    );
    expect(await read('ConfigMap', 'ldap-config')).toMatchObject({ admin_member: 'true' });
    const chain = await certificate();
    expect(new X509Certificate(chain).checkHost('ces.example.com')).toBeDefined();
    expect(await read('ConfigMap', 'global-config')).toMatchObject({
      admin_group: 'cesAdmin',
      'certificate/type': 'selfsigned',
      'certificate/server.crt': chain,
    });
  });

  test('an override gives way to the default again, and the password is nowhere else', async () => {
    const { admin_password: password } = await read('Secret', 'ldap-config');
    await ces.converge({ ...dogus, cas: { ...v1, config: { 'ldap/host': 'other' } } });
    expect(await read('ConfigMap', 'cas-config')).toMatchObject({ 'ldap/host': 'other' });
    await ces.converge(dogus);
    expect(await read('ConfigMap', 'cas-config')).toMatchObject({ 'ldap/host': 'ldap' });
    expect(await read('Secret', 'ldap-config')).toEqual({ admin_password: password });
    expect(await cluster.kubectl('get', 'configmaps,deployments', '-n', 'seeds', '-ojson')).not.toContain(password);
  });

  test('a password that is declared after the first start does not replace the one that works', async () => {
    const before = await read('Secret', 'ldap-config');
    await cluster.kubectl('create', 'secret', 'generic', 'late', '-n', 'seeds', '--from-literal=password=Too-late-1');
    const sensitiveConfig = { admin_password: { secretRef: { name: 'late', key: 'password' } } };
    const late = { ...dogus, ldap: { ...v1, sensitiveConfig } };
    expect((await ces.plan(late)).notices).toMatchObject([{ message: expect.stringContaining('keeps its value') }]);
    await ces.converge(late);
    expect(await read('Secret', 'ldap-config')).toEqual(before);
    await ces.converge(dogus);
  });

  test('the certificate is renewed in time, and gives way to a real one', async () => {
    const first = await certificate();
    const restarts = ['Deployment.apps/seeds/cas upkeep', 'Deployment.apps/seeds/ldap upkeep'];
    const copy = 'Dogu/seeds/global/global-config upkeep';
    const mark = 'trimtab.dev/self-signed';
    const { annotations } = (await ces.get('Secret', 'ecosystem-certificate')).metadata;
    const soon = annotations[mark].replace(/"notAfter":"[^"]+"/, `"notAfter":"${new Date().toISOString()}"`);
    await ces.patch('Secret', 'ecosystem-certificate', { metadata: { annotations: { [mark]: soon } } });
    expect(causes(await ces.plan(dogus))).toEqual([...restarts, 'Dogu/seeds/global/certificate upkeep', copy]);
    await ces.converge(dogus);
    expect(await certificate()).not.toBe(first);

    const real = await issueCertificate(['ces.example.com'], new Date());
    const store = (text: string) => ces.patch('Secret', 'ecosystem-certificate', { stringData: { 'tls.crt': text } });
    await store(real.certificate + real.key);
    const refused = await ces.plan(dogus);
    expect(refused.problems).toMatchObject([{ message: expect.stringContaining('holds a private key') }]);
    expect(JSON.stringify(refused)).not.toContain('PRIVATE KEY');
    await store(real.certificate);
    await ces.converge(dogus);
    expect(await certificate()).toBe(real.certificate);
    expect((await read('ConfigMap', 'global-config'))['certificate/server.crt']).toBe(real.certificate);
  });

  test('a directory that has started gets no new password, and its login is not published unasked', async () => {
    await ces.patch('Secret', 'ldap-config', { stringData: { 'config.yaml': '{}' } });
    const { steps, notices } = await ces.plan(dogus);
    expect(steps.filter(({ id }) => id.endsWith('-config'))).toEqual([]);
    expect(notices).toMatchObject([{ message: expect.stringContaining('password is "admin"') }]);

    ces.folder.write(registryFiles([descriptor('cas', '1.1-1', catalog.cas, registry.host)]));
    expect((await ces.plan({ ...dogus, cas: { version: '1.1-1' } })).verdicts).toMatchObject([
      { policy: 'dogu-default-password', step: 'Dogu/seeds/cas/routes' },
    ]);
  });
});

describe('routing', () => {
  let ces: TestEcosystem;
  const dogus = { web: v1 };
  const health = async () => (await ces.plan(dogus)).health[0];
  const address = { status: { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } };
  beforeAll(async () => {
    ces = await open('routes', { globalConfig });
  });

  test('goes through an Ingress and a Service, and says what stays unreachable', async () => {
    await ces.converge(dogus, { routing: { ingressAnnotations: { size: '1g' } } });
    expect(await ces.get('Ingress', 'web')).toMatchObject({
      metadata: { annotations: { size: '1g' } },
      spec: {
        tls: [{ secretName: 'ecosystem-certificate' }],
        rules: [
          { host: 'ces.example.com', http: { paths: [{ path: '/web', backend: { service: { name: 'web' } } }] } },
        ],
      },
    });
    expect((await ces.get('Service', 'web-exposed')).spec).toMatchObject({
      type: 'LoadBalancer',
      ports: [{ port: 2222, targetPort: 22 }],
    });
    expect((await ces.get('NetworkPolicy', 'web-ingress')).spec.ingress[1]).toMatchObject({
      ports: [{ port: 3000 }, { port: 22 }],
    });
    expect(await ces.names('ConfigMap')).not.toContain('k8s-ces-gateway-config');
    expect(await health()).toMatchObject({
      state: 'progressing',
      reason: expect.stringContaining('/v2 must be rewritten'),
    });

    await serveKinds(cluster, 'Middleware');
    await ces.patch('Ingress', 'web', { metadata: { annotations: { theirs: 'kept' } } });
    await ces.converge(dogus);
    expect((await ces.get('Ingress', 'web')).metadata.annotations).toEqual({ theirs: 'kept' });
    expect((await ces.get('Middleware', 'web-api-rewrite')).spec).toEqual({
      replacePathRegex: { regex: '^/v2(/|$)(.*)', replacement: '/web/api/$2' },
    });
    expect((await health())?.reason).toContain('Ingress web is served by no ingress controller');
    for (const name of ['web', 'web-api']) await ces.patch('Ingress', name, address, 'status');
    await ces.patch('Service', 'web-exposed', address, 'status');
    expect(await health()).toMatchObject({ state: 'healthy' });
  });

  test("repairs drift, uses Cloudogu's gateway, and leaves the repository's own Ingress alone", async () => {
    await ces.delete('Ingress', 'web');
    expect(causes(await ces.plan(dogus))).toEqual(['Dogu/routes/web/routes drift']);
    await ces.create(deployment('k8s-ces-gateway'));
    const spec = { defaultBackend: { service: { name: 'web', port: { number: 3000 } } } };
    const own = await ces.plan(dogus, { manifests: [manifest('networking.k8s.io/v1', 'Ingress', 'web', { spec })] });
    expect(own.steps.find(({ id }) => id.endsWith('/routes'))?.diff).not.toContain('Ingress/web:');

    await ces.converge(dogus);
    expect((await ces.get('Ingress', 'web')).spec.ingressClassName).toBe('k8s-ecosystem-ces-service');
    await expect.poll(health).toMatchObject({ state: 'healthy' });
  });

  test('moves to an Exposition once the cluster serves them, and ends with the dogu', async () => {
    expect((await ces.plan(dogus, { routing: { mode: 'exposition' } })).problems).toMatchObject([{ type: 'invalid' }]);
    await serveKinds(cluster, 'Exposition', 'WarpMenuEntry');
    await ces.converge(dogus);
    const { metadata, spec } = await ces.get('Exposition', 'web');
    expect(metadata.labels).not.toHaveProperty(['dogu.name']);
    expect(spec).toMatchObject({
      http: [{ path: '/web' }, { path: '/v2', rewrite: { regex: { replacement: '/web/api/$2' } } }],
      tcp: [{ service: 'web', port: 22, requestedExternalPort: 2222 }],
    });
    expect((await ces.get('Service', 'web')).spec.ports).toMatchObject([{ port: 3000 }, { port: 22 }]);
    expect((await ces.get('WarpMenuEntry', 'web')).spec).toMatchObject({ displayName: { en: 'Web' }, path: '/web' });
    expect([await ces.names('Ingress'), await ces.names('Middleware')]).toEqual([[], []]);

    expect((await health())?.reason).toContain('discoverExpositionCR');
    const report = (status: string) =>
      ces.patch(
        'Exposition',
        'web',
        { status: { conditions: [{ type: 'Valid', status, message: 'clash' }] } },
        'status',
      );
    await report('False');
    expect((await health())?.reason).toContain('clash');
    await report('True');
    expect(await health()).toMatchObject({ state: 'healthy' });

    await ces.converge({}, {}, ['dogu-removal', 'mass-deletion']);
    for (const kind of ['Exposition', 'WarpMenuEntry', 'Service']) expect(await ces.names(kind)).toEqual([]);
  });
});

test('a Component waits for those that its chart names, and a dogu for its components', async () => {
  vi.stubEnv('XDG_CACHE_HOME', createFolder().path);
  await serveKinds(cluster, 'Component');
  const ces = await open('parts');
  await ces.create(configMap('component-operator-helm-repository', { endpoint: registry.host, schema: 'oci' }));
  const charts = { base: {}, metrics: { 'k8s.cloudogu.com/ces-dependency/base': '1.x.x-0' } };
  for (const [name, annotations] of Object.entries(charts)) {
    const chart = Buffer.from(JSON.stringify({ name, annotations }));
    const config = await registry.upload(`k8s/${name}`, 'application/vnd.cncf.helm.config.v1+json', chart);
    const body = Buffer.from(JSON.stringify({ schemaVersion: 2, config, layers: [] }));
    await registry.send(`/v2/k8s/${name}/manifests/1.2.0-3`, 'PUT', body, 'application/vnd.oci.image.manifest.v1+json');
  }
  const component = (name: string, version = '1.2.0-3') =>
    manifest('k8s.cloudogu.com/v1', 'Component', name, { spec: { namespace: 'k8s', name, version } });
  const manifests = [component('metrics'), component('base')];
  const awaits = (name: string) => ({ step: `Component.k8s.cloudogu.com/parts/${name}`, gate: 'healthy' });

  const { steps, notices } = await ces.plan({ gauges: v1 }, { manifests, globalConfig });
  const needsOf = (id: string) => steps.find((step) => step.id === id)?.needs;
  expect(notices).toEqual([]);
  expect(needsOf(awaits('metrics').step)).toContainEqual(awaits('base'));
  expect(needsOf('Dogu/parts/gauges/account-metrics-1/create')).toContainEqual(awaits('metrics'));
  const unfit = await ces.plan({}, { manifests: [component('metrics'), component('base', '2.0.0')] });
  expect(unfit.notices.map(({ message }) => message).sort()).toEqual([
    expect.stringMatching(/^base is applied in no particular order.*404/),
    expect.stringContaining('metrics needs base 1.x.x-0, but would get 2.0.0.'),
  ]);

  const applying = ces.apply({}, { manifests });
  const status = { status: 'installed', health: 'available', installedVersion: '1.2.0-3' };
  for (const [name, present] of [
    ['base', ['base']],
    ['metrics', ['base', 'metrics']],
  ] as const) {
    await expect.poll(() => ces.names('Component')).toEqual(present);
    await ces.patch('Component', name, { status }, 'status');
  }
  expect((await applying).filter(({ outcome }) => outcome !== 'done')).toEqual([]);
});

test('an optional component that is absent blocks nothing, and gives its account once it is there', async () => {
  const ces = await open('optional');
  await ces.converge({ gauges: v1 });
  const labels = { 'ces.cloudogu.com/serviceaccount-provider': 'metrics' };
  await ces.create({ ...service('metrics'), metadata: { name: 'metrics', labels } });
  expect(causes(await ces.plan({ gauges: v1 }))).toContain('Dogu/optional/gauges/account-metrics-1/create repository');
});

describe("an EcoSystem of Cloudogu's operator", () => {
  let ces: TestEcosystem;
  const operator = 'k8s-dogu-operator-controller-manager';
  const dogus = { db: v1, app: v1 };
  const data = async () => {
    const kept = await cluster.kubectl('get', 'pvc,secrets,configmaps', '-n', 'theirs', '-l', 'dogu.name', '-ojson');
    return JSON.parse(kept).items.map(({ metadata, data }: any) => [metadata.name, metadata.uid, data]);
  };

  /** What the operator makes for a Dogu: all of it is owned by that resource. */
  async function operate(name: string, config: string, sensitive: string) {
    const resource: any = await ces.create(
      manifest('k8s.cloudogu.com/v2', 'Dogu', name, {
        metadata: { finalizers: ['k8s.cloudogu.com/dogu-cleanup'] },
        spec: { name: `official/${name}`, ...v1, security: { capabilities: {} } },
      }),
    );
    const owner = { apiVersion: resource.apiVersion, kind: 'Dogu', name, uid: resource.metadata.uid, controller: true };
    const labels = { app: 'ces', 'dogu.name': name };
    const initContainers = [{ name: 'dogu-volume-chown-init', image: 'theirs', args: ['theirs'] }];
    const template = {
      metadata: { labels: { ...labels, 'dogu.version': '1.0-1' } },
      spec: { initContainers, containers: [{ name, image: 'theirs' }] },
    };
    for (const object of [
      claim(name, '3Gi'),
      configMap(`${name}-config`, { 'config.yaml': config }),
      secret(`${name}-config`, { 'config.yaml': sensitive }),
      configMap(`dogu-spec-${name}`, { current: '1.0-1', '1.0-1': JSON.stringify(descriptorOf(name)) }),
      deployment(name, { spec: { selector: { matchLabels: { 'dogu.name': name } }, template } }),
      service(name),
      manifest('v1', 'ServiceAccount', `${name}-shipped`),
      ...(name === 'app' ? [manifest('k8s.cloudogu.com/v1', 'Exposition', name, { spec: {} })] : []),
    ]) {
      await ces.create({ ...object, metadata: { ...object.metadata, labels, ownerReferences: [owner] } });
    }
  }

  beforeAll(async () => {
    await serveKinds(cluster, 'Exposition');
    ces = await open('theirs');
    await ces.create(deployment(operator));
    await ces.create(
      configMap('global-config', { 'config.yaml': 'fqdn: ces.test\ncertificate: {server.key: hunter2}' }),
    );
    await operate('db', '{}', '{}');
    await operate('app', 'title: "on"\nstray: hunter2', 'sa-db: {password: hunter2}');
  });

  test('is imported without a secret, into a set that plans', async () => {
    const file = `${ces.path}/ces.yaml`;
    const imported = await trimtab(['dogu', 'import', '-n', 'theirs', '-o', file], { cluster });
    expect(imported).toMatchObject({ exitCode: 0, stderr: expect.stringContaining('stray') });
    const text = readFileSync(file, 'utf8');
    expect(text + imported.stderr).not.toContain('hunter2');
    const { spec } = parse(text, { version: '1.1' });
    const resources = { minDataVolumeSize: '3Gi' };
    expect(spec).toMatchObject({ driver: 'operator', globalConfig: { fqdn: 'ces.test' } });
    expect(spec.dogus).toEqual({ app: { ...v1, resources, config: { title: 'on' } }, db: { ...v1, resources } });
    expect((await trimtab(['dogu', 'import', '-n', 'theirs', '-o', file], { cluster })).exitCode).toBe(1);
    expect((await ces.plan(spec.dogus, { ...spec, registry: { path: 'dogus' } })).problems).toEqual([]);
  });

  test('is not handed over while anything would undo that', async () => {
    const spec = { blueprint: { dogus: [{ name: 'official/db', ...v1 }] } };
    await ces.create(manifest('k8s.cloudogu.com/v3', 'Blueprint', 'all', { spec }));
    const { problems, steps } = await ces.plan({ db: v1 });
    const said = problems.map(({ message, remedy }) => `${message} ${remedy}`).join('\n');
    expect(steps).toEqual([]);
    expect(said).toMatch(/operator runs in theirs.*--replicas=0.*Never delete a Dogu/);
    expect(said).toContain('Dogu theirs/app is not in the set');
    expect(said).toContain('Blueprint all manages db');
  });

  test('is handed over with every claim, key and account, also from the operator driver', async () => {
    for (const name of ['db', 'app']) {
      await ces.patch('Dogu', name, { status: { installedVersion: '1.0-1', health: 'available' } }, 'status');
    }
    await ces.patch('Blueprint', 'all', { spec: { stopped: true } });
    await ces.converge(dogus, { driver: 'operator' });
    await ces.patch('Deployment', operator, { spec: { replicas: 0 } });
    await expect.poll(async () => (await ces.get('Deployment', operator)).status.replicas).toBeUndefined();
    // Somebody has tried the obvious, and the finalizer has saved the data so far.
    await ces.delete('Dogu', 'db');
    const before = await data();

    const plan = await ces.plan(dogus);
    expect(plan.steps.find(({ id }) => id === 'Dogu/theirs/app/handover')).toMatchObject({
      heldBy: ['dogu-handover'],
      summary: expect.stringContaining('the volume app, the configuration app-config, its account in db'),
    });
    expect(plan.steps.filter(({ action }) => action === 'delete')).toEqual([]);
    expect((await ces.apply(dogus)).filter(({ outcome }) => outcome === 'done')).toEqual([]);

    const { exitCode, stdout, stderr } = await trimtab(['apply', ces.path, '--yes', '--allow=dogu-handover'], {
      cluster,
    });
    expect(exitCode, stdout + stderr).toBe(0);
    expect(await ces.names('Dogu')).toEqual([]);
    expect(await data()).toEqual(before);
    expect((await ces.get('ServiceAccount', 'app-shipped')).metadata.ownerReferences).toBeUndefined();
    expect(JSON.stringify((await ces.get('Deployment', 'app')).spec)).not.toMatch(/"(image|args)":\[?"theirs"/);
    expect((await ces.get('Exposition', 'app')).metadata.labels).not.toHaveProperty(['dogu.name']);
    expect(await ces.plan(dogus)).toMatchObject({ steps: [], problems: [] });
  });
});
