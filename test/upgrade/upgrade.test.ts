// The present build takes over from an earlier one, with the state, history and saved plans that it really wrote.
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { readOverview } from '../../src/state/overview.ts';
import { installationRef } from '../faults/declarations.ts';
import { type Agent, startAgent } from '../support/agent.ts';
import { useCluster } from '../support/cluster.ts';
import { forThisTest } from '../support/for-this-test.ts';
import { annotated, claim, configMap, installation, manifest, namespace, policy } from '../support/manifests.ts';
import { createFolder, createRepository } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';
import { buildOf, firstRelease } from './old-build.ts';
import { type Commands, createScene, defaulted, patiently, type Scene } from './scene.ts';

const defaultsWebhooks = ['exec-pods', 'tiers'].map((name) => `chaos.${name}.defaults.trimtab.dev`);
const inState = ['-n', installationRef.namespace];
const timeout = 600_000;

let oldBinary: string;
beforeAll(async () => {
  oldBinary = await buildOf(firstRelease);
});

/** Waits for several full passes, since a write that should not happen has no sign to wait for. */
async function letRun(agent: Agent) {
  const fullPasses = async () => {
    const metrics = await (await fetch(`${agent.url}/metrics`)).text();
    return Number(/^trimtab_pass_duration_seconds_count\{.*pass="full".*\} (\d+)/m.exec(metrics)?.[1] ?? 0);
  };
  await expect.poll(fullPasses, patiently).toBeGreaterThanOrEqual((await fullPasses()) + 3);
}

async function servedWebhooks({ cluster }: Scene) {
  const kind = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'MutatingWebhookConfiguration' };
  return (await cluster.client.list(kind)).map(({ metadata }) => metadata.name);
}

async function expectEmptyPlan({ repository }: Scene, { json }: Commands) {
  for (const flags of [[], ['--exhaustive']]) {
    expect(await json('plan', repository.path, ...flags)).toMatchObject({ steps: [], problems: [] });
  }
}

async function readHistory({ json }: Commands, summaries: { number: number }[]) {
  const entries = [];
  for (const { number } of summaries) entries.push(await json('history', String(number), ...inState));
  return entries;
}

/** With no commit, the present build has nothing to ask, and writes only the address at which it serves the Defaults. */
async function expectQuietTakeOver(scene: Scene, old: Commands) {
  const { cluster, repository } = scene;
  const present = scene.commandsOf();
  const summaries = await old.json('history', ...inState);
  const entries = await readHistory(old, summaries);
  expect(entries.flatMap(({ plan }) => plan.steps.map(({ id }: any) => id))).toContain('Secret/chaos/vault');
  const [before, start] = [await scene.snapshot(), Date.now()];

  await expectEmptyPlan(scene, present);
  await present.succeed('apply', repository.path, '--yes');
  expect(scene.writesSince(start)).toEqual([]);

  const agent = await present.startAgent();
  await expect.poll(() => servedWebhooks(scene), patiently).toEqual(defaultsWebhooks);
  await letRun(agent);
  await expect
    .poll(() => readOverview(cluster.client, installationRef), patiently)
    .toMatchObject({ sync: 'synced', revision: repository.git('rev-parse', 'HEAD'), errors: [] });
  await expectEmptyPlan(scene, present);
  const statuses = cluster.writes().filter(({ at, target }) => at >= start && target.name === 'trimtab.chaos.status');
  expect(statuses.length).toBeGreaterThan(0);
  expect(statuses.flatMap(({ request }) => JSON.parse(request.data.json).pending ?? [])).toEqual([]);
  const written = [...new Set(scene.writesSince(start).map(({ target }) => target.name))].sort();
  const after = await scene.snapshot();

  expect(await present.json('history', ...inState)).toEqual(expect.arrayContaining(summaries));
  expect(await readHistory(present, summaries)).toEqual(entries);
  expect(await present.succeed('history', String(summaries.at(-1).number), ...inState)).toContain('vault');
  await agent.stop();
  return { before, after, written };
}

