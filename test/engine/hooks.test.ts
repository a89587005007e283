import { expect, test } from 'vitest';
import { State } from '../../src/state/state.ts';
import { useCluster } from '../support/cluster.ts';
import { annotated, claim, configMap, deployment, job, manifest, secret } from '../support/manifests.ts';
import { asInput, createProject, outcomes, type Project, summarize } from '../support/project.ts';

const cluster = useCluster();

const hook = (object: object, phase: string, more: Record<string, string> = {}) =>
  annotated(object, { 'argocd.argoproj.io/hook': phase, ...more });
const inWave = (object: object, wave: number | string) =>
  annotated(object, { 'argocd.argoproj.io/sync-wave': `${wave}` });
const web = (version: number, state?: string) => deployment('web', { container: { image: `app:${version}` }, state });
const uidOf = async (project: Project, name: string) => (await project.get('Job', name))?.metadata.uid;
const runs = (plan: { steps: any[] }) => summarize(plan).filter((line) => /^run (?!Sync)/.test(line));

test('a failed PreSync hook stops the rollout and runs SyncFail, and hooks run once for each change', async () => {
  const others = [
    hook(job('smoke'), 'PostSync'),
    hook(job('page'), 'SyncFail'),
    annotated(job('wipe'), { 'helm.sh/hook': 'pre-delete' }),
    hook(configMap('skipped'), 'Skip'),
  ];
  const project = createProject(cluster, [web(1), hook(job('migrate', { state: 'Failed' }), 'PreSync'), ...others]);
  const failed = await project.tryApply();
  expect(outcomes(failed)).toMatchObject({ migrate: 'failed', web: 'skipped', smoke: 'skipped', page: 'done' });
  expect(failed.plan.notices).toMatchObject([{ message: expect.stringMatching(/wipe .*pre-delete.* never applied/) }]);
  expect(await project.get('Deployment', 'web')).toBeUndefined();
  const paged = await uidOf(project, 'page');
  expect(paged).toBeDefined();
  expect(runs(await project.plan())).toEqual(['run Job/migrate', 'run Job/smoke']);

  project.declare([web(1), hook(job('migrate'), 'PreSync'), ...others]);
  expect(summarize(await project.apply())).toEqual([
    `run Sync/${project.name}`,
    'run Job/migrate',
    'create Deployment/web',
    'run Job/smoke',
    'run Job/page',
  ]);
  expect(await project.remaining()).toEqual([]);
  expect([await uidOf(project, 'page'), await uidOf(project, 'wipe')]).toEqual([paged, undefined]);
  expect(await project.get('ConfigMap', 'skipped')).toBeUndefined();

  await project.kubectl('delete', 'deployment/web');
  expect(summarize(await project.apply())).toEqual(['create Deployment/web']);

  const migrated = await uidOf(project, 'migrate');
  project.declare([web(2), hook(job('migrate'), 'PreSync'), ...others]);
  await project.apply();
  expect(await uidOf(project, 'migrate')).not.toBe(migrated);
  expect(await project.remaining()).toEqual([]);

  project.declare([web(2)]);
  expect(summarize(await project.apply())).toEqual([]);
  const state = await State.read(cluster.client, { installation: project.name, namespace: 'trimtab-system' });
  expect([state.records('hooks').size, state.journal('hooks').size]).toEqual([0, 0]);
});

test('a wave waits for the health of the one before, also in a later apply', async () => {
  const database = (state?: string) => inWave(deployment('database', { state }), -1);
  const project = createProject(cluster, [
    inWave(configMap('late'), 2),
    database('CrashLoopBackOff'),
    configMap('mid'),
  ]);
  const brief = { wait: 'needed', timeout: 300 } as const;
  expect(outcomes(await project.tryApply(brief))).toMatchObject({
    database: 'unhealthy',
    mid: 'skipped',
    late: 'skipped',
  });
  expect(outcomes(await project.tryApply(brief))).toEqual({ mid: 'failed', late: 'skipped' });

  project.declare([inWave(configMap('late'), 2), database(), configMap('mid')]);
  const order = ['Deployment/database', 'ConfigMap/mid', 'ConfigMap/late'];
  const targets = (plan: any) => summarize(plan).map((line) => line.split(' ')[1]);
  expect(targets(await project.apply({ wait: 'needed' }))).toEqual(order);
  project.declare([]);
  expect(targets(await project.plan())).toEqual(order.toReversed());
});

test('what an earlier wave uses moves forward, and a wave that is no number is pointed out', async () => {
  const user = deployment('user', { container: { envFrom: [{ configMapRef: { name: 'used' } }] } });
  const project = createProject(cluster, [
    inWave(configMap('last'), 9),
    inWave(configMap('used'), 5),
    inWave(user, 'one'),
  ]);
  const plan = await project.plan();
  expect(summarize(plan).slice(1)).toEqual([
    'create ConfigMap/used',
    'create Deployment/user',
    'create ConfigMap/last',
  ]);
  expect(plan.steps.at(-1)!.needs).toContainEqual({ step: `Deployment.apps/${project.name}/user`, gate: 'healthy' });
  expect(plan.notices).toMatchObject([{ message: expect.stringContaining('no whole number') }]);
});

