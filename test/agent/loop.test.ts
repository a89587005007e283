import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { listHistory } from '../../src/state/history.ts';
import { Lease } from '../../src/state/lease.ts';
import { State } from '../../src/state/state.ts';
import type { Drift } from '../../src/state/status.ts';
import { hookSecret, startAgent } from '../support/agent.ts';
import { useCluster } from '../support/cluster.ts';
import { serveGit } from '../support/git-server.ts';
import { annotated, configMap, deployment, installation, policy, secret } from '../support/manifests.ts';
import { createRepository } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';
import { scene } from './scene.ts';

// Without controllers, no Deployment ever becomes healthy.
const cluster = useCluster({ controllers: false });
const app = (key: string) => ({ 'app.yaml': configMap('app', { key }) });

test('applies commits, repairs drift, keeps the last good revision, and shows no secret', async () => {
  const hidden = { 'secret.yaml': secret('db', { password: 'planted-one' }) };
  const rule = { 'policy.yaml': policy('no-bad', 'deny', 'step.target.name == "bad"') };
  const { repository, start, reaches, push, value, edit, run, installationRef } = await scene(cluster, 'basics', {
    ...app('1'),
    ...hidden,
    ...rule,
  });
  const first = await start();
  await reaches({ sync: 'synced', health: 'healthy', objects: 2, errors: [] });

  const good = await push({ ...app('2'), 'secret.yaml': secret('db', { password: 'planted-two' }) });
  expect(await run('status', '--wait', good)).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/Sync +synced/),
  });
  expect(await value('app')).toBe('2');
  await edit('app', 'by hand');
  await expect.poll(() => value('app')).toBe('2');
  await cluster.kubectl('-n', 'basics', 'delete', 'configmap', 'app');
  await expect.poll(() => value('app')).toBe('2');

  const denied = await push({ ...app('3'), 'bad.yaml': configMap('bad') });
  expect((await run('status', '--wait', denied)).exitCode).toBe(4);
  repository.git('reset', '--hard', good);
  const broken = await push({ 'app.yaml': 'kind: [' });
  expect(await run('status', '--wait', broken)).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining('app.yaml:1'),
  });

  expect((await first.stop()).exitCode).toBe(0);
  await reaches({ leader: undefined, health: 'unknown' });
  await edit('app', 'while nobody looked');
  const second = await start();
  await expect.poll(() => value('app')).toBe('2');
  await reaches({ revision: good, head: broken, sync: 'failed', pending: { obstacle: { type: 'invalid' } } });
  await push({ 'trimtab.yaml': installation('renamed', { mode: 'OwnNamespace', namespace: 'basics' }), ...app('4') });
  await reaches({ revision: good, errors: [{ message: expect.stringContaining('the commit declares renamed') }] });

  const history = await listHistory(cluster.client, installationRef);
  expect(history.map(({ causes }) => causes.join())).toEqual(['drift', 'drift', 'drift', 'repository', 'repository']);
  expect((await run('history', '3')).stdout).toMatch(/update ConfigMap basics\/app \(drift by kubectl-edit\)/);
  const shown = (await run('history', '2')).stdout;
  expect(shown).toContain('Secret basics/db');
  const metrics = await (await fetch(`${second.url}/metrics`)).text();
  expect(metrics).toContain('trimtab_errors{area="repository",installation="basics"} 1');
  const stored = await cluster.kubectl('-n', 'basics', 'get', 'configmaps,events', '-o', 'json');
  expect(stored).toContain('"reason": "Drift"');
  expect([shown, metrics, stored, first.stderr(), second.stderr()].join()).not.toMatch(/planted|cGxhbnRl/);
});

test('a newer commit and drift get past a sync that is stuck waiting, and a change of status plans nothing', async () => {
  const { start, reaches, push, value, edit } = await scene(cluster, 'stuck', app('1'));
  const makeHealthy = (name: string) => {
    const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
    const conditions = [
      { type: 'Available', status: 'True' },
      { type: 'Progressing', status: 'True', reason: 'NewReplicaSetAvailable' },
    ];
    const ref = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'stuck', name };
    return cluster.client.patch(
      ref,
      { status: { observedGeneration: 1, ...counts, conditions } },
      { subresource: 'status' },
    );
  };
  const agent = await start();
  await reaches({ sync: 'synced' });
  const after = configMap('after', { key: 'ran' });
  await push({
    'web.yaml': deployment('web'),
    'after.yaml': annotated(after, { 'trimtab.dev/depends-on': 'Deployment/web' }),
  });
  await reaches({ sync: 'syncing', reports: [{ state: 'progressing', reason: expect.stringContaining('waiting') }] });
  await edit('app', 'by hand');
  await expect.poll(() => value('app')).toBe('1');
  expect(await value('after')).toBeUndefined();

  const revision = await push({ 'after.yaml': after });
  await reaches({ revision, sync: 'synced', health: 'progressing', unhealthy: [{ name: 'web' }] });
  expect(await value('after')).toBe('ran');

  const passes = async () =>
    (await (await fetch(`${agent.url}/metrics`)).text()).match(/pass_duration_seconds_count.*/g);
  const before = await passes();
  await makeHealthy('web');
  await reaches({ health: 'healthy' });
  expect(await passes()).toEqual(before);

  // A broken commit is no reason to leave a good one half applied.
  await push({
    'db.yaml': deployment('db'),
    'last.yaml': annotated(configMap('last'), { 'trimtab.dev/depends-on': 'Deployment/db' }),
  });
  await reaches({ reports: [{ reason: expect.stringContaining('waiting') }] });
  await push({ 'broken.yaml': 'kind: [' });
  await reaches({ pending: { obstacle: { type: 'invalid' } } });
  await makeHealthy('db');
  await expect.poll(() => value('last')).toBe('value');
});

