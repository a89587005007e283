import { afterAll, beforeAll, expect, test } from 'vitest';
import { listHistory } from '../../src/state/history.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, deployment, policy } from '../support/manifests.ts';
import { trimtab } from '../support/trimtab.ts';
import { type Forge, scene, startForge } from './scene.ts';

const cluster = useCluster({ controllers: false });
let forge: Forge;
beforeAll(async () => {
  forge = await startForge();
});
afterAll(() => forge?.gitea.stop());

const app = (key: string, name = 'app') => configMap(name, { key });

test("a team's member approves held steps on the pull request, before or after the merge", async () => {
  const { owner, visitor } = forge;
  await owner.call('POST', '/orgs', { username: 'acme' });
  const team = await owner.call('POST', '/orgs/acme/teams', {
    name: 'Platform',
    permission: 'read',
    units: ['repo.code'],
  });
  // Gitea shows a team's members only to its members.
  await owner.call('PUT', `/teams/${team.id}/members/bot`);
  await owner.call('PUT', `/teams/${team.id}/members/owner`);
  const { open, startAgent, value, declare } = await scene(
    cluster,
    forge,
    ['consent'],
    {},
    {
      review: { approvers: ['acme/platform'] },
      files: () => ({ 'consent/policy.yaml': policy('careful', 'hold', "step.target.name.startsWith('risky')") }),
    },
  );
  await startAgent();

  const early = await open({ 'consent/a.yaml': app('1', 'risky-a') });
  await expect.poll(early.comment).toContain('comments `/trimtab approve careful`');
  await early.say(owner, '/trimtab approve careful');
  await early.say(visitor, '/trimtab approve careful');
  await expect.poll(early.comment).toMatch(/`owner` does not count: an author.*`visitor` does not count: they are no/s);
  await owner.call('PUT', `/teams/${team.id}/members/visitor`);
  await early.say(visitor, 'Now I am.');
  await expect.poll(early.comment).toContain('The 1 held step may run');
  early.push({ 'consent/a.yaml': app('2', 'risky-a') });
  await expect.poll(early.comment).toContain('the held steps have changed since');
  await early.say(visitor, '/trimtab approve careful');
  await expect.poll(early.comment).toContain('The 1 held step may run');

  const late = await open({
    'consent/b.yaml': app('1', 'risky-b'),
    ...declare('consent', { approvers: ['acme/platform', 'owner'] }),
  });
  await expect.poll(late.comment).toContain('owner may now approve held steps');
  await late.merge();
  await early.merge();
  await expect.poll(early.comment).toContain(': Applied.**');
  await expect.poll(late.comment).toContain('Merged, and held');
  expect([await value('risky-a'), await value('risky-b')]).toEqual(['2', undefined]);
  await late.say(visitor, '/trimtab approve careful');
  await expect.poll(() => value('risky-b')).toBe('1');
  await expect.poll(late.comment).toMatch(/Merged, and held.*comments `\/trimtab approve loosened-safeguard`/s);

  const history = await listHistory(cluster.client, { installation: 'consent', namespace: 'consent' });
  expect(history.slice(0, 2).map(({ consent }) => consent?.by)).toEqual(
    [2, 1].map((number) => `visitor on pull request ${number}`),
  );
});

test('production takes a commit once it has soaked in staging, and at once if staging has nothing to do', async () => {
  const after = [{ installation: 'staging', soak: '5s' }];
  const { root, open, pushToMain, startAgent, value } = await scene(
    cluster,
    forge,
    ['prod', 'staging'],
    {},
    {
      files: (declare) => declare('prod', {}, { after }),
    },
  );
  const [prod] = await Promise.all([startAgent('prod'), startAgent('staging')]);
  const waitsBecause = (message: string) =>
    expect
      .poll(async () => (await prod.status()).pending?.obstacle)
      .toMatchObject({ type: 'promotion', message: expect.stringContaining(message) });

  const pull = await open({ 'prod/app.yaml': app('1'), 'staging/app.yaml': app('1') });
  await expect.poll(pull.comment).toContain('waits until it is healthy in `staging` for `5s`');
  await pull.merge();
  await expect.poll(() => value('app', 'prod')).toBe('1');
  const [[taken], [tried]] = await Promise.all(
    ['prod', 'staging'].map((name) => listHistory(cluster.client, { installation: name, namespace: name })),
  );
  expect(Date.parse(taken!.startedAt) - Date.parse(tried!.startedAt)).toBeGreaterThanOrEqual(5000);

  // Nothing runs this Deployment, so it never becomes healthy.
  const stuck = pushToMain({ 'prod/app.yaml': app('2'), 'staging/web.yaml': deployment('web') });
  await waitsBecause('not healthy in staging');
  const description = `Last changed by ${stuck.slice(0, 12)}; healthy since 2020-01-01T00:00:00.000Z.`;
  const behindIt = pushToMain({ 'prod/app.yaml': app('3') });
  await expect.poll(async () => (await prod.status()).pending?.revision).toBe(behindIt);
  await forge.owner.call('POST', `${root}/statuses/${behindIt}`, {
    context: 'trimtab/staging/release',
    state: 'success',
    description,
  });
  await waitsBecause('not healthy in staging');
  expect(await value('app', 'prod')).toBe('1');

  const { stdout } = await trimtab(['status', '--all'], { cluster });
  expect(stdout).toMatch(/prod +\w{8} \(2 behind\) +waiting +healthy +\w{8} waits: It is not healthy in staging/);
  const [, command] = /To skip the wait, run: trimtab (.*)/.exec(
    (await trimtab(['status', '-n=prod'], { cluster })).stdout,
  )!;
  await trimtab(command!.split(' '), { cluster });
  await expect.poll(() => value('app', 'prod')).toBe('3');
  pushToMain({ 'prod/app.yaml': app('4') });
  await expect.poll(() => value('app', 'prod')).toBe('4');
});