test("generateName, Helm's annotations, and deletion once the whole sync has succeeded", async () => {
  const generated = (phase: string) => hook({ ...job('x'), metadata: { generateName: 'check-' } }, phase);
  const helm = { 'helm.sh/hook': 'pre-install,pre-upgrade', 'helm.sh/hook-delete-policy': 'hook-succeeded' };
  const hooks = [
    generated('PostSync'),
    generated('PreSync'),
    annotated(secret('token', { token: 'hunter2' }), { ...helm, 'helm.sh/hook-weight': '-1' }),
  ];
  const project = createProject(cluster, [configMap('app'), ...hooks]);
  const plan = await project.apply();
  expect(runs(plan).map((line) => line.replace(/\w{8}$/, ''))).toEqual([
    'run Secret/token',
    'run Job/check-presync-',
    'run Job/check-postsync-',
  ]);
  expect(plan.steps.map(({ diff }) => diff).join()).not.toContain('hunter2');
  expect(await project.get('Secret', 'token')).toBeUndefined();
  project.declare([configMap('app', { key: 'other' }), ...hooks]);
  await project.apply();
  expect(JSON.parse(await project.kubectl('get', 'jobs', '-o', 'json')).items).toHaveLength(4);
  expect(await project.remaining()).toEqual([]);
});

test('no hook runs on adoption, ahead of a held change, or when it is sure to fail', async () => {
  const migrate = hook(job('migrate'), 'PreSync');
  const project = createProject(cluster, []);
  await project.apply();
  await project.kubectl('apply', '-f', '-', asInput(configMap('app'), claim('data')));
  project.declare([configMap('app'), claim('data'), migrate]);
  expect(runs(await project.apply())).toEqual([]);
  expect(await project.remaining()).toEqual([]);

  const other = claim('data');
  project.declare([configMap('app'), { ...other, spec: { ...other.spec, accessModes: ['ReadWriteMany'] } }, migrate]);
  expect(outcomes(await project.tryApply())).toMatchObject({ data: 'held', migrate: 'held' });
  expect(await uidOf(project, 'migrate')).toBeUndefined();

  project.declare([
    configMap('app'),
    claim('data'),
    hook(manifest('batch/v1', 'Job', 'empty', { spec: {} }), 'PostSync'),
  ]);
  expect((await project.plan()).problems).toMatchObject([
    { type: 'invalid', message: expect.stringContaining('cannot run'), position: { file: 'app.yaml' } },
  ]);
});

test('a manifest that becomes a hook is not deleted, and its run replaces it', async () => {
  const project = createProject(cluster, [configMap('app'), job('migrate'), job('wipe')]);
  await project.apply({ wait: 'all' });
  const before = await uidOf(project, 'migrate');
  const user = annotated(configMap('app'), { 'trimtab.dev/depends-on': 'Job/migrate' });
  project.declare([user, hook(job('migrate'), 'Sync'), annotated(job('wipe'), { 'helm.sh/hook': 'pre-delete' })]);
  expect(summarize(await project.apply({ timeout: 20_000 })).slice(1)).toEqual([
    'run Job/migrate',
    'update ConfigMap/app',
  ]);
  expect(await uidOf(project, 'migrate')).not.toBe(before);
  expect(await uidOf(project, 'wipe')).toBeDefined();
  expect(await project.remaining()).toEqual([]);
});

test("each App has its own syncs, a chart may have Argo CD's annotations, and delete hooks run on removal", async () => {
  const app = (name: string, spec = {}) => manifest('trimtab.dev/v1', 'App', name, { spec: { path: name, ...spec } });
  const chart = manifest('trimtab.dev/v1', 'HelmChart', 'web', { spec: { chart: 'chart', argocdAnnotations: true } });
  const project = createProject(cluster, [app('shop', { dependsOn: ['base'] }), app('base')]);
  project.folder.write({
    'base/all.yaml': [chart],
    'chart/Chart.yaml': { apiVersion: 'v2', name: 'web', version: '1.0.0' },
    'chart/templates/all.yaml': [
      inWave(configMap('a-late'), 1),
      configMap('early'),
      hook(configMap('seed'), 'PreSync'),
    ],
    'shop/all.yaml': [configMap('shop'), hook(configMap('migrate'), 'PreSync')],
    'shop/delete.yaml': [
      hook(secret('backup', { key: 'hunter2' }), 'PreDelete'),
      hook(configMap('wipe'), 'PostDelete'),
    ],
  });
  const ofObjects = (plan: any) => summarize(plan).filter((line) => /ConfigMap|Secret/.test(line));
  const first = await project.apply();
  expect([ofObjects(first), first.notices]).toEqual([
    [
      'run ConfigMap/seed',
      'create ConfigMap/early',
      'create ConfigMap/a-late',
      'run ConfigMap/migrate',
      'create ConfigMap/shop',
    ],
    [],
  ]);
  expect(await project.remaining()).toEqual([]);
  project.folder.write({ 'base/more.yaml': configMap('more') });
  expect(ofObjects(await project.apply())).toEqual(['create ConfigMap/more']);

  project.declare([app('base')]);
  project.folder.remove('shop');
  const held = await project.tryApply();
  expect(ofObjects(held.plan)).toEqual(['run Secret/backup', 'delete ConfigMap/shop', 'run ConfigMap/wipe']);
  expect(held.results.filter(({ outcome }) => outcome !== 'held')).toEqual([]);
  await project.apply({ allow: ['irreversible'] });
  expect((await project.get('Secret', 'backup')).data).toEqual({ key: btoa('hunter2') });
  expect([await project.get('ConfigMap', 'shop'), await project.get('ConfigMap', 'wipe')]).toEqual([
    undefined,
    expect.anything(),
  ]);
  expect(summarize(await project.apply())).toEqual([]);
  const state = await State.read(cluster.client, { installation: project.name, namespace: 'trimtab-system' });
  expect([state.records('hooks').size, state.journal('hooks').size]).toEqual([0, 0]);
});
