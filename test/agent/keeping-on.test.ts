import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { gunzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { keepManifests, readKeptManifests } from '../../src/agent/source/kept-manifests.ts';
import type { Manifest } from '../../src/model/repository.ts';
import { listHistory } from '../../src/state/history.ts';
import { Lease } from '../../src/state/lease.ts';
import { chartYaml, helmChart } from '../charts/shop.ts';
import { nodePolicy, policyPath, startFleet } from '../node-policies/fleet.ts';
import { useCluster } from '../support/cluster.ts';
import { startFaultyProxy } from '../support/faulty-proxy.ts';
import { forThisTest } from '../support/for-this-test.ts';
import { annotated, configMap, job, policy, secret } from '../support/manifests.ts';
import { createFolder } from '../support/repository.ts';
import { scene } from './scene.ts';

// Without controllers, a Job runs until the test ends it.
const cluster = useCluster({ controllers: false });
const app = (key: string) => ({ 'app.yaml': configMap('app', { key }) });

function completeJob(namespace: string, name: string) {
  const now = new Date().toISOString();
  const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
  const status = { startTime: now, completionTime: now, succeeded: 1, conditions };
  const ref = { apiVersion: 'batch/v1', kind: 'Job', namespace, name };
  return cluster.client.patch(ref, { status }, { subresource: 'status' });
}

const chartWithHook = {
  'release.yaml': helmChart({ chart: 'chart' }),
  'chart/Chart.yaml': chartYaml(),
  'chart/templates/migrate.yaml': annotated(job('migrate'), { 'helm.sh/hook': 'pre-install' }),
  'chart/templates/settings.yaml': configMap('settings'),
};
const runsHook = {
  sync: 'syncing',
  reports: expect.arrayContaining([expect.objectContaining({ reason: 'running: pre-install hook of app' })]),
};

test('repairs and upkeep go on beside a hook, which runs once and keeps a newer commit waiting', async () => {
  const fleet = await startFleet(cluster.client);
  onTestFinished(() => fleet.stop());
  const games = nodePolicy('games', { nodeSelector: 'pool=game', securityPolicy: policyPath('edge') });
  const files = { ...app('1'), 'games.yaml': games, ...chartWithHook };
  const { repository, start, reaches, push, value, edit, installationRef } = await scene(cluster, 'beside', files);
  await start({ env: fleet.env });
  const first = repository.git('rev-parse', 'HEAD');
  await reaches(runsHook);
  const migration = { apiVersion: 'batch/v1', kind: 'Job', namespace: 'beside', name: 'migrate' };
  await expect.poll(() => cluster.client.get(migration)).toBeDefined();
  const { uid } = (await cluster.client.get(migration))!.metadata;

  await fleet.addNode('joined', { pool: 'game' });
  await expect.poll(() => fleet.carried('joined')).toBe('edge');
  const head = await push(app('2'));
  await reaches({ head });
  await edit('app', 'by hand');
  await expect.poll(() => value('app')).toBe('1');
  expect(await reaches({ ...runsHook, revision: first, errors: [] })).not.toHaveProperty('pending');
  expect(await value('settings')).toBeUndefined();

  await completeJob('beside', 'migrate');
  await reaches({ revision: head, sync: 'synced', health: 'healthy' });
  expect([await value('app'), await value('settings')]).toEqual(['2', 'value']);
  expect((await cluster.client.get(migration))!.metadata.uid).toBe(uid);
  const history = await listHistory(cluster.client, installationRef);
  expect(history.map(({ outcome, causes }) => `${outcome} ${causes}`).sort()).toEqual([
    'succeeded drift',
    'succeeded repository',
    'succeeded repository',
    'succeeded upkeep',
  ]);
});

test('a commit whose revert is fetched while it is being planned is not applied', async () => {
  const { start, reaches, push, value, installationRef } = await scene(cluster, 'overtaken', app('1'));
  let isLockAway = false;
  const decide = ({ url = '' }) => (isLockAway && url.endsWith('.lock') ? 429 : undefined);
  const proxy = await forThisTest(startFaultyProxy(cluster, decide));
  await start({ kubeconfig: proxy.kubeconfig });
  await reaches({ sync: 'synced' });

  isLockAway = true;
  proxy.requests.length = 0;
  await push(app('2'));
  await expect.poll(() => proxy.requests).toContainEqual(expect.stringMatching(/^GET .*\.lock$/));
  const head = await push(app('1'));
  await reaches({ head });
  isLockAway = false;
  await reaches({ revision: head, sync: 'synced' });
  expect(await value('app')).toBe('1');
  expect(await listHistory(cluster.client, installationRef)).toHaveLength(1);
});

test('a cloud step that has started but not yet written is dropped when its commit is reverted', async () => {
  const fleet = await forThisTest(startFleet(cluster.client));
  await fleet.addNode('queued', { pool: 'game' });
  const games = (name: string) => ({
    'games.yaml': nodePolicy('games', { nodeSelector: 'pool=game', securityPolicy: policyPath(name) }),
  });
  const { start, reaches, push } = await scene(cluster, 'queued', games('edge'));
  await start({ env: fleet.env });
  await reaches({ sync: 'synced' });
  expect(fleet.writes()).toHaveLength(1);

  const isReading = new Promise<void>((resolve) => {
    fleet.compute.onRequest = (request) => {
      fleet.requests.push(request);
      // A step reads its VM, where a plan lists them.
      fleet.compute.latency = request.call === 'instances.get' ? 5000 : 0;
      if (fleet.compute.latency) resolve();
    };
  });
  await push(games('strict'));
  await isReading;
  const head = await push(games('edge'));
  await reaches({ revision: head, sync: 'synced' });
  expect(fleet.writes()).toHaveLength(1);
});

test('SIGTERM beside a hook records the apply and frees the lock, and the next leader takes the hook up', async () => {
  const { start, reaches, value, edit, installationRef } = await scene(cluster, 'handed', {
    ...app('1'),
    ...chartWithHook,
  });
  const first = await start();
  await reaches(runsHook);
  await edit('app', 'by hand');
  await expect.poll(() => value('app')).toBe('1');
  expect((await first.stop()).exitCode).toBe(0);
  expect((await listHistory(cluster.client, installationRef)).map(({ causes }) => causes.join())).toContain(
    'repository',
  );
  expect(await new Lease(cluster.client, installationRef, 'lock').holder()).toBeUndefined();

  await completeJob('handed', 'migrate');
  await start();
  await expect.poll(() => value('settings')).toBe('value');
});

test('a new agent that cannot reach git restores manifests, prunes nothing, and has kept no secret', async () => {
  const large = (name: string) => ({ [`${name}.yaml`]: configMap(name, { key: name, bulk: 'x'.repeat(600_000) }) });
  const { repository, start, reaches, push, value, edit, run } = await scene(cluster, 'alone', {
    ...app('1'),
    ...large('large'),
    ...large('leaving'),
    'other.yaml': configMap('other'),
    'secret.yaml': secret('db', { password: 'planted' }),
    'policy.yaml': policy('no-bad', 'deny', 'step.target.name == "bad"'),
  });
  const kept = async () => {
    const options = { namespace: 'alone', labelSelector: 'trimtab.dev/state=manifests' };
    const parts = await cluster.client.list<any>({ apiVersion: 'v1', kind: 'Secret' }, options);
    return parts.map(({ data }) => gunzipSync(Buffer.from(data['json.gz'], 'base64')).toString());
  };
  const first = await start();
  await reaches({ sync: 'synced' });
  expect(await kept()).toHaveLength(3);
  repository.remove('leaving.yaml');
  const revision = await push(app('2'));
  await reaches({ revision, sync: 'synced' });
  expect(await kept()).toHaveLength(2);
  expect((await kept()).join()).not.toMatch(/planted|cGxhbnRl|leaving/);
  await first.stop();

  await edit('app', 'while nobody looked');
  await cluster.kubectl('-n', 'alone', 'delete', 'configmap', 'other');
  // It refuses once and then never answers, which git would put up with for a minute each time.
  let requests = 0;
  const git = createServer((_, response) => requests++ === 0 && response.writeHead(503).end()).listen(0, '127.0.0.1');
  await once(git, 'listening');
  onTestFinished(() => git.close().closeAllConnections());
  await start({ url: `http://127.0.0.1:${(git.address() as AddressInfo).port}/platform.git` });
  await expect.poll(() => Promise.all([value('app'), value('other')])).toEqual(['2', 'value']);
  await edit('large', 'by hand');
  await expect.poll(() => value('large')).toBe('large');
  const inPart = { area: 'repository', message: expect.stringContaining('enforced only in part') };
  await reaches({ revision, sync: 'failed', objects: 4, errors: expect.arrayContaining([inPart]) });
  expect(await cluster.kubectl('-n', 'alone', 'get', 'secret', 'db', '-o', 'name')).toBe('secret/db');

  await run('suspend');
  await edit('app', 'by hand');
  await reaches({ drift: [{ target: { name: 'app' } }] });
  expect(await value('app')).toBe('by hand');
});

test('nothing decrypted is kept, and what is kept of one revision is never given for another', async () => {
  const { installationRef } = await scene(cluster, 'kept', {});
  const manifest = (name: string, sensitive: boolean): Manifest => {
    const position = { file: `${name}.yaml` };
    return { apiVersion: 'v1', kind: 'ConfigMap', name, json: '{}', sensitive, position, locate: () => position };
  };
  await keepManifests(cluster.client, installationRef, 'aaaa', [manifest('plain', false), manifest('decrypted', true)]);
  expect(await readKeptManifests(cluster.client, installationRef, 'aaaa')).toMatchObject([{ name: 'plain' }]);
  expect(await readKeptManifests(cluster.client, installationRef, 'bbbb')).toEqual([]);
});

test.each(['SIGTERM', 'SIGKILL'] as const)('leaves no temporary folder after %s', async (signal) => {
  const { start, reaches } = await scene(cluster, signal.toLowerCase(), app('1'));
  const temporary = createFolder().path;
  const agent = await start({ env: { TMPDIR: temporary } });
  await reaches({ sync: 'synced' });
  expect(readdirSync(temporary)).toEqual([expect.stringMatching(/^trimtab-agent-/)]);
  await agent.stop(signal);
  await expect.poll(() => readdirSync(temporary)).toEqual([]);
});

test('repairs, full passes and polling go on after the clock is set back an hour', async () => {
  const { repository, start, reaches, value, edit } = await scene(cluster, 'clock', app('1'), {
    sync: { interval: '1s' },
  });
  const clock = createFolder({ step: '0' });
  const preload = `--require ${import.meta.dirname}/../support/stepped-clock.cjs`;
  const agent = await start({ env: { NODE_OPTIONS: preload, CLOCK_STEP_FILE: `${clock.path}/step` } });
  await reaches({ sync: 'synced' });
  await edit('app', 'before');
  await expect.poll(() => value('app')).toBe('1');

  clock.write({ step: '-3600000' });
  await edit('app', 'after');
  await expect.poll(() => value('app')).toBe('1');
  await reaches({ sync: 'synced', revision: repository.commit(app('2')) });
  expect(await value('app')).toBe('2');
  expect(new Date(agent.log().at(-1)!.time).getTime()).toBeLessThan(Date.now() - 3_000_000);
});
