// Cloudogu's real descriptors and CRDs. No operator runs: the test writes the status that it would.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { claimOf } from '../../src/modules/dogus/builtin/claim.ts';
import { deploymentOf } from '../../src/modules/dogus/builtin/deployment.ts';
import { registryEntryOf } from '../../src/modules/dogus/builtin/local-registry.ts';
import { networkPoliciesOf } from '../../src/modules/dogus/builtin/network-policies.ts';
import { networkOf } from '../../src/modules/dogus/builtin/service.ts';
import { parseDescriptor } from '../../src/modules/dogus/descriptor.ts';
import { useCluster } from '../support/cluster.ts';
import { openEcosystem, type TestEcosystem } from '../support/dogu-ecosystem.ts';
import { descriptor, needs, readConfig } from '../support/dogus.ts';
import { manifest, secret } from '../support/manifests.ts';
import { startRegistry } from '../support/registry.ts';
import { spawnTrimtab } from '../support/trimtab.ts';

const data = process.env.TRIMTAB_UPSTREAM_DATA;
if (!data) throw new Error('Set TRIMTAB_UPSTREAM_DATA to the folder with dogu-registry and dogu-crds.');
const files = globSync('*/*/*.json', { cwd: join(data, 'dogu-registry') }).sort();
const textOf = (file: string) => readFileSync(join(data, 'dogu-registry', file), 'utf8');
const real = files.map((file) => JSON.parse(textOf(file)));

const cluster = useCluster();
beforeAll(async () => {
  await cluster.kubectl('apply', '--server-side', '-f', join(data, 'dogu-crds'));
  await cluster.kubectl('wait', '--for=condition=Established', 'crd', '--all');
  await cluster.client.rediscover();
});

const versions = (entries: Record<string, string>) =>
  Object.fromEntries(Object.entries(entries).map(([name, version]) => [name, { version }]));
const base = versions({
  postfix: '3.11.5-1',
  ldap: '2.6.8-4',
  cas: '7.2.7-20',
  postgresql: '12.19-1',
  redmine: '6.1.3-2',
});

const globalConfig = { fqdn: 'ces.example.com' };

test('there are descriptors to test', () => {
  expect(files.length).toBeGreaterThanOrEqual(31);
});

test.each(files)('the objects of %s pass strict validation', async (file) => {
  const descriptor = parseDescriptor(textOf(file), file);
  expect(`${descriptor.fullName}/${descriptor.version}.json`).toBe(file);
  const set: any = { spec: {}, pullSecret: 'ces-container-registries', initImage: 'busybox:1.36' };
  const runtime = {
    global: new Map([['containers/additional_hosts/mail', '10.0.0.1']]),
    config: new Map(),
    triggers: {},
  };
  const additionalMounts = [{ sourceType: 'Secret', name: 'files', volume: 'localConfig' }];
  const endpoints = {
    ports: [{ name: '80', port: 80, protocol: 'TCP' }],
    routes: [{ name: 'a', port: 80, location: '/', pass: '/' }],
  };
  for (const spec of [{}, { supportMode: true, exportMode: true, additionalMounts }]) {
    const dogu: any = { namespace: 'default', name: descriptor.name, descriptor, spec };
    const objects = [
      deploymentOf(set, dogu, runtime),
      claimOf(dogu, undefined),
      registryEntryOf(dogu, descriptor),
      ...networkPoliciesOf(set, dogu),
      ...Object.values(networkOf(dogu, endpoints, { exposedPorts: descriptor.ports, networkPolicies: true })),
    ];
    const warnings: string[] = [];
    await Promise.all(
      objects.map((object: any) =>
        cluster.client.dryRun('create', object, { onWarning: (text) => warnings.push(text) }),
      ),
    );
    expect(warnings).toEqual([]);
  }
});