test('backs off from a fight, names the other side, and notifies', async () => {
  const received: Record<string, any[]> = { '/all': [], '/slack': [] };
  let refusals = 1;
  const receiver = createServer(async (request, response) => {
    const body = await json(request);
    if (refusals-- > 0) response.statusCode = 503;
    else received[request.url!]!.push(body);
    response.end();
  }).listen(0, '127.0.0.1');
  await once(receiver, 'listening');
  onTestFinished(() => void receiver.close());
  const { port } = receiver.address() as AddressInfo;
  const url = `http://127.0.0.1:${port}`;
  // It is also the proxy, with every tunnel leading back to itself.
  let tunnels = 0;
  receiver.on('connect', (_, socket) => {
    tunnels++;
    socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(connect(port, '127.0.0.1').on('error', () => {})).pipe(socket);
  });
  const notifications = [
    { type: 'webhook', secretRef: { name: 'all' } },
    { type: 'slack', secretRef: { name: 'slack' }, events: ['failure'] },
  ];
  const receivers = {
    'urls.yaml': ['all', 'slack'].map((name) => secret(name, { url: `http://receiver.invalid/${name}\n` })),
  };
  const { start, status, reaches, push, value, edit } = await scene(
    cluster,
    'fight',
    { ...app('1'), ...receivers },
    { notifications },
  );
  await start({ env: { http_proxy: url, no_proxy: '' } });
  await reaches({ sync: 'synced' });

  // On a slow machine a pause may pass unseen, and then the next is longer.
  let edits = 0;
  let drift: Drift[] | undefined;
  while (!drift?.length) {
    await edit('app', 'mine', 'rival-operator');
    edits++;
    const isAnswered = async () => {
      ({ drift } = await status());
      return drift!.length > 0 || (await value('app')) === '1';
    };
    await expect.poll(isAnswered, { interval: 20 }).toBe(true);
  }
  expect(edits).toBeGreaterThan(5);
  expect(drift).toMatchObject([{ by: ['rival-operator'], fightingUntil: expect.any(String) }]);
  await push({ '<!channel>.yaml': 'kind: [' });
  await expect
    .poll(() => received['/slack'])
    .toMatchObject([{ text: expect.stringContaining('&lt;!channel&gt;.yaml:1') }]);
  await expect.poll(() => value('app')).toBe('1');
  const told = (pattern: RegExp) =>
    received['/all']!.filter(({ installation, event, message }) => pattern.test(`${installation} ${event} ${message}`));
  await expect.poll(() => told(/^fight drift .*rival-operator\. trimtab has undone that/)).toHaveLength(edits);
  await expect.poll(() => told(/^fight drift .*rival-operator.*backs off/)).not.toHaveLength(0);
  expect(tunnels).toBeGreaterThan(0);
});

test('survives outages of git and of the API server, and is idle without writing', async () => {
  const { repository, start, reaches, value, edit } = await scene(cluster, 'outages', app('1'), {
    sync: { interval: '300ms' },
  });
  const git = await serveGit(repository.path);
  onTestFinished(git.close);
  const agent = await start({ url: git.url });
  await reaches({ sync: 'synced', health: 'healthy' });

  const passes = async () =>
    Number(/seconds_count\{.*pass="full".*\} (\d+)/.exec(await (await fetch(`${agent.url}/metrics`)).text())?.[1]);
  const snapshot = async () => {
    const lists = [
      ['v1', 'ConfigMap'],
      ['v1', 'Secret'],
      ['v1', 'Event'],
      ['coordination.k8s.io/v1', 'Lease'],
    ].map(([apiVersion, kind]) =>
      cluster.client.list(
        { apiVersion: apiVersion!, kind: kind! },
        { namespace: 'outages', labelSelector: 'trimtab.dev/state!=leader' },
      ),
    );
    return (await Promise.all(lists)).flat().map(({ metadata }) => metadata.resourceVersion);
  };
  // The Event of the first sync may come after its status.
  await expect.poll(() => cluster.kubectl('-n', 'outages', 'get', 'events')).toContain('Synced');
  const [before, passed] = [await snapshot(), await passes()];
  await expect.poll(passes).toBeGreaterThan(passed + 3);
  expect(await snapshot()).toEqual(before);

  git.down = true;
  const revision = repository.commit(app('2'));
  await reaches({ sync: 'failed', errors: [{ area: 'git' }] });
  await edit('app', 'by hand');
  await expect.poll(() => value('app')).toBe('1');

  await cluster.stopApiServer();
  git.down = false;
  expect((await fetch(`${agent.url}/readyz`)).status).toBe(200);
  await cluster.startApiServer();
  await reaches({ revision, sync: 'synced', errors: [] });
  expect(await value('app')).toBe('2');
});

