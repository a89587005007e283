// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Flux's variables
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import type { Plan } from '../../src/model/plan.ts';
import { programPath } from '../../src/programs/index.ts';
import { chartYaml } from '../charts/shop.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, deployment, inNamespace, manifest, namespace, secret } from '../support/manifests.ts';
import { type Contents, createFolder, createRepository } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';
import { application, cascading, destination, helmRelease, interpreting, kustomization, repoURL } from './fixtures.ts';

const cluster = useCluster({ controllers: false });

function estate(name: string, files: Contents, spec = {}) {
  const repository = createRepository({ 'cluster/trimtab.yaml': interpreting(name, spec), ...files });
  const cache = createFolder().path;
  const run = (command: string, ...args: string[]) =>
    trimtab([command, `${repository.path}/cluster`, ...args], { cluster, cache });
  return {
    ...repository,
    run,
    plan: async (): Promise<Plan> => JSON.parse((await run('plan', '--format=json')).stdout),
    async apply(...args: string[]) {
      const { exitCode, stdout, stderr } = await run('apply', '--yes', '--new', '--no-wait', ...args);
      expect(exitCode, stdout + stderr).toBe(0);
      return stdout + stderr;
    },
    get: (kind: string, object: string, apiVersion = 'v1') =>
      cluster.client.get<any>({ apiVersion, kind, namespace: name, name: object }),
  };
}

test('a HelmRelease takes over the release that Flux made, and no pod restarts', async () => {
  const web = deployment('{{ .Values.name }}');
  web.spec.template.metadata.labels.chart = '{{ .Chart.Version | replace "+" "_" }}';
  const chart = {
    'chart/templates/web.yaml': JSON.stringify(web).replaceAll('\\"', '"'),
    'chart/templates/login.yaml': secret('login', {
      password: '{{ .Values.password }}',
      token: '{{ randAlphaNum 20 }}',
    }),
    'chart/templates/hook.yaml': configMap(
      'hook',
      {},
      { metadata: { annotations: { 'helm.sh/hook': 'pre-upgrade' } } },
    ),
  };
  // As helm-controller does, with the artifact's digest in the chart's version and the record in its own namespace.
  const theirs = createFolder({ ...chart, 'chart/Chart.yaml': chartYaml('app', '1.0.0+0a1b2c3d4e5f') });
  await Promise.all(['taken', 'taken-flux'].map((name) => cluster.client.apply(namespace(name))));
  const flags = ['-n', 'taken', '--set', 'name=web,password=hush', '--kubeconfig', cluster.kubeconfig];
  await execa(await programPath('helm'), ['install', 'taken-app', `${theirs.path}/chart`, ...flags], {
    env: { HOME: theirs.path },
  });
  const record = await cluster.client.get<any>({
    apiVersion: 'v1',
    kind: 'Secret',
    namespace: 'taken',
    name: 'sh.helm.release.v1.taken-app.v1',
  });
  const { name, labels } = record.metadata;
  await cluster.client.create({ ...record, metadata: { name, labels, namespace: 'taken-flux' } });
  await cluster.kubectl('-n', 'taken', 'delete', 'secret', name);

  const inFlux = { namespace: 'taken-flux' };
  const app = estate('taken', {
    ...chart,
    'chart/Chart.yaml': chartYaml(),
    'cluster/a.yaml': [
      kustomization('a', { postBuild: { substituteFrom: [{ kind: 'Secret', name: 'settings' }] } }, inFlux),
      inNamespace('taken-flux', secret('settings', { PASSWORD: 'hush' })),
    ],
    'apps/a/a.yaml': helmRelease(
      'app',
      { targetNamespace: 'taken', values: { name: 'web', password: '${PASSWORD}' } },
      inFlux,
    ),
  });
  const state = async () => {
    const [{ metadata, spec }, { data }] = [
      await app.get('Deployment', 'web', 'apps/v1'),
      await app.get('Secret', 'login'),
    ];
    return { uid: metadata.uid, spec, data, hook: await app.get('ConfigMap', 'hook') };
  };
  const before = await state();
  expect((await app.run('plan')).stdout + (await app.apply())).not.toContain('hush');
  expect(await state()).toEqual(before);
  await cluster.kubectl('-n', 'taken-flux', 'delete', 'secret', name);
  expect(await app.plan()).toMatchObject({ steps: [], problems: [] });

  app.commit({ 'chart/Chart.yaml': chartYaml('app', '1.0.1') });
  await app.apply();
  expect((await state()).spec.template.metadata.labels.chart).toBe('1.0.1');
});

