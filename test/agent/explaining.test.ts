import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { refOf } from '../../src/model/object.ts';
import { type Pod, statusOf } from '../../src/sandbox/pod-status.ts';
import { listHistory } from '../../src/state/history.ts';
import { useCluster } from '../support/cluster.ts';
import { claim, configMap, deployment, secret } from '../support/manifests.ts';
import { trimtab } from '../support/trimtab.ts';
import { scene } from './scene.ts';

const cluster = useCluster({
  auditRules: [{ level: 'Metadata', namespaces: ['repairs'], resources: [{ resources: ['configmaps'] }] }],
});
const web = (version: number, state?: string) => ({
  'web.yaml': deployment('web', { state, container: { image: `example.test/web:${version}` } }),
});

test('a release that crashes is explained alike in the status, a notification and the history', async () => {
  const received: string[] = [];
  const receiver = createServer(async (request, response) => {
    received.push(((await json(request)) as any).text);
    response.end();
  }).listen(0, '127.0.0.1');
  await once(receiver, 'listening');
  onTestFinished(() => void receiver.close());
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
  const { repository, installationRef, start, reaches, push, run } = await scene(
    cluster,
    'crash',
    { ...web(1), 'slack.yaml': secret('slack', { url }) },
    { notifications: [{ type: 'slack', secretRef: { name: 'slack' } }] },
  );
  const history = () => listHistory(cluster.client, installationRef);
  await start();
  await reaches({ sync: 'synced', health: 'healthy' });
  await expect.poll(history).toMatchObject([{ outcome: 'succeeded', health: 'healthy' }]);

  // Both commits arrive in one sync, and the later one is not to blame.
  const bad = repository.commit(web(2, 'CrashLoopBackOff'), 'Release web 2 (#7)');
  await reaches({ revision: await push({ 'other.yaml': configMap('other') }), health: 'failed' });
  expect((await history())[0]).toMatchObject({ outcome: 'failed', health: 'failed', commits: 2 });
  await reaches({ revision: await push({ 'other.yaml': configMap('other', { key: 'new' }) }), sync: 'synced' });

  const blame = `Last changed by ${bad.slice(0, 8)} "Release web 2 (#7)" by Test, pull request #7`;
  await expect.poll(() => received.length).toBeGreaterThan(0);
  const shown = await Promise.all([run('status'), run('health'), run('history', '2')]);
  for (const text of [received[0], ...shown.map(({ stdout }) => stdout)]) {
    expect(text).toMatch(/pod (crash\/)?web-\S+.*CrashLoopBackOff/i);
    expect(text).toContain(blame);
  }
  expect(JSON.parse((await run('health', 'Deployment/web', '--format=json')).stdout)).toMatchObject([
    { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'crash', name: 'web', state: 'failed' },
  ]);

  await reaches({ revision: await push(web(3)), sync: 'synced', health: 'healthy' });
  expect((await history()).map(({ outcome }) => outcome)).toEqual(['succeeded', 'succeeded', 'failed', 'succeeded']);
  const found = await run('history', '--search=crash/web example.test/web:3', '--format=json');
  expect(JSON.parse(found.stdout)).toMatchObject([{ number: 4 }]);
});

const reader = deployment('web', { container: { envFrom: [{ configMapRef: { name: 'settings' } }] } });
async function setPods(namespace: string, state: Parameters<typeof statusOf>[1]) {
  for (const pod of await cluster.client.list<Pod>({ apiVersion: 'v1', kind: 'Pod' }, { namespace }))
    await cluster.client.patch(refOf(pod), { status: statusOf(pod, state) }, { subresource: 'status' });
}

test('a setting that crashes an unchanged workload fails its sync, and is named', async () => {
  const files = { 'web.yaml': reader, 'settings.yaml': configMap('settings') };
  const { repository, installationRef, start, reaches, push, run } = await scene(cluster, 'setting', files);
  const outcomes = async () => (await listHistory(cluster.client, installationRef)).map(({ outcome }) => outcome);
  await start();
  await reaches({ sync: 'synced', health: 'healthy' });
  const bad = repository.commit({ 'settings.yaml': configMap('settings', { key: 'bad' }) }, 'Tune the cache');
  await reaches({ revision: await push({ 'other.yaml': configMap('other') }), sync: 'synced' });
  await reaches({ revision: await push({ 'other.yaml': configMap('other', { key: 'new' }) }), sync: 'synced' });
  await setPods('setting', 'CrashLoopBackOff');
  await expect.poll(outcomes).toEqual(['succeeded', 'failed', 'succeeded']);
  expect((await run('history', '2')).stdout).toContain(
    `It uses ConfigMap setting/settings, which was changed since by ${bad.slice(0, 8)} "Tune the cache" by Test\n`,
  );
});

test('an apply fails on the workload that its setting crashes, and so does the next one', async () => {
  const files = { 'web.yaml': reader, 'settings.yaml': configMap('settings') };
  const { repository, run, value } = await scene(cluster, 'by-hand', files);
  const apply = (...flags: string[]) => trimtab(['apply', repository.path, '--yes', '--new', ...flags], { cluster });
  expect((await apply()).exitCode).toBe(0);
  repository.commit({ 'settings.yaml': configMap('settings', { key: 'bad' }) }, 'Tune the cache');
  const applying = apply('--settle=1m');
  await expect.poll(() => value('settings')).toBe('bad');
  await setPods('by-hand', 'CrashLoopBackOff');
  const { exitCode, stdout } = await applying;
  expect([exitCode, stdout]).toEqual([1, expect.stringMatching(/web failed: .*CrashLoopBackOff[^$]*"Tune the cache"/)]);
  expect((await run('history', '2')).stdout).toMatch(/^Sync +2, failed[^$]*changed since by \w+ "Tune the cache"/);
  expect((await apply()).exitCode).toBe(1);

  await setPods('by-hand', 'Running');
  repository.commit({ 'settings.yaml': configMap('settings') });
  await apply('--no-wait');
  expect((await run('history')).stdout).toMatch(/^\d .* applied +unknown /m);
});