test('a whole real ecosystem plans, and real conflicts get a version that fits', async () => {
  const ces = await openEcosystem(cluster, 'whole', real, { globalConfig });
  const more = {
    jenkins: '2.555.1-3',
    scm: '3.11.9-1',
    smeagol: '1.7.8-6',
    sonar: '25.12.0-10',
    usermgt: '1.22.0-1',
    nexus: '3.75.0-1',
  };
  const plan = await ces.plan({ ...base, ...versions(more) });
  expect(plan.problems).toEqual([]);
  expect(
    plan.steps.filter(({ id }) => id.startsWith('Dogu/whole/redmine/account')).map(({ summary }) => summary),
  ).toEqual(['create its account in postgresql', 'create its account in cas']);

  const { problems } = await ces.plan({
    ...base,
    ...versions({ cas: '7.0.5.1-4', nexus: '3.86.2-6', jenkins: '2.555.1-3' }),
  });
  const said = problems.map(({ message, remedy }) => `${message} ${remedy}`);
  expect(said).toContain('redmine 6.1.3-2 needs cas >=7.0.5.1-6, but would get 7.0.5.1-4. cas 7.2.7-20 would fit.');
  expect((await ces.plan({ ...base, ...versions({ nexus: '3.86.2-6' }) })).problems).toMatchObject([
    {
      message: 'nexus 3.86.2-6 needs postgresql >=14.18-2, but would get 12.19-1.',
      remedy: 'nexus 3.75.0-1 would fit.',
    },
  ]);
});

test("the manual's example gives the real dogus each key and mount that their startup scripts read", async () => {
  const manual = readFileSync(new URL('../../docs/dogu-set.md', import.meta.url), 'utf8');
  const { dogus, globalConfig } = parse(manual.match(/```yaml\n(.*?)```/s)![1]!).spec;
  const ces = await openEcosystem(cluster, 'manual', real, { globalConfig });
  const { problems, notices, steps } = await ces.plan(dogus);
  expect([...problems, ...notices]).toEqual([]);
  const diffOf = (id: string) => steps.find((step) => step.id === id)?.diff;

  const withoutDirectory = await ces.plan({ ...dogus, ldap: undefined });
  expect(withoutDirectory.problems).toMatchObject([{ message: 'cas cannot start without an account in ldap.' }]);

  const casKeys = 'ds_type host port search_filter attribute_id attribute_mail attribute_group'.split(' ');
  const keys = {
    'global/global-config': ['fqdn', 'domain', 'admin_group', 'certificate/server.crt'],
    'postfix/normal-config': ['relayhost'],
    'ldap/normal-config': ['admin_member'],
    'ldap/sensitive-config': ['admin_password'],
    'cas/normal-config': casKeys.map((key) => `ldap/${key}`),
  };
  for (const [id, names] of Object.entries(keys)) {
    for (const key of names) expect(diffOf(`Dogu/manual/${id}`)).toContain(`${key}:`);
  }
  const written = ['/var/ces/config'];
  const mounts = {
    postfix: [],
    ldap: [...written, '/var/lib/openldap', '/etc/openldap/slapd.d'],
    cas: [...written, '/etc/cas/services/production', '/etc/ces/dogu_json/ldap'],
    postgresql: [...written, '/var/lib/postgresql'],
    redmine: [...written, '/usr/share/webapps/redmine/files', '/etc/ces/dogu_json/postgresql'],
  };
  for (const [name, paths] of Object.entries(mounts)) {
    for (const path of [...paths, '/var/ces/state', '/etc/ces/health', `/etc/ces/dogu_json/${name}`])
      expect(diffOf(`Deployment.apps/manual/${name}`)).toContain(`mountPath: ${path}\n`);
  }
  for (const [consumer, producer] of [
    ['cas', 'ldap'],
    ['redmine', 'postgresql'],
    ['redmine', 'cas'],
  ]) {
    expect(diffOf(`NetworkPolicy.networking.k8s.io/manual/${consumer}-dependency-dogu-${producer}`)).toBeDefined();
    expect(steps.map(({ id }) => id)).toContain(`Dogu/manual/${consumer}/account-${producer}-1/create`);
  }
});