test('what would stay in the cluster there stays here', async () => {
  const [source, syncPolicy] = [
    (path: string) => ({ repoURL, path }),
    { automated: { prune: true }, syncOptions: ['CreateNamespace=true'] },
  ];
  const argo = (name: string, spec: object, metadata = {}) =>
    application(name, { destination: destination('kept'), ...spec }, metadata);
  const folders = ['pruned', 'unpruned', 'nested', 'cascading', 'orphaned', 'manual'];
  await cluster.client.apply(manifest('v1', 'Namespace', 'kept', { metadata: { labels: { theirs: 'yes' } } }), {
    manager: 'kubectl-label',
  });
  const app = estate('kept', {
    ...Object.fromEntries(
      folders.map((name) => [
        `apps/${name}/a.yaml`,
        [name, `${name}-leaves`].map((one) => inNamespace('kept', configMap(one))),
      ]),
    ),
    'apps/unpruned/nested.yaml': kustomization('nested'),
    'chart/Chart.yaml': chartYaml(),
    'chart/templates/a.yaml': stringify(configMap('{{ .Release.Name }}')),
    'chart/templates/b.yaml': stringify(configMap('{{ .Release.Name }}-leaves')),
    'cluster/stays.yaml': configMap('stays', {}, { metadata: { namespace: 'kept' } }),
    'cluster/a.yaml': [
      kustomization('pruned'),
      kustomization('unpruned', { prune: false }),
      helmRelease(
        'release',
        {},
        { namespace: 'kept', annotations: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } },
      ),
      argo('cascading', { syncPolicy }, cascading),
      argo('orphaned', { syncPolicy }),
      argo('manual', {}, cascading),
      argo('chart', { source: source('chart') }, cascading),
    ],
  });
  const left = async () =>
    (await cluster.client.list({ apiVersion: 'v1', kind: 'ConfigMap' }, { namespace: 'kept' })).map(
      ({ metadata }) => metadata.name,
    );
  await app.apply();
  expect(await left()).toHaveLength(17);
  expect((await app.plan()).steps).toEqual([]);

  app.remove('chart/templates/b.yaml');
  app.commit(Object.fromEntries(folders.map((name) => [`apps/${name}/a.yaml`, inNamespace('kept', configMap(name))])));
  await app.apply();
  expect((await left()).filter((name) => name.endsWith('-leaves'))).toEqual([
    'chart-leaves',
    'manual-leaves',
    'unpruned-leaves',
  ]);

  app.remove('cluster/a.yaml');
  await app.apply();
  expect((await left()).filter((name) => !name.endsWith('-leaves'))).toEqual([
    'chart',
    'manual',
    'nested',
    'orphaned',
    'release',
    'stays',
    'unpruned',
  ]);
  expect(
    (await cluster.client.get({ apiVersion: 'v1', kind: 'Namespace', name: 'kept' }))?.metadata.labels?.theirs,
  ).toBe('yes');
});

test('a value that Flux substituted is held until its variable is known', async () => {
  const labels = { 'kustomize.toolkit.fluxcd.io/name': 'a', 'kustomize.toolkit.fluxcd.io/namespace': 'flux-system' };
  const settings = (host: string, metadata = {}) => inNamespace('held', configMap('settings', { host }, { metadata }));
  await cluster.client.apply(namespace('held'));
  await cluster.client.apply(settings('example.test', { labels }), { manager: 'kustomize-controller' });
  const app = estate('held', { 'cluster/a.yaml': kustomization('a'), 'apps/a/a.yaml': settings('${HOST}') });
  const holds = async () => (await app.plan()).steps.flatMap(({ heldBy }) => heldBy ?? []);
  expect(await holds()).toContain('substituted-value');
  app.commit({ 'cluster/a.yaml': kustomization('a', { postBuild: { substitute: { HOST: 'example.test' } } }) });
  expect(await holds()).toEqual([]);
});

test('a chart that renders an Application which the loader has not seen is refused', async () => {
  const app = estate('hidden', {
    'cluster/a.yaml': helmRelease('a'),
    'chart/Chart.yaml': chartYaml(),
    'chart/templates/a.yaml': application('a'),
  });
  expect((await app.plan()).problems).toMatchObject([
    { message: expect.stringContaining('are not interpreted'), position: { file: 'cluster/a.yaml' } },
  ]);
});
