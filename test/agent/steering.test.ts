import { randomBytes } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { readControl } from '../../src/state/control.ts';
import { historyLimits, listHistory, readHistoryEntry, recordSync } from '../../src/state/history.ts';
import { nodePolicy, policyPath, startFleet } from '../node-policies/fleet.ts';
import { useCluster } from '../support/cluster.ts';
import {
  annotated,
  claim,
  configMap,
  deployment,
  inNamespace,
  job,
  manifest,
  namespace,
  policy,
} from '../support/manifests.ts';
import { trimtab } from '../support/trimtab.ts';
import { scene } from './scene.ts';

const cluster = useCluster({ controllers: false });
const app = (key: string) => ({ 'app.yaml': configMap('app', { key }) });
const waitsFor = (type: string, revision?: string) => ({
  pending: { obstacle: { type }, ...(revision && { revision }) },
});

test('manual approval consents to one plan, once, and a commit cannot switch it off', async () => {
  const { start, reaches, push, value, edit, run, declare, installationRef } = await scene(
    cluster,
    'manual',
    app('1'),
    {
      sync: { approval: 'manual' },
    },
  );
  await start();
  const approveWhen = async (expected: object) => {
    const { pending } = await reaches(expected);
    expect((await run('approve', pending!.digest.slice(0, 8), '--reason=checked')).exitCode).toBe(0);
    await reaches({ revision: pending!.revision, sync: 'synced', approval: undefined });
    return pending!.digest;
  };
  await reaches(waitsFor('approval'));
  expect(await value('app')).toBeUndefined();
  await approveWhen(waitsFor('approval'));

  const { pending: stale } = await reaches(waitsFor('approval', await push(app('overtaken'))));
  const second = await push(app('2'));
  await reaches(waitsFor('approval', second));
  expect(await run('approve', stale!.digest)).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('The waiting plan is'),
  });
  expect((await run('status', '--plan')).stdout).toMatch(/\+ +key: "2"/);
  await edit('app', 'by hand');
  await expect.poll(() => value('app')).toBe('1');
  const digest = await approveWhen(waitsFor('approval', second));
  expect((await listHistory(cluster.client, installationRef))[0]).toMatchObject({
    digest,
    consent: { by: expect.stringMatching(/\w/), reason: 'checked' },
  });

  await approveWhen(waitsFor('approval', await push(app('1'))));
  await reaches({ pending: { digest, revision: await push(app('2')) } });
  await reaches({
    pending: {
      revision: await push(declare({ sync: { approval: 'auto' } })),
      held: [{ policy: 'loosened-safeguard' }],
    },
  });
  expect(await value('app')).toBe('1');
});

test('held steps, windows, reported drift and signers', async () => {
  const files = { ...app('1'), 'claim.yaml': claim('data') };
  const { repository, start, reaches, push, value, edit, run, declare } = await scene(cluster, 'gates', files, {
    sync: { drift: 'report' },
  });
  const agent = await start();
  await reaches({ sync: 'synced' });
  await edit('app', 'by hand');
  await reaches({ sync: 'drifted', drift: [{ target: { name: 'app' }, by: ['kubectl-edit'] }] });

  repository.remove('claim.yaml');
  const revision = await push({ 'other.yaml': configMap('other') });
  const { pending } = await reaches({ revision, sync: 'waiting', pending: { held: [{ policy: 'data-loss' }] } });
  expect([await value('other'), await value('app')]).toEqual(['value', 'by hand']);
  expect(await run('status', '--wait', '--timeout=1ms')).toMatchObject({
    exitCode: 3,
    stderr: expect.stringContaining('Waiting: Some steps are held'),
  });
  // Only the digest that can be approved is announced, and not that of the plan before its other steps ran.
  expect(agent.stderr().match(/(?<=trimtab approve )\w+/g)).toEqual([pending!.digest]);
  await run('approve', pending!.digest);
  await reaches({ sync: 'drifted', objects: 2 });
  await edit('app', '1');
  await reaches({ drift: [] });

  // Closed now, and open again in five seconds.
  const closedAt = new Date(Date.now() - 1000);
  const schedule = `${closedAt.getUTCSeconds()} ${closedAt.getUTCMinutes()} ${closedAt.getUTCHours()} * * *`;
  const windows = [{ kind: 'deny', schedule, duration: '6s' }];
  const signers = ['ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA'];
  await reaches({ revision: await push(declare({ sync: { windows } })) });
  const late = await push({ ...app('2'), ...declare({ sync: { windows, signers } }) });
  await expect.poll(() => value('app')).toBe('2');
  expect(Date.now()).toBeGreaterThan(closedAt.getTime() + 5000);

  await reaches({
    revision: late,
    ...waitsFor('unsigned', await push({ ...app('3'), ...declare({ sync: { windows } }) })),
  });
  expect(await value('app')).toBe('2');
});

