import { expect, test } from 'vitest';
import { refOf } from '../../src/model/object.ts';
import { modules } from '../../src/modules/index.ts';
import { ReviewPlanner } from '../../src/review/planner.ts';
import { readOverview } from '../../src/state/overview.ts';
import { startAgent } from '../support/agent.ts';
import { useCluster } from '../support/cluster.ts';
import { forThisTest } from '../support/for-this-test.ts';
import {
  annotated,
  claim,
  configMap,
  definition,
  deployment,
  inNamespace,
  installation,
  job,
  manifest,
  namespace,
  secret,
} from '../support/manifests.ts';
import { asInput } from '../support/project.ts';
import { type Contents, createFolder, createRepository } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';

const cluster = useCluster();
const flux = 'kustomize.toolkit.fluxcd.io';
const installationRef = { installation: 'shop', namespace: 'trimtab-system' };

test('in the shadow the agent writes nothing and reviews are exact; switching over restarts nothing', async () => {
  const { client } = cluster;
  const web = (image: string) =>
    deployment('web', { container: { image, envFrom: [{ secretRef: { name: 'login' } }] } });
  const objects = [web('app:1'), secret('login', { password: 'hunter2' }), configMap('quiet'), claim('data')];
  const chart = (size: number) =>
    manifest('trimtab.dev/v1', 'HelmChart', 'cache', { spec: { chart: 'chart', values: { size } } });
  const declare = (shadow: boolean) =>
    installation('shop', { defaultNamespace: 'shop', sync: { interval: '1s', shadow } });
  const repository = createRepository({
    'trimtab.yaml': declare(true),
    'app.yaml': objects,
    'migrate.yaml': annotated(job('migrate'), { 'argocd.argoproj.io/hook': 'PreSync' }),
    'cache.yaml': chart(1),
    'chart/Chart.yaml': { apiVersion: 'v2', name: 'cache', version: '1.0.0' },
    'chart/templates/all.yaml': configMap('cached', { size: 's{{ .Values.size }}' }),
  });

  // What Flux would have in the cluster.
  const names = { kind: 'Kustomization', plural: 'kustomizations' };
  await client.create({
    ...definition(flux, undefined, { names }),
    metadata: { name: `kustomizations.${flux}`, annotations: {} },
  });
  for (const name of ['shop', 'flux-system', 'trimtab-system']) await client.create(namespace(name));
  await cluster.kubectl('wait', '--for=condition=established', `crd/kustomizations.${flux}`);
  await cluster.kubectl(
    'create',
    '-n',
    'flux-system',
    '-f',
    '-',
    asInput(manifest(`${flux}/v1`, 'Kustomization', 'apps'), deployment('kustomize-controller')),
  );
  await client.rediscover();
  const labels = { [`${flux}/name`]: 'apps', [`${flux}/namespace`]: 'flux-system' };
  const applied = [...objects, configMap('cached', { size: 's1' })].map((one) =>
    inNamespace('shop', { ...one, metadata: { ...one.metadata, labels } }),
  );
  await cluster.kubectl(
    'apply',
    '--server-side',
    '--field-manager=kustomize-controller',
    '-f',
    '-',
    asInput(...applied),
  );
  await cluster.kubectl('rollout', 'status', '-n', 'shop', 'deployment/web');
  const live = () => Promise.all(applied.map((one) => client.get<any>(refOf(one))));
  const pods = async () =>
    (await client.list({ apiVersion: 'v1', kind: 'Pod' }, { namespace: 'shop' })).map(({ metadata }) => metadata.uid);
  const [before, podsBefore] = [await live(), await pods()];

  await forThisTest(startAgent([`--repo=${repository.path}`, '--installation=shop'], { cluster }));
  const status = () => readOverview(client, installationRef);
  await expect.poll(status).toMatchObject({ shadow: true, sync: 'synced', objects: 0, errors: [] });
  expect(await trimtab(['apply', repository.path, '--yes'], { cluster })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('sync.shadow'),
  });

  expect(await trimtab(['plan', repository.path, '--detailed-exitcode'], { cluster })).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/no changes.*\nShadow mode/),
  });

  const planner = new ReviewPlanner({ installationRef, clone: repository.path, path: '.' }, client, modules);
  const base = repository.git('rev-parse', 'main');
  function propose(files: Contents) {
    const clone = createFolder();
    repository.git('worktree', 'add', '--quiet', '--detach', clone.path, base);
    clone.write(files);
    repository.git('-C', clone.path, 'add', '--all');
    repository.git('-C', clone.path, 'commit', '--quiet', '--message=Change');
    const head = repository.git('-C', clone.path, 'rev-parse', 'HEAD');
    return planner.plan({ base, head, merge: head });
  }

  expect(await propose({ 'README.md': 'Words.' })).toMatchObject({ verdict: 'passed', headline: 'No changes.' });
  const changing = await propose({ 'app.yaml': [web('app:2'), objects[1], objects[2]] });
  expect(Object.keys(changing.shown.steps).filter((id) => !id.includes('/sync/'))).toEqual([
    'Deployment.apps/shop/web',
    'PersistentVolumeClaim/shop/data',
  ]);
  expect(changing.markdown).toMatch(/- +image: app:1\n\+ +image: app:2/);
  expect(changing.markdown).toMatch(/PreSync hook/);
  expect(changing.markdown).toMatch(/data-loss/);
  expect(changing.markdown).not.toMatch(/adopt|fluxcd|trimtab\.dev\/installation|quiet|cached|hunter2/);
  const charted = await propose({ 'cache.yaml': chart(2) });
  expect(charted.markdown).toMatch(/- +size: s1\n\+ +size: s2/);
  expect(charted.markdown).not.toMatch(/adopt|fluxcd|web/);
  expect((await propose({ 'trimtab.yaml': declare(false) })).markdown).toMatch(/competing-reconciler/);

  const ignored = repository.commit({ 'more.yaml': configMap('more') });
  await expect.poll(status).toMatchObject({ revision: ignored, sync: 'synced', objects: 0 });
  expect(await client.get(refOf(inNamespace('shop', configMap('more'))))).toBeUndefined();
  expect((await live()).map(({ metadata }) => metadata.labels)).toEqual(applied.map(() => labels));

  repository.remove('more.yaml');
  const revision = repository.commit({ 'trimtab.yaml': declare(false) });
  await expect.poll(status).toMatchObject({ revision, pending: { obstacle: { type: 'held' } } });
  await cluster.kubectl('scale', '-n', 'flux-system', 'deployment/kustomize-controller', '--replicas=0');
  await expect.poll(status).toMatchObject({ revision, sync: 'synced', objects: applied.length });
  expect((await status()).shadow).toBeUndefined();
  const after = await live();
  expect(after.map(({ metadata, data }) => [metadata.uid, data])).toEqual(
    before.map(({ metadata, data }) => [metadata.uid, data]),
  );
  expect(await pods()).toEqual(podsBefore);
});