test("the builtin driver copies an AuthRegistration's credentials, and follows their renewal", async () => {
  const registry = await startRegistry();
  await registry.push('official/web:1.0-1', {});
  const fields = {
    Dependencies: needs('cas'),
    ServiceAccounts: [{ Type: 'cas', Params: ['oidc', 'https://ces.test/logout'] }],
  };
  const ces = await openEcosystem(cluster, 'sso', [descriptor('web', '1.0-1', fields, registry.host)], {
    authRegistration: true,
  });
  const dogus = versions({ web: '1.0-1' });

  const installing = ces.converge(dogus);
  await expect
    .poll(() => ces.get('AuthRegistration', 'web-authregistration'))
    .toMatchObject({ spec: { protocol: 'OIDC', consumer: 'web', logoutURL: 'https://ces.test/logout' } });
  expect(await ces.names('Deployment')).toEqual([]);
  await ces.create(secret('issued', { client_secret: 'first' }));
  const status = { resolvedSecretRef: 'issued', conditions: [condition('Completed')] };
  await ces.patch('AuthRegistration', 'web-authregistration', { status }, 'status');
  await installing;

  await ces.patch('Secret', 'issued', { stringData: { client_secret: 'second' } });
  expect((await ces.plan(dogus)).steps.map(({ id, cause }) => `${id} ${cause}`)).toEqual([
    'Dogu/sso/web/credentials upkeep',
    'Deployment.apps/sso/web upkeep',
  ]);
  await ces.converge(dogus);
  expect(await readConfig(cluster.client, 'Secret', 'sso', 'web-config')).toEqual({ 'sa-cas/client_secret': 'second' });
  await registry.stop();
});

function condition(type: string, observedGeneration?: number) {
  return {
    type,
    status: 'True',
    reason: 'Done',
    message: '',
    lastTransitionTime: '2026-01-01T00:00:00Z',
    observedGeneration,
  };
}

