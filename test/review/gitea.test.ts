import { afterAll, beforeAll, expect, test } from 'vitest';
import { listReviewRecords } from '../../src/review/record.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, manifest, policy } from '../support/manifests.ts';
import { createRepository } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';
import { type Forge, scene, startForge } from './scene.ts';

const cluster = useCluster({ controllers: false });
let forge: Forge;
beforeAll(async () => {
  forge = await startForge();
});
afterAll(() => forge?.gitea.stop());

const app = (key: string, name = 'app') => configMap(name, { key });
const recordsOf = (name: string) => listReviewRecords(cluster.client, { installation: name, namespace: name });

test('each installation keeps one comment up to date, as the head, the base and the cluster move', async () => {
  const { root, open, pushToMain, startAgent, edit, value, statusOf } = await scene(
    cluster,
    forge,
    ['prod', 'staging'],
    { drift: 'report' },
  );
  await Promise.all([startAgent('prod'), startAgent('staging')]);
  const pull = await open({
    'prod/new.yaml': app('first, for @visitor', 'new'),
    'prod/for @visitor .yaml': { no: 'manifest' },
  });
  await pull.reaches('success', 'prod');
  await pull.reaches('success', 'staging');
  const commentOf = async (name: string) =>
    (await pull.comments()).find((body) => body.includes(`Plan for \`${name}\``));
  expect(await commentOf('prod')).toContain('key: first');
  expect([await commentOf('staging'), await statusOf(pull.head, 'staging')]).toMatchObject([
    undefined,
    { description: 'No changes.' },
  ]);
  expect(await statusOf(pull.head)).toMatchObject({
    description: '1 to create.',
    target_url: expect.stringMatching(/pulls\/1#issuecomment-\d+$/),
  });

  pull.push({ 'prod/new.yaml': manifest('v1', 'ConfigMap', 'new', { daat: {} }) });
  await pull.reaches('failure');
  expect(await commentOf('prod')).toMatch(/prod\/new.yaml:\d+.*daat/);

  const awkward = '@visitor\n```\n</details>\n<!-- trimtab review v1 staging -->\n@visitor <img src=x>\n';
  pull.push({ 'prod/new.yaml': app(awkward, 'new'), 'prod/@visitor `x.yaml': app('', 'odd') });
  await pull.reaches('success');
  const page: string = await forge.owner.call('POST', '/markdown', {
    mode: 'comment',
    text: await commentOf('prod'),
    context: root,
  });
  expect(page.match(/<details>/g)).toHaveLength(2);
  expect(page).not.toMatch(/<img|<a /);

  await edit('app', 'by hand');
  await expect
    .poll(() => commentOf('prod'))
    .toMatch(/\*\*2 to create\.\*\*.*Other pending changes.*drift by kubectl-edit/s);
  pushToMain({ 'prod/policy.yaml': policy('no-news', 'deny', 'step.target.name == "new"') });
  await pull.reaches('failure');
  expect(await commentOf('prod')).toContain('#### Denied');
  pushToMain({ 'prod/new.yaml': app('theirs', 'other') });
  await expect.poll(() => commentOf('prod')).toContain('conflicts with its base branch, in `prod/new.yaml`');

  await expect.poll(pull.comments).toHaveLength(2);
  expect(await value('new')).toBeUndefined();
  const notifications = () => forge.visitor.call('GET', '/notifications?all=true');
  expect(await notifications()).toEqual([]);
  await pull.say(forge.owner, 'A real mention does notify @visitor');
  await expect.poll(notifications).toHaveLength(1);
  await forge.owner.call('PATCH', `${root}/pulls/${pull.number}`, { state: 'closed' });
  await expect.poll(() => recordsOf('prod')).toEqual([]);
});

test("a stranger's commit is planned only once a maintainer allows it", async () => {
  const { owner, visitor } = forge;
  const { root, open, openByPush, startAgent } = await scene(cluster, forge, ['open']);
  await visitor.call('POST', `${root}/forks`, {});
  await startAgent();
  const pull = await open({ 'open/app.yaml': app('from a fork') }, visitor);
  await pull.say(visitor, `/trimtab allow ${pull.head}`);
  const pushed = openByPush({ 'open/app.yaml': app('by a push') }, visitor, 2);
  await pushed.reaches('pending');
  await pull.reaches('pending');
  expect(await pull.comment()).toContain(`\`/trimtab allow ${pull.head}\``);

  await owner.call('PUT', `${root}/collaborators/bot`, { permission: 'write' });
  await pull.say(owner, `/trimtab allow ${pull.head}`);
  await expect.poll(pull.comment).toContain('may not look up their role');
  await owner.call('PUT', `${root}/collaborators/bot`, { permission: 'admin' });
  await pull.say(owner, 'Now it may.');
  await pull.reaches('success');
  expect(await pull.comment()).toContain('from a fork');
  pull.push({ 'open/app.yaml': app('not allowed') });
  await pull.reaches('pending');
  expect(await pull.comment()).not.toMatch(/from a fork\n|not allowed/);
  expect(await recordsOf('open')).toMatchObject([{ steps: {} }, { steps: {} }]);
});

test('approval: reviewed applies what was shown, however it is merged', async () => {
  const { open, startAgent, value, statusOf } = await scene(cluster, forge, ['gated'], { approval: 'reviewed' });
  const agent = await startAgent();
  for (const style of ['merge', 'squash', 'rebase']) {
    const pull = await open({ 'gated/app.yaml': app('draft') });
    pull.push({ 'gated/app.yaml': app(style) });
    await pull.reaches('success');
    const commit = await pull.merge(style);
    await expect
      .poll(pull.comment)
      .toMatch(new RegExp(`\`gated\`: Applied\\..*${commit.slice(0, 8)}.*key: ${style}`, 's'));
    expect(await value('app')).toBe(style);
    await expect.poll(() => statusOf(commit)).toMatchObject({ status: 'success', description: 'Applied.' });
  }
  await expect.poll(async () => (await recordsOf('gated')).map(({ isSpent }) => isSpent)).toEqual([true, true, true]);
  expect(agent.log().filter(({ level }) => level === 'error')).toEqual([]);
});

test('approval: reviewed takes several merges together, and holds anything else', async () => {
  const { open, pushToMain, startAgent, value, edit } = await scene(cluster, forge, ['held'], { approval: 'reviewed' });
  const first = await startAgent();
  const pulls = [];
  for (const name of ['a', 'b', 'c', 'd']) pulls.push(await open({ [`held/${name}.yaml`]: app('shown', name) }));
  const [a, b, c] = pulls as [(typeof pulls)[0], (typeof pulls)[0], (typeof pulls)[0]];
  for (const pull of pulls) await pull.reaches('success');
  await first.stop();
  await a.merge('squash');
  await b.merge('merge');
  const second = await startAgent();
  await expect.poll(async () => [await value('a'), await value('b')]).toEqual(['shown', 'shown']);
  await expect.poll(a.comment).toContain('Applied.');

  // That an open pull request shows the same step does not make a direct push reviewed.
  const direct = pushToMain({ 'held/direct.yaml': app('shown', 'd') });
  await expect
    .poll(async () => (await second.status()).pending)
    .toMatchObject({
      revision: direct,
      obstacle: {
        type: 'review',
        message: 'No pull request has shown this plan: create ConfigMap/held/d was not shown.',
      },
    });
  await edit('a', 'by hand');
  await expect.poll(() => value('a')).toBe('shown');
  await expect.poll(c.comment).toMatch(/Other pending changes.*held\/d.*merged, not yet applied/s);

  await second.stop();
  c.push({ 'held/c.yaml': app('never shown', 'c') });
  await c.merge();
  const third = await startAgent();
  await expect
    .poll(c.comment)
    .toMatch(/Merged, and held.*held\/c` differs from what pull request 3 showed.*held\/d` was not shown/s);
  expect([await value('c'), await value('d')]).toEqual([undefined, undefined]);

  const { digest } = (await third.status()).pending!;
  expect(await c.comment()).toContain(`trimtab approve ${digest}`);
  expect(await trimtab(['approve', digest, '-n', 'held'], { cluster })).toMatchObject({ exitCode: 0 });
  await expect.poll(c.comment).toContain('Applied.');
  expect(await value('c')).toBe('never shown');
});

test('trimtab review does the same once, without a checkout', async () => {
  const { repository, open, declare } = await scene(cluster, forge, ['once']);
  const pull = await open({ 'once/app.yaml': app('new'), ...declare('once', { url: 'http://127.0.0.1:1' }) });
  const review = (number: number, kubeconfig = cluster.kubeconfig) =>
    trimtab(
      [
        'review',
        'once',
        '--provider=gitea',
        `--url=${forge.gitea.url}`,
        `--repository=${repository}`,
        `--pull-request=${number}`,
      ],
      {
        cluster: { kubeconfig },
        cwd: createRepository().path,
        env: { TRIMTAB_REVIEW_TOKEN: forge.bot.token },
      },
    );

  const result = await review(pull.number);
  expect(result).toMatchObject({ exitCode: 0, stderr: '', stdout: expect.stringContaining('go to another forge') });
  expect(await pull.comment()).toContain(result.stdout.trim());
  await pull.reaches('success');
  expect(Object.keys((await recordsOf('once'))[0]!.steps).sort()).toEqual(['ConfigMap/once/app', 'Installation/once']);

  pull.push({ 'once/app.yaml': app('newer') });
  await expect
    .poll(async () => (await forge.owner.call('GET', `/repos/${repository}/pulls/1`)).head.sha)
    .toBe(pull.head);
  const reader = await cluster.kubeconfigFor([{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] }]);
  expect(await review(pull.number, reader)).toMatchObject({
    stderr: expect.stringContaining('not recorded'),
    stdout: expect.stringContaining('unverified'),
  });
  expect(await pull.comments()).toEqual([expect.stringContaining('newer')]);
  expect(await review(9)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('has no open pull request 9') });
});
