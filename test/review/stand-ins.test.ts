import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { listHistory } from '../../src/state/history.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, deployment, manifest, policy } from '../support/manifests.ts';
import { trimtab } from '../support/trimtab.ts';
import { reviewed, standInScene } from './stand-in-scene.ts';

const cluster = useCluster({ controllers: false });

const scene = standInScene.bind(null, cluster);

test('in GitHub Actions, a plan too large for a comment is shortened, and a denial fails the job', async () => {
  const { world, open } = await scene('github', 'actions');
  const large = Array.from({ length: 30 }, (_, at) =>
    configMap(`large-${at}`, { key: 'a line of text\n'.repeat(500) }),
  );
  const { head } = open({ 'new.yaml': [...large, configMap('frozen')] });
  const env = {
    GITHUB_ACTIONS: 'true',
    GITHUB_SERVER_URL: world.address.url,
    GITHUB_REPOSITORY: 'acme/clusters',
    GITHUB_REF: 'refs/pull/1/merge',
    GITHUB_TOKEN: 'secret-token',
    GITEA_ACTIONS: undefined,
    GITLAB_CI: undefined,
  };
  expect(await trimtab(['review'], { cluster, env })).toMatchObject({ exitCode: 4, stderr: '' });
  expect(world.comments).toMatchObject([{ body: expect.stringContaining('Shortened to fit a comment') }]);
  expect(reviewed(world)).toMatchObject([
    { commit: head, context: 'trimtab/actions', state: 'failure', description: '1 denied; 31 to create.' },
  ]);
});

test('on GitLab, polling finds a merge request and its fast-forward, and the outcome follows health', async () => {
  const { world, repository, open, start, value } = await scene('gitlab', 'polled', {
    approval: 'reviewed',
    timeout: '1s',
  });
  const pull = open({ 'app.yaml': [configMap('app', { key: 'new' }), deployment('web')] });
  await start();
  await expect.poll(() => reviewed(world)).toMatchObject([{ commit: pull.head, state: 'success' }]);
  pull.merged = { method: 'rebase', commit: pull.head };
  repository.git('merge', '--quiet', '--ff-only', pull.head);
  await expect.poll(value).toBe('new');

  // This cluster has no controllers, so the Deployment is healthy only when we say so.
  await expect.poll(() => world.comments[0]!.body).toMatch(/Applied, but not healthy.*`Deployment polled\/web`/);
  expect(world.comments[0]!.body).toContain(`\n  - \`Last changed by ${pull.head.slice(0, 8)} `);
  // Only the forge knows which merge request a fast-forward came from.
  const [entry] = await listHistory(cluster.client, { installation: 'polled', namespace: 'polled' });
  expect(entry).toMatchObject({ outcome: 'failed', commit: { id: pull.head, pullRequest: pull.number } });
  const status = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
  const web = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'polled', name: 'web' };
  await cluster.client.patch(web, { status }, { subresource: 'status', manager: 'kube-controller-manager' });
  await expect.poll(() => reviewed(world).at(-1)).toMatchObject({ state: 'success', description: 'Applied.' });
  expect(world.comments).toHaveLength(1);
});

test('neither a review that hangs nor a forge that is down delays the loop', async () => {
  const { world, repository, app, open, start, value, status } = await scene('github', 'busy', {
    approval: 'reviewed',
  });
  const silent = createServer().listen(0, '127.0.0.1');
  await once(silent, 'listening');
  onTestFinished(() => silent.close().closeAllConnections());
  const quick = open({ 'app.yaml': configMap('app', { key: 'reviewed' }) });
  await start();
  await expect.poll(() => reviewed(world)).toHaveLength(1);

  const spec = {
    repository: `http://127.0.0.1:${(silent.address() as AddressInfo).port}`,
    chart: 'web',
    version: '1.0.0',
  };
  open({ 'chart.yaml': manifest('trimtab.dev/v1', 'HelmChart', 'web', { spec }) });
  await once(silent, 'request');
  quick.merged = { method: 'merge', commit: quick.head };
  repository.git('merge', '--quiet', '--ff-only', quick.head);
  await expect.poll(value).toBe('reviewed');

  world.faults.push([429, {}, { 'Retry-After': '60' }]);
  const direct = repository.commit({ 'app.yaml': configMap('app', { key: 'direct' }) });
  await expect
    .poll(async () => (await status()).pending)
    .toMatchObject({ revision: direct, obstacle: { type: 'review' } });
  await cluster.client.patch(app, { data: { key: 'by hand' } }, { manager: 'kubectl-edit' });
  await expect.poll(value).toBe('reviewed');
  expect(reviewed(world)).toHaveLength(1);
});

test('a plan that left something unknown is made again, although nothing has moved', async () => {
  const { world, open, start } = await scene('github', 'doubtful');
  let status = 503;
  const charts = createServer((_, response) => response.writeHead(status).end()).listen(0, '127.0.0.1');
  await once(charts, 'listening');
  onTestFinished(() => charts.close().closeAllConnections());
  await start();
  const repository = `http://127.0.0.1:${(charts.address() as AddressInfo).port}`;
  open({
    'chart.yaml': manifest('trimtab.dev/v1', 'HelmChart', 'web', {
      spec: { repository, chart: 'web', version: '1.0.0' },
    }),
  });
  await expect.poll(() => world.comments[0]?.body).toContain('Service Unavailable');
  status = 502;
  await expect.poll(() => world.comments[0]?.body, { timeout: 90_000 }).toContain('Bad Gateway');
});

test('new findings are listed, and a denial for them still counts after the merge', async () => {
  const scanners = manifest('trimtab.dev/v1', 'Scanners', 'default', { spec: { enabled: ['configAudit'] } });
  const gate = policy('no-high', 'deny', 'step.findings.added.exists(f, f.severity == "HIGH")');
  const { world, repository, open, start, status } = await scene(
    'github',
    'scanned',
    { approval: 'reviewed' },
    { 'scanners.yaml': [scanners, gate] },
  );
  const pull = open({ 'web.yaml': deployment('web', { container: { securityContext: { privileged: true } } }) });
  await start();
  await expect.poll(() => reviewed(world), { timeout: 90_000 }).toMatchObject([{ state: 'failure' }]);
  expect(world.comments[0]!.body).toMatch(
    /#### Denied.*#### New findings\n\n- `HIGH` `AVD-KSV-\d+` in `Deployment scanned\/web`/s,
  );

  pull.merged = { method: 'squash', commit: pull.head };
  repository.git('merge', '--quiet', '--ff-only', pull.head);
  await expect
    .poll(async () => (await status()).pending?.obstacle, { timeout: 90_000 })
    .toMatchObject({ type: 'denied', message: expect.stringContaining('no-high') });
});