test('a Kustomize patch is traced to its commit, and health says what the status does', async () => {
  const patch = (name: string, state: string) => ({ [`${name}.patch.yaml`]: deployment(name, { state }) });
  const { repository, start, reaches, push, run } = await scene(cluster, 'patched', {
    'kustomization.yaml': {
      resources: ['trimtab.yaml', 'apps.yaml'],
      patches: [{ path: 'web.patch.yaml' }, { path: 'db.patch.yaml' }],
    },
    'apps.yaml': [deployment('web'), deployment('db')],
    ...patch('web', 'Running'),
    ...patch('db', 'Running'),
  });
  await start();
  await reaches({ sync: 'synced', health: 'healthy' });
  const bad = repository.commit(patch('web', 'ImagePullBackOff'), 'Patch web');
  repository.commit(patch('db', 'CrashLoopBackOff'), 'Patch db');
  await reaches({ revision: await push({ 'README.md': 'Hello' }), health: 'failed' });

  // A pull that backs off may yet succeed, so the agent gives it time.
  const [web] = JSON.parse((await run('health', 'Deployment/web', '--format=json')).stdout);
  expect(web).toMatchObject({ state: 'progressing', explanation: { child: { state: 'failed' } } });
  expect(web.explanation.commit).toEqual({ id: bad, subject: 'Patch web', author: 'Test' });
  const { stdout } = await run('status');
  expect(stdout).toMatch(/patched\/web: progressing/);
  expect(stdout).toMatch(/patched\/db: failed[^$]*Last changed by \w+ "Patch db" by Test$/m);
});

test('the next leader records the health that the last one did not live to see', async () => {
  const gated = deployment('web', { pod: { schedulingGates: [{ name: 'test' }] }, state: 'Pending' });
  const { installationRef, start, reaches } = await scene(
    cluster,
    'handover',
    { 'web.yaml': gated },
    { sync: { timeout: '3s' } },
  );
  const history = () => listHistory(cluster.client, installationRef);
  const first = await start();
  await reaches({ sync: 'synced' });
  await first.stop();
  expect(await history()).toMatchObject([{ outcome: 'applied', health: 'progressing' }]);
  await start();
  await expect.poll(history).toMatchObject([{ outcome: 'failed', health: 'failed' }]);
});

test('consents, suspensions and rollbacks are entries that say who and why', async () => {
  const { repository, start, reaches, push, run } = await scene(cluster, 'people', {
    'claim.yaml': claim('data'),
    'app.yaml': configMap('app'),
  });
  await start();
  await reaches({ sync: 'synced' });
  repository.remove('claim.yaml');
  const revision = await push();
  const { pending } = await reaches({ pending: { revision, held: [{ policy: 'data-loss' }] } });
  await run('approve', pending!.digest, '--reason=it is backed up');
  await reaches({ revision, sync: 'synced' });
  await reaches({ revision: await push({ 'app.yaml': configMap('app', { key: 'bad' }) }), sync: 'synced' });
  await run('suspend', '--reason=incident');
  await run('rollback', revision, '--yes', '--reason=checkout is down');
  await reaches({ revision, sync: 'synced' });

  const rows = (await run('history')).stdout.split('\n').slice(1, 6);
  expect(rows).toEqual([
    expect.stringMatching(/^6 .* succeeded +healthy +1 update .*allowed by \S+: checkout is down/),
    expect.stringMatching(/^5 .* rolled back .* \S+: checkout is down +"Change the repository" by Test/),
    expect.stringMatching(/^4 .* suspended .* \S+: incident/),
    expect.stringMatching(/^3 .* succeeded /),
    expect.stringMatching(/^2 .* 1 delete .*allowed by \S+: it is backed up/),
  ]);
  const { stdout } = await run('history', '2');
  expect(stdout).toMatch(
    /delete PersistentVolumeClaim people\/data.*\n +done: deleted\n[^$]*allowed by \S+ despite data-loss/,
  );
  expect(stdout).not.toContain('held');
});

test('a repair waits for one request to the history, and makes one more', async () => {
  const { start, reaches, edit, value, installationRef } = await scene(cluster, 'repairs', {
    'app.yaml': configMap('app'),
  });
  await start();
  await reaches({ sync: 'synced' });
  const requests = () =>
    readFileSync(cluster.auditLog, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter(({ stage }) => stage === 'ResponseComplete')
      .flatMap(({ verb, requestURI, objectRef }) => {
        if (/history/.test(`${requestURI} ${objectRef.name}`)) return verb;
        return /configmaps\/app\?fieldManager=trimtab&force/.test(requestURI) ? 'repair' : [];
      });
  const before = requests().length;
  await edit('app', 'by hand');
  await expect.poll(() => value('app')).toBe('value');
  await expect.poll(() => requests().slice(before)).toEqual(['create', 'repair', 'update']);
  expect((await listHistory(cluster.client, installationRef))[0]).toMatchObject({
    outcome: 'succeeded',
    health: 'healthy',
    commit: { subject: 'Start the repository', author: 'Test' },
  });
});

test('an apply that does not wait is not called a success', async () => {
  const { repository, run } = await scene(cluster, 'hasty', web(1, 'CrashLoopBackOff'));
  expect((await trimtab(['apply', repository.path, '--yes', '--new', '--no-wait'], { cluster })).exitCode).toBe(0);
  expect((await run('history')).stdout).toMatch(/ applied +unknown .*"Start the repository" by Test/);
});
