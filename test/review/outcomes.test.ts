import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { listHistory } from '../../src/state/history.ts';
import { app } from '../apps/fixtures.ts';
import { useCluster } from '../support/cluster.ts';
import { claim, configMap, deployment, inNamespace, manifest, policy, secret } from '../support/manifests.ts';
import { trimtab } from '../support/trimtab.ts';
import { reviewed, standInScene } from './stand-in-scene.ts';

const cluster = useCluster({ controllers: false });
const scene = standInScene.bind(null, cluster);
const web = (image: string) => deployment('web', { container: { image } });

/** This cluster has no controllers, so a Deployment is healthy, or has given up, only when we say so. */
async function report(namespace: string, image: string, state: 'ready' | 'failed') {
  const ref = { apiVersion: 'apps/v1', kind: 'Deployment', namespace, name: 'web' };
  const live = () => cluster.client.get<any>(ref);
  await expect.poll(async () => (await live()).spec.template.spec.containers[0].image).toBe(image);
  const ready = Number(state === 'ready');
  const gaveUp = { type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' };
  const status = {
    observedGeneration: (await live()).metadata.generation,
    replicas: 1,
    updatedReplicas: 1,
    readyReplicas: ready,
    availableReplicas: ready,
    conditions: ready ? [] : [gaveUp],
  };
  await cluster.client.patch(ref, { status }, { subresource: 'status', manager: 'kube-controller-manager' });
}

test("an outcome is about the pull request's own steps, and a printed command allows only what it names", async () => {
  const received: any[] = [];
  const receiver = createServer(async (request, response) => response.end(String(received.push(await json(request)))));
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => receiver.close().closeAllConnections());
  const files = { 'a.yaml': claim('a'), 'b.yaml': claim('b') };
  const notifications = [{ type: 'webhook', secretRef: { name: 'hook' }, events: ['held'] }];
  const own = await scene('github', 'own', {}, files, { notifications });
  const { world, repository, open, fastForward, commentOn } = own;
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
  await cluster.client.apply(inNamespace('own', secret('hook', { url })));
  await own.start();
  const merge = async (change: Parameters<typeof open>[0], outcome: string | RegExp) => {
    const pull = open(change);
    await expect.poll(() => reviewed(world).some(({ commit }) => commit === pull.head)).toBe(true);
    fastForward(pull);
    await expect.poll(() => commentOn(pull)).toMatch(outcome);
    return pull;
  };

  const first = await merge({ 'a.yaml': '' }, 'Merged, and held');
  await expect
    .poll(() => received[0])
    .toMatchObject({
      commitUrl: `${world.address.url}/acme/clusters/commit/${first.head}`,
      commentUrl: expect.stringContaining('pull/1#issuecomment-'),
    });
  const unrelated = await merge({ 'app.yaml': configMap('app', { key: 'new' }) }, ': Applied.**');
  expect(commentOn(unrelated)).not.toContain('trimtab approve');
  const second = await merge({ 'b.yaml': '' }, 'allows this: delete `PersistentVolumeClaim own/b`.');

  const [, command] = /`trimtab (approve .*?)`/.exec(commentOn(second))!;
  expect(await trimtab(command!.split(' '), { cluster })).toMatchObject({ exitCode: 0 });
  const claims = () => cluster.kubectl('get', 'pvc', '-n=own', '-ojsonpath={.items[*].metadata.name}');
  await expect.poll(claims).toBe('a');

  repository.commit({ 'a.yaml': claim('a') });
  await expect.poll(() => commentOn(first)).toContain('Reverted before it was applied.');
  await expect.poll(() => reviewed(world).findLast(({ commit }) => commit === first.head)?.state).toBe('failure');
  expect(await claims()).toBe('a');
});

test('a release that fails goes back, for its App alone, until a newer commit', async () => {
  const files = {
    'apps.yaml': [app('shop', { dependsOn: ['blog'] }), app('blog')],
    'apps/shop/web.yaml': web('shop:1'),
    'apps/blog/map.yaml': configMap('blog', { key: '1' }),
  };
  const { repository, open, fastForward, commentOn, start, status, value } = await scene(
    'github',
    'back',
    { onFailure: 'rollback', approval: 'reviewed' },
    files,
  );
  await report('back', 'shop:1', 'ready');
  await start();
  const blog = () => cluster.kubectl('get', 'configmap/blog', '-n=back', '-ojsonpath={.data.key}');
  const release = async (change: Parameters<typeof open>[0]) => {
    const pull = open(change);
    await expect.poll(() => commentOn(pull)).toContain('Plan for');
    fastForward(pull);
    return pull;
  };

  const crashing = await release({
    'apps/shop/web.yaml': web('shop:2'),
    'apps/blog/map.yaml': configMap('blog', { key: '2' }),
    'app.yaml': configMap('app', { key: '2' }),
  });
  await report('back', 'shop:2', 'failed');
  await report('back', 'shop:1', 'ready');
  await expect.poll(() => commentOn(crashing)).toMatch(/Applied, and rolled back.*Deployment.apps\/back\/web/);
  await expect.poll(status).toMatchObject({
    sync: 'failed',
    health: 'healthy',
    rolledBack: { from: crashing.head, units: ['shop'] },
  });
  expect((await status()).pending).toBeUndefined();
  await cluster.kubectl('patch', 'configmap', 'app', 'blog', '-n=back', '-p={"data": {"key": "by hand"}}');
  await expect.poll(async () => [await blog(), await value()]).toEqual(['2', '2']);
  const wait = await trimtab(['status', '-n=back', `--wait=${crashing.head}`], { cluster });
  expect(wait).toMatchObject({ exitCode: 1, stdout: expect.stringContaining('the App shop went back') });

  const fix = await release({ 'apps/shop/web.yaml': web('shop:3') });
  await report('back', 'shop:3', 'ready');
  await expect.poll(status).toMatchObject({ sync: 'synced', revision: fix.head });
  await expect.poll(() => commentOn(fix)).toContain(': Applied.**');
  expect(commentOn(crashing)).not.toContain(': Applied.**');

  // Going back would delete the claim that came with this release.
  await release({ 'apps/shop/web.yaml': [web('shop:4'), claim('data')] });
  await report('back', 'shop:4', 'failed');
  const events = () => cluster.kubectl('get', 'events', '-n=back', '-ojsonpath={.items[*].message}');
  await expect.poll(events).toContain('cannot be rolled back: that would delete PersistentVolumeClaim/back/data');

  const history = await listHistory(cluster.client, { installation: 'back', namespace: 'back' });
  expect(history.filter(({ command }) => command)).toMatchObject([{ command: { type: 'rollback', app: 'shop' } }]);
  const number = history.find(({ revision }) => revision === fix.head)!.number;
  expect(
    (await trimtab(['rollback', String(number), '-n=back', '--allow=data-loss', '--yes'], { cluster })).stdout,
  ).toContain(`pinned to ${fix.head}`);
  await report('back', 'shop:3', 'ready');
  expect(repository.git('rev-parse', 'main')).not.toBe(fix.head);
});