test('an agent takes over from the old agent, and changes nothing', { timeout }, async () => {
  const scene = await createScene({ manifests: [configMap('plain'), defaulted] });
  const { client } = scene.cluster;
  const old = scene.commandsOf(oldBinary);
  const agent = await old.startAgent();
  const approveAll = async () => {
    const { sync, pending, approval } = await readOverview(client, installationRef);
    // The plan may change between the look and the approval, and is then approved at the next look.
    if (pending && !approval) await old.succeed('approve', pending.digest, ...inState).catch(() => {});
    const tiered = await client.get<any>({ ...defaulted, ...installationRef, name: 'tiered' });
    return [sync, tiered?.spec.minReadySeconds, await servedWebhooks(scene)];
  };
  await expect.poll(approveAll, patiently).toEqual(['synced', 1, defaultsWebhooks]);
  await letRun(agent);
  await expectEmptyPlan(scene, old);
  await agent.stop();

  const { before, after, written } = await expectQuietTakeOver(scene, old);
  expect(before).toMatchObject({ scripts: ['service-account-create app'], cloudWrites: 2 });
  expect(after).toEqual(before);
  expect(written).toEqual(defaultsWebhooks);
});

test('an agent takes over from the old apply, whose saved plan still applies', { timeout }, async () => {
  const scene = await createScene();
  const { cluster, fleet, repository } = scene;
  const [old, present] = [scene.commandsOf(oldBinary), scene.commandsOf()];
  await old.succeed('apply', repository.path, '--yes');
  await expectEmptyPlan(scene, old);

  const next = createFolder();
  const saved = join(createFolder().path, 'plan.json');
  const changed = scene.filesOf({ release: 1, cloudPolicy: 'strict', password: 1 });
  repository.git('clone', '--quiet', '.', next.path);
  next.write(Object.fromEntries(['store.yaml', 'nodes.yaml', 'sealed.yaml'].map((file) => [file, changed[file]!])));
  await old.succeed('plan', next.path, `--out=${saved}`);

  const { before, after, written } = await expectQuietTakeOver(scene, old);
  expect(before).toMatchObject({ scripts: ['service-account-create app'], cloudWrites: 2 });
  // This is the first agent, so it also issues the certificate with which it serves the Defaults.
  expect(after).toMatchObject(before);
  expect(written).toEqual([...defaultsWebhooks, 'trimtab-chaos-admission']);

  const start = Date.now();
  await present.succeed('apply', next.path, `--plan=${saved}`);
  expect(['one', 'two'].map((name) => fleet.carried(name))).toEqual(['strict', 'strict']);
  expect(await cluster.kubectl('get', 'configmap/store', ...inState, '-ojsonpath={.data.release}')).toBe('r1');
  const hooks = scene.writesSince(start).filter(({ verb, target }) => target.kind === 'Job' && verb !== 'delete');
  expect(hooks.map(({ request }) => request.metadata.annotations.release)).toEqual(['r1']);
  // The plan was the consent to its declarations as well, so none is left to accept.
  expect(await present.json('plan', next.path)).toMatchObject({ steps: [], problems: [] });
});