test('an emergency: suspend, apply by hand, resume, roll back', async () => {
  const { repository, start, reaches, push, value, edit, run, installationRef } = await scene(
    cluster,
    'emergency',
    app('1'),
  );
  await start();
  const { revision: good } = await reaches({ sync: 'synced' });
  await reaches({ revision: await push(app('2')), sync: 'synced' });

  repository.write(app('hotfix'));
  const apply = () => trimtab(['apply', repository.path, '--yes'], { cluster });
  expect(await apply()).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('trimtab suspend') });
  await run('suspend', '--reason=incident');
  expect((await apply()).exitCode).toBe(0);
  expect((await listHistory(cluster.client, installationRef))[0]).toMatchObject({
    dirty: true,
    by: expect.not.stringContaining('pid'),
  });
  await reaches({ suspended: { reason: 'incident' }, ...waitsFor('suspended', await push(app('3'))) });

  const unasked = await run('resume');
  expect(unasked).toMatchObject({ exitCode: 1, stdout: expect.stringMatching(/- +key: hotfix\n.*\+ +key: "3"/) });
  expect(await value('app')).toBe('hotfix');
  await run('resume', '--yes');
  await expect.poll(() => value('app')).toBe('3');

  expect((await run('rollback', 'no-such-tag', '--yes')).exitCode).toBe(1);
  expect(await run('rollback', 'HEAD~2', '--yes')).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/\+ +key: "1"/),
  });
  const head = await push(app('4'));
  await reaches({ revision: good, head, sync: 'synced', pinned: { revision: good } });
  await edit('app', 'by hand');
  await expect.poll(() => value('app')).toBe('1');
  await run('resume', '--yes');
  await reaches({ revision: head, sync: 'synced' });
  await expect.poll(() => readControl(cluster.client, installationRef)).toEqual({});
});

test('upkeep waits for no suspension, window or git, and prunes nothing meanwhile', async () => {
  const fleet = await startFleet(cluster.client);
  onTestFinished(() => fleet.stop());
  const games = nodePolicy('games', { nodeSelector: 'pool=game', securityPolicy: policyPath('edge') });
  const sync = { windows: [{ kind: 'deny', schedule: '* * * * *', duration: '1h' }] };
  const { repository, start, reaches, value, run } = await scene(
    cluster,
    'upkeep',
    { ...app('1'), 'games.yaml': games },
    { sync },
  );
  expect((await trimtab(['apply', repository.path, '--yes', '--new'], { cluster, env: fleet.env })).exitCode).toBe(0);
  await run('suspend');
  await start({ url: `${repository.path}/gone`, env: fleet.env });
  await reaches({ errors: expect.arrayContaining([expect.objectContaining({ area: 'git' })]) });
  await fleet.addNode('joined', { pool: 'game' });
  await expect.poll(() => fleet.carried('joined')).toBe('edge');
  expect(await value('app')).toBe('1');
});

test('under the generated rights it says what a commit lacks, and the command that it names mends that', async () => {
  const rules = [{ apiGroups: [''], resources: ['services'], verbs: ['get'] }];
  const rbac = 'rbac.authorization.k8s.io';
  const files = {
    ...app('1'),
    'namespace.yaml': namespace('shop'),
    'roles.yaml': [
      manifest(`${rbac}/v1`, 'Role', 'reader', { rules }),
      manifest(`${rbac}/v1`, 'RoleBinding', 'reader', {
        roleRef: { apiGroup: rbac, kind: 'Role', name: 'reader' },
        subjects: [{ kind: 'ServiceAccount', name: 'default', namespace: 'shop' }],
      }),
    ],
    'web.yaml': inNamespace('shop', deployment('web')),
  };
  const spec = { mode: 'SingleNamespace', targetNamespaces: ['shop'] };
  const { repository, start, reaches, push, run } = await scene(cluster, 'least', files, spec);
  const install = ['install', repository.path, `--repo=${repository.path}`, '--image=example.test/trimtab:1'];
  expect(await trimtab([...install, '--new'], { cluster, input: 'n\n' })).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining('create Deployment shop/web'),
  });
  expect(await cluster.kubectl('-n', 'least', 'get', 'deployments', '-o', 'name')).toBe('');
  await cluster.kubectl('label', 'namespace', 'least', 'pod-security.kubernetes.io/warn=restricted');
  const exported = await trimtab([...install, '--export']);
  await cluster.kubectl('apply', '--server-side', '--warnings-as-errors', '-f', '-', { input: exported.stdout });

  const can = (...what: string[]) =>
    cluster.kubectl('auth', 'can-i', '--as=system:serviceaccount:least:trimtab-least', ...what).catch(() => 'no');
  const asked = [
    ['patch', 'deployments', '-n=shop'],
    ['get', 'secrets', '-n=shop'],
    ['list', 'configmaps', '-n=default'],
    ['delete', 'namespace/default'],
    ['escalate', 'role/other', '-n=shop'],
  ];
  await expect.poll(() => Promise.all(asked.map((what) => can(...what)))).toEqual(['yes', 'no', 'no', 'no', 'no']);
  const kubeconfig = await cluster.kubeconfigForAccount('least', 'trimtab-least');
  expect((await trimtab(['status'], { cluster: { kubeconfig } })).stderr).toContain('namespace with -n');
  const agent = await start({ kubeconfig });
  await reaches({ sync: 'synced', objects: 5, errors: [] });

  const revision = await push({ 'job.yaml': job('migrate') });
  const lacking = { area: 'rights', message: expect.stringMatching(/may not create, .* jobs.batch in shop/) };
  const { errors } = await reaches({ errors: expect.arrayContaining([lacking]) });
  const command = errors!.find(({ area }) => area === 'rights')!.message.split('with: trimtab ')[1]!;
  expect(await trimtab([...command.split(' '), '--yes', '--no-wait'], { cluster, cwd: repository.path })).toMatchObject(
    {
      exitCode: 0,
    },
  );
  await reaches({ revision, sync: 'synced', objects: 6, errors: [] });

  await agent.stop();
  expect((await run('uninstall', '--yes')).exitCode).toBe(0);
  const kinds = 'deployments,services,serviceaccounts,pdb,roles,rolebindings,clusterroles,clusterrolebindings';
  expect(await cluster.kubectl('get', kinds, '-A', '-l', 'trimtab.dev/agent', '-o', 'name')).toBe('');
  expect(await cluster.kubectl('-n', 'shop', 'get', 'deployments', '-o', 'name')).toBe('deployment.apps/web');
});