test('a change that was pushed directly is set apart, and holds the next pull request on that object', async () => {
  const both = (key: string, other: string) => ({ 'app.yaml': configMap('app', { key, a: '', b: '', c: '', other }) });
  const { repository, open, fastForward, commentOn, start, status, value } = await scene(
    'github',
    'direct',
    { approval: 'reviewed' },
    both('1', '1'),
  );
  await start();
  repository.commit(both('sneaked', '1'));
  const pull = open(both('sneaked', '2'));
  await expect.poll(() => commentOn(pull)).toContain('After the merge it will be held');
  const [own, earlier] = commentOn(pull).split('Other pending changes');
  expect([own, earlier]).toEqual([expect.not.stringMatching(/^\+.*sneaked/m), expect.stringMatching(/^\+.*sneaked/m)]);
  expect(own).toMatch(/^\+ +other: "2"/m);
  fastForward(pull);
  await expect.poll(() => commentOn(pull)).toMatch(/Merged, and held.*also holds a change that no pull request made/);
  expect([(await status()).pending?.revision, await value()]).toEqual([pull.head, '1']);
});

test('a merge queue gets its status, and a new policy is tried on what exists', async () => {
  const { world, repository, open, commentOn, start } = await scene(
    'github',
    'queue',
    {},
    { 'web.yaml': web('shop:1') },
  );
  await start();
  const webhook = {
    type: 'Validating',
    url: 'https://127.0.0.1:1/',
    kinds: [{ apiVersion: 'apps/v1', kind: 'Deployment' }],
  };
  const pull = open({
    'more.yaml': [
      policy('careful', 'hold', "step.target.kind == 'Deployment'"),
      policy('broken', 'deny', 'step.after.spec.replicas > 9'),
      manifest('trimtab.dev/v1', 'Webhook', 'guard', { spec: webhook }),
      manifest('trimtab.dev/v1', 'Scanners', 'default', { spec: { enabled: ['configAudit'] } }),
    ],
  });
  await expect.poll(() => reviewed(world)).toMatchObject([{ commit: pull.head, state: 'failure' }]);
  expect(commentOn(pull)).toMatch(/Denied.*`Policy broken`.*cannot be evaluated for ConfigMap `queue\/app`/s);
  expect(commentOn(pull)).toMatch(/It would hold a change to 1 of the 2 managed .*: Deployment `queue\/web`/);
  expect(commentOn(pull)).toMatch(/each create and update of Deployment\. While that is down, they all fail/);
  expect(commentOn(pull).match(/CustomResourceDefinition/g)).toHaveLength(1);

  repository.git('checkout', '--quiet', '-b', 'queued');
  world.queue = [repository.commit({ 'app.yaml': configMap('app', { key: 'queued' }) })];
  repository.git('checkout', '--quiet', 'main');
  await expect.poll(() => reviewed(world).at(-1)).toMatchObject({ commit: world.queue[0], state: 'success' });
});

test("GitLab's automatic rebase counts as the merge that was reviewed", async () => {
  const { world, repository, open, commentOn, start, value } = await scene('gitlab', 'rebased', {
    approval: 'reviewed',
  });
  await start();
  const pull = open({ 'app.yaml': configMap('app', { key: 'new' }) });
  repository.commit({ 'README.md': 'Moved on.' });
  await expect.poll(() => reviewed(world)).toMatchObject([{ state: 'success' }]);
  pull.merged = { method: 'automatic rebase', commit: '' };
  repository.git('cherry-pick', pull.head);
  await expect.poll(value).toBe('new');
  await expect.poll(() => commentOn(pull)).toContain(': Applied.**');
});

test('a pull request that needs more rights still shows its diff', async () => {
  const { repository, open, commentOn, start } = await scene('github', 'lacking');
  const flags = [`--repo=${repository.path}`, '--image=example.test/trimtab:1', '--new', '--yes', '--no-wait'];
  expect(await trimtab(['install', repository.path, ...flags], { cluster })).toMatchObject({ exitCode: 0 });
  await start(await cluster.kubeconfigForAccount('lacking', 'trimtab-lacking'));
  const pull = open({ 'claim.yaml': claim('data') });
  await expect.poll(() => commentOn(pull)).toMatch(/unverified.*lacks rights.*storage: 1Gi/s);
});