describe('steps that the old build held', () => {
  const cluster = useCluster({ controllers: false });
  const bulk = Array.from({ length: 12 }, (_, index) => `bulk-${index}`);
  const chart = (release: string) =>
    manifest('trimtab.dev/v1', 'HelmChart', 'store', { spec: { chart: 'chart', values: { release } } });

  /** The old build applies one commit. The next has steps that are held in four ways, and one that is not. */
  async function prepare(name: string) {
    const repository = createRepository({
      'installation.yaml': installation(name, { mode: 'OwnNamespace', namespace: name, sync: { interval: '1s' } }),
      'policy.yaml': policy(
        'careful',
        'hold',
        "step.cause == 'repository' && step.action == 'update' && step.target.name in ['guarded', 'settings']",
      ),
      'chart/Chart.yaml': { apiVersion: 'v2', name: 'store', version: '1.0.0' },
      'chart/templates/settings.yaml': configMap('settings', { value: 'v{{ .Values.release }}' }),
      'store.yaml': chart('1'),
      'kept.yaml': [namespace(name), configMap('free', { value: 'v1' }), configMap('guarded', { value: 'v1' })],
      'leaving.yaml': [claim('data'), ...bulk.map((one) => configMap(one))],
    });
    const run = (binary: string | undefined, ...args: string[]) => trimtab(args, { cluster, binary });
    expect(await run(oldBinary, 'apply', repository.path, '--yes', '--new', '--no-wait')).toMatchObject({
      exitCode: 0,
    });
    repository.remove('leaving.yaml');
    repository.commit({
      'store.yaml': chart('2'),
      'kept.yaml': [namespace(name), configMap('free', { value: 'v2' }), configMap('guarded', { value: 'v2' })],
    });
    const held = [...bulk, 'guarded', 'settings'].map((one) => `ConfigMap/${name}/${one}`);
    held.push(`PersistentVolumeClaim/${name}/data`);

    async function expectStillHeld() {
      const { steps } = JSON.parse((await run(undefined, 'plan', repository.path, '--format=json')).stdout);
      const heldNow = steps.filter(({ heldBy }: any) => heldBy.length > 0).map(({ id }: any) => id);
      expect(heldNow.sort()).toEqual(held.sort());
      const { items } = JSON.parse(await cluster.kubectl('get', 'configmaps,pvc', '-n', name, '-ojson'));
      const values = Object.fromEntries(items.map(({ metadata, data }: any) => [metadata.name, data?.value]));
      expect(values).toMatchObject({ free: 'v2', guarded: 'v1', settings: 'v1' });
      expect(Object.keys(values)).toEqual(expect.arrayContaining([...bulk, 'data']));
    }
    return { repository, run, held, expectStillHeld };
  }

  test('stay held when its saved plan is applied', async () => {
    const { repository, run, expectStillHeld } = await prepare('saved');
    const saved = join(createFolder().path, 'plan.json');
    expect(await run(oldBinary, 'plan', repository.path, `--out=${saved}`)).toMatchObject({ exitCode: 0 });
    expect(await run(undefined, 'apply', repository.path, `--plan=${saved}`)).toMatchObject({ exitCode: 3 });
    await expectStillHeld();
  });

  test('stay held under an agent, until they are approved', async () => {
    const { repository, run, held, expectStillHeld } = await prepare('held');
    expect(await run(oldBinary, 'apply', repository.path, '--yes')).toMatchObject({ exitCode: 3 });
    await expectStillHeld();

    await letRun(await forThisTest(startAgent([`--repo=${repository.path}`], { cluster })));
    const overview = () => readOverview(cluster.client, { installation: 'held', namespace: 'held' });
    const heldSteps = async () => [...new Set((await overview()).pending?.held.map(({ step }) => step))].sort();
    await expect.poll(heldSteps).toEqual(held.sort());
    await expectStillHeld();

    expect(await run(undefined, 'approve', (await overview()).pending!.digest, '-n', 'held')).toMatchObject({
      exitCode: 0,
    });
    await expect.poll(overview).toMatchObject({ sync: 'synced' });
    expect(await cluster.kubectl('get', 'configmap/settings', '-n', 'held', '-ojsonpath={.data.value}')).toBe('v2');
  });
});

describe('hooks that the old build applied as manifests', () => {
  const cluster = useCluster({ controllers: false });

  test('neither run nor are deleted until the next change', { timeout }, async () => {
    const hooks = [
      annotated(configMap('migrate'), {
        'argocd.argoproj.io/hook': 'PreSync',
        'argocd.argoproj.io/hook-delete-policy': 'HookSucceeded',
      }),
      annotated(configMap('wipe'), { 'helm.sh/hook': 'pre-delete' }),
    ];
    const app = (key: string) => annotated(configMap('app', { key }), { 'argocd.argoproj.io/sync-wave': '1' });
    const folder = createFolder({
      'all.yaml': [installation('hooked', { defaultNamespace: 'default' }), ...hooks],
      'app.yaml': app('1'),
    });
    const steps = async () =>
      JSON.parse((await trimtab(['plan', folder.path, '--format=json'], { cluster })).stdout).steps;
    const apply = async (binary?: string) =>
      expect((await trimtab(['apply', folder.path, '--yes'], { cluster, binary })).exitCode).toBe(0);
    const names = () => cluster.kubectl('get', 'configmaps', '-n', 'default', '-ojsonpath={.items[*].metadata.name}');
    await apply(oldBinary);
    expect(await steps()).toEqual([]);
    await apply();
    expect(await names()).toBe('app migrate wipe');

    folder.write({ 'app.yaml': app('2') });
    await apply();
    expect([await names(), await steps()]).toEqual(['app wipe', []]);
  });
});