test('the history is bounded in entries and in size, and repairs do not push commits out', async () => {
  const { installationRef } = await scene(cluster, 'bounded', {});
  const record = (cause: string, diffs: string[]) => {
    const steps = diffs.map((diff, id) => ({ id: String(id), action: 'update', cause, diff }));
    const plan: any = { digest: 'd', steps, problems: [], verdicts: [], notices: [] };
    return recordSync(cluster.client, installationRef, {
      startedAt: new Date(),
      by: 'test',
      plan,
      results: steps.map(({ id }) => ({ step: id, outcome: 'done' })),
    });
  };
  await record(
    'repository',
    Array.from({ length: 100 }, () => randomBytes(20_000).toString('hex')),
  );
  for (let index = 0; index < historyLimits.repairs + 2; index++) await record('drift', ['']);
  expect(await listHistory(cluster.client, installationRef)).toHaveLength(historyLimits.repairs + 1);
  const { plan } = (await readHistoryEntry(cluster.client, installationRef, 1))!;
  expect([plan.shortened, plan.steps.length, plan.steps[0]!.diff.length]).toEqual([true, 100, 40_000]);
});

test('a change to an ignored field needs approval, and the plan omits drift that is only reported', async () => {
  const ignoring = (key: string) => ({
    'free.yaml': annotated(configMap('free', { key }), { 'trimtab.dev/ignore': 'data.key' }),
  });
  const sync = { approval: 'manual', drift: 'report' };
  const { start, reaches, push, edit, run } = await scene(
    cluster,
    'unseen',
    { ...app('1'), ...ignoring('1') },
    { sync },
  );
  await start();
  await run('approve', (await reaches(waitsFor('approval'))).pending!.digest);
  const { revision: first } = await reaches({ sync: 'synced' });
  await edit('app', 'by hand');
  await reaches({ sync: 'drifted' });

  const revision = await push(ignoring('2'));
  const { pending } = await reaches({ revision: first, ...waitsFor('approval', revision) });
  expect(pending).toMatchObject({ totals: { update: 1 } });
  expect((await run('status', '--plan')).stdout).toMatch(/unseen\/free \(only the manifest changes.*\+ +key: "2"/s);
  await run('approve', pending!.digest);
  await reaches({ revision, sync: 'drifted', approval: undefined });
  await reaches({ revision: await push({ 'README.md': 'No manifest changes.' }) });
});

test('a denied repair is shown as denied, and only the command that the status names lets it run', async () => {
  const rule = policy('no-repairs', 'deny', 'step.cause == "drift"');
  const { start, reaches, value, edit, run } = await scene(cluster, 'denied', { ...app('1'), 'policy.yaml': rule });
  await start();
  await reaches({ sync: 'synced' });
  await edit('app', 'by hand');
  const { pending } = await reaches({ ...waitsFor('denied'), drift: [{ target: { name: 'app' } }] });
  const named = /trimtab (approve \w+ --allow=no-repairs .*--reason) TEXT/.exec((await run('status')).stdout)![1]!;
  expect(await run('approve', pending!.digest)).toMatchObject({ exitCode: 4, stdout: '' });
  expect((await run(...named.split(' '), 'checked')).exitCode).toBe(0);
  await expect.poll(() => value('app')).toBe('1');
});