test('one replica leads, any takes hooks, and leadership moves when it is given up or taken', async () => {
  const { repository, start, reaches, push, value, edit, installationRef } = await scene(cluster, 'pair', app('1'));
  const first = await start();
  await reaches({ sync: 'synced' });
  const second = await start();
  await reaches({ revision: await push(app('2')), sync: 'synced' });
  expect(second.hasLed()).toBe(false);

  const post = async (headers: Record<string, string>) =>
    (await fetch(`${second.url}/hook`, { method: 'POST', headers, body: '{}' })).status;
  expect(await post({})).toBe(401);
  expect(await post({ 'X-Gitea-Signature': '00' })).toBe(401);
  expect(await post({ 'X-Gitlab-Token': 'mistaken' })).toBe(401);
  expect(await post({ 'X-Gitlab-Token': hookSecret, 'X-Gitlab-Event': 'Push Hook' })).toBe(202);
  expect(await post({ 'X-Gitlab-Token': hookSecret, 'X-Gitlab-Event': 'Wiki Page Hook' })).toBe(200);
  expect((await fetch(`${second.url}/status`)).status).toBe(404);

  // The standby hears nothing of this commit, and must not undo it when it takes over.
  const revision = repository.commit(app('3'));
  await first.hook();
  await reaches({ revision, sync: 'synced' });
  await first.stop();
  await reaches({ leader: expect.stringContaining(`pid ${second.pid}`), revision, sync: 'synced', health: 'healthy' });
  expect(await listHistory(cluster.client, installationRef)).toHaveLength(3);

  const lease = {
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    namespace: installationRef.namespace,
    name: 'trimtab.pair.leader',
  };
  await cluster.client.patch(lease, { spec: { holderIdentity: 'another 0', leaseDurationSeconds: 3600 } });
  await expect.poll(second.stderr).toContain('Lost the Lease');
  await edit('app', 'by hand');
  await expect.poll(() => second.log().at(-1)).toMatchObject({ msg: 'Standing by', leader: 'another 0' });
  expect(await value('app')).toBe('by hand');
  await cluster.client.delete(lease);
  await expect.poll(() => value('app')).toBe('3');
});

test('SIGTERM in the middle of an apply records every write that was made', async () => {
  const many = Array.from({ length: 600 }, (_, index) => configMap(`many-${index}`));
  const { start, installationRef } = await scene(cluster, 'ending', { 'many.yaml': many });
  const made = async () => {
    const options = { namespace: 'ending', labelSelector: 'trimtab.dev/installation', metadataOnly: true };
    return (await cluster.client.list({ apiVersion: 'v1', kind: 'ConfigMap' }, options)).length;
  };
  const agent = await start();
  await expect.poll(made, { interval: 10 }).toBeGreaterThan(0);
  expect((await agent.stop()).exitCode).toBe(0);
  const { inventory } = await State.read(cluster.client, installationRef);
  expect([...inventory.values()].filter(({ uid }) => uid)).toHaveLength(await made());
  expect(await listHistory(cluster.client, installationRef)).toMatchObject([{ totals: { create: await made() } }]);
  for (const name of ['lock', 'leader'] as const)
    expect(await new Lease(cluster.client, installationRef, name).holder()).toBeUndefined();
});

test('learns its installation from the repository, and stays out of a cluster that lacks it', async () => {
  const repository = createRepository({
    'clusters/a/trimtab.yaml': installation('found', { mode: 'OwnNamespace', namespace: 'made' }),
  });
  const flags = [`--repo=${repository.path}`, '--branch=main', '--path=clusters/a/'];
  await trimtab(['apply', createRepository({ 'a.yaml': installation('neighbour') }).path, '--yes', '--new'], {
    cluster,
  });
  expect(await trimtab(['agent', ...flags], { cluster })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('--new'),
  });

  const agent = await startAgent(flags, { cluster });
  onTestFinished(async () => void (await agent.stop()));
  await expect
    .poll(async () => (await trimtab(['status', '--installation=found', '--wait'], { cluster })).exitCode)
    .toBe(0);
  expect((await trimtab(['status'], { cluster })).stderr).toContain('several installations');
  expect((await trimtab(['status', '--installation=fond'], { cluster })).stderr).toContain('Did you mean "found"?');
});