describe('the operator driver', () => {
  let ces: TestEcosystem;
  const dogus: Record<string, object> = { ...base, redmine: { ...base.redmine, config: { 'logging/root': 'DEBUG' } } };
  beforeAll(async () => {
    ces = await openEcosystem(cluster, 'operated', real, { driver: 'operator', globalConfig });
  });

  async function settle(name: string) {
    const { spec, metadata } = await ces.get('Dogu', name);
    const conditions = [condition('ready', metadata.generation), condition('healthy')];
    const status = {
      installedVersion: spec.version,
      stopped: spec.stopped ?? false,
      conditions,
      status: 'installed',
      requeueTime: 0,
      requeuePhase: '',
    };
    await ces.patch('Dogu', name, { status }, 'status');
  }
  /** Reports every Dogu as done, again and again, until `work` has ended. */
  async function operating<T>(work: Promise<T>) {
    let ended = false;
    const result = work.finally(() => {
      ended = true;
    });
    result.catch(() => {});
    const pass = async () => (await Promise.allSettled((await ces.names('Dogu')).map(settle))) && ended;
    await expect.poll(pass, { timeout: 100_000 }).toBe(true);
    return result;
  }

  test('writes each Dogu once those that it needs are healthy', async () => {
    const installing = ces.converge(dogus);
    await expect.poll(() => ces.names('Dogu')).toEqual(['postfix', 'postgresql']);
    for (const [healthy, next] of [
      ['postfix', 'ldap'],
      ['ldap', 'cas'],
      ['cas', undefined],
      ['postgresql', 'redmine'],
    ]) {
      expect(await ces.names('Dogu')).not.toContain(next ?? 'redmine');
      await settle(healthy!);
      if (next) await expect.poll(() => ces.names('Dogu')).toContain(next);
    }
    await operating(installing);
    expect((await ces.get('Dogu', 'redmine')).spec).toEqual({ name: 'official/redmine', version: '6.1.3-2' });
    expect(await readConfig(cluster.client, 'ConfigMap', 'operated', 'redmine-config')).toEqual({
      'logging/root': 'DEBUG',
    });
  });

  test('every option fits the CRD', async () => {
    const security = {
      capabilities: { add: ['NET_RAW'] },
      runAsNonRoot: true,
      readOnlyRootFileSystem: true,
      seccompProfile: { type: 'RuntimeDefault' },
      appArmorProfile: { type: 'Unconfined' },
      seLinuxOptions: { level: 's0' },
    };
    const additionalMounts = [{ sourceType: 'ConfigMap', name: 'redmine-config', volume: 'plugins', subfolder: 'a' }];
    const flags = {
      stopped: true,
      supportMode: true,
      exportMode: true,
      allowDowngrade: true,
      allowNamespaceSwitch: true,
    };
    const redmine = { ...dogus.redmine, ...flags, security, additionalMounts, resources: { minDataVolumeSize: '5Gi' } };
    const { problems, steps } = await ces.plan({ ...dogus, redmine });
    expect(problems).toEqual([]);
    expect(steps).toMatchObject([{ diff: expect.stringContaining('forceUpgrade: true') }]);
  });

  test('holds a major upgrade, and says where its notification is', async () => {
    dogus.postgresql = { version: '14.17-5' };
    // Nothing can run in this cluster's pods.
    expect(await ces.apply(dogus, {}, ['irreversible'])).toMatchObject([
      { outcome: 'failed', message: expect.stringContaining('run "/upgrade-notification.sh 12.19-1 14.17-5" in') },
      { outcome: 'skipped' },
      { outcome: 'skipped' },
    ]);
    dogus.postgresql = { version: '14.17-5', skipScripts: { 'upgrade-notification': '14.17-5' } };
    expect((await ces.plan(dogus)).steps).toMatchObject([
      { group: 'upgrade postgresql 12.19-1 to 14.17-5', heldBy: ['irreversible'] },
    ]);
    await operating(ces.converge(dogus, {}, ['irreversible']));
    expect((await ces.plan({ ...dogus, postgresql: base.postgresql })).problems).toMatchObject([
      { message: expect.stringContaining('downgraded') },
    ]);
  });

  test('restarts through a DoguRestart, and does not fight it', async () => {
    ces.declare(dogus);
    const restarting = spawnTrimtab(['dogu', 'restart', 'redmine', ces.path, '--yes'], { cluster });
    await expect.poll(() => ces.names('DoguRestart')).toHaveLength(1);
    await ces.patch('Dogu', 'redmine', { spec: { stopped: true } });
    expect((await ces.plan(dogus)).steps).toEqual([]);
    expect((await ces.plan({ ...dogus, redmine: { ...dogus.redmine, stopped: false } })).steps).toEqual([]);

    await ces.patch('Dogu', 'redmine', { spec: { stopped: null } });
    await ces.patch('DoguRestart', (await ces.names('DoguRestart'))[0]!, { status: { phase: 'completed' } }, 'status');
    expect((await restarting.exited).exitCode).toBe(0);
  });

  test('refuses what a Blueprint manages, and the builtin driver holds the handover', async () => {
    const spec = { displayName: 'b', blueprint: { dogus: [{ name: 'official/ldap', version: '2.6.8-4' }] } };
    await ces.create(manifest('k8s.cloudogu.com/v3', 'Blueprint', 'theirs', { spec }));
    expect((await ces.plan(dogus)).problems).toMatchObject([
      { type: 'invalid', message: expect.stringContaining('Blueprint theirs manages ldap') },
    ]);
    await cluster.kubectl('delete', 'blueprint', 'theirs', '-n', 'operated');
    const { problems, verdicts } = await ces.plan(dogus, { driver: 'builtin' });
    expect([problems, verdicts.map(({ policy }) => policy)]).toEqual([[], Array(5).fill('dogu-handover')]);
  });

  test('stops a removed dogu, and deletes its Dogu only in a purge', async () => {
    const { redmine: _, ...rest } = dogus;
    const { uid } = (await ces.get('Dogu', 'redmine')).metadata;
    expect(await ces.apply(rest)).toMatchObject([{ outcome: 'held' }]);
    await operating(ces.converge(rest, {}, ['dogu-removal']));
    expect((await ces.get('Dogu', 'redmine')).spec.stopped).toBe(true);

    await operating(ces.converge(dogus));
    const back = await ces.get('Dogu', 'redmine');
    expect([back.metadata.uid, back.spec.stopped]).toEqual([uid, undefined]);

    expect(await ces.apply(rest, { purge: ['redmine'] }, ['dogu-removal'])).toMatchObject([{ outcome: 'held' }]);
    await ces.converge(rest, { purge: ['redmine'] }, ['data-loss']);
    expect(await ces.names('Dogu')).not.toContain('redmine');
  });
});
