import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { globSync } from 'tinyglobby';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { neededRights } from '../../src/agent/install/rights.ts';
import { charts } from '../../src/modules/charts/module-entry.ts';
import { programPath } from '../../src/programs/index.ts';
import { memoryCache } from '../../src/source/content-cache.ts';
import { loadRepository } from '../../src/source/load.ts';
import { scene } from '../agent/scene.ts';
import { useCluster } from '../support/cluster.ts';
import { createFolder } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';
import { serve } from './servers.ts';
import { chartYaml, configMap, decoded, helmChart, shop } from './shop.ts';

const cluster = useCluster({ controllers: false });

const web = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {tier: front}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: side, image: "side:1"}, {name: web, image: "app:1", ports: [{containerPort: 80}], env: [{name: A, value: "on"}]}]}
`;
const object = (kind: string, name: string, body: object, metadata = {}) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, ...metadata },
  ...body,
});
const messages = (all: { message: string }[]) => all.map(({ message }) => message);

describe('a HelmChart', () => {
  test('sets single values as helm does, changes images and metadata, and skips hooks', async () => {
    const sets = ['hosts[1].name=b', 'hosts[3].port=8', 'a\\.b.on=TRUE', 'list={1,x}', 'zip=007', 'gone=null'];
    const templates = {
      web,
      values: configMap('values', 'all: {{ toJson .Values | quote }}'),
      hook: configMap('hook', 'a: b', '{helm.sh/hook: pre-install}'),
    };
    const app = shop(
      cluster,
      templates,
      {
        valuesFiles: ['values.yaml', 'absent.yaml'],
        ignoreMissingValuesFiles: true,
        valuesFrom: [{ configMapRef: { name: 'sizes', key: 'small' }, targetPath: 'size', as: 'set' }],
        values: { size: 1 },
        set: [
          ...sets.map((text) => ({ name: text.split('=')[0], value: text.split('=')[1] })),
          { name: 'text', value: '12', asString: true },
        ],
        images: [{ name: 'app', newName: 'mirror.test/app', newTag: '2' }],
        commonMetadata: { labels: { team: 'a' } },
        skipHooks: ['install'],
      },
      {
        'values.yaml': 'hosts: [{name: a}, {name: old, port: 1}]',
        'chart/values.yaml': 'gone: 1',
        'sizes.yaml': object('ConfigMap', 'sizes', { data: { small: '3' } }),
      },
    );
    await app.apply('--no-wait');
    const flags = [...sets, 'size=3'].map((text) => `--set=${text}`);
    const { stdout } = await execa(
      await programPath('helm'),
      ['template', 'chart', '-f', 'values.yaml', '-s', 'templates/values.yaml', '--set-string=text=12', ...flags],
      { cwd: app.path },
    );
    expect((await app.get('ConfigMap', 'values')).data).toEqual(parse(stdout).data);
    const { metadata, spec } = await app.get('Deployment', 'web', 'apps/v1');
    expect([metadata.labels.team, spec.template.metadata.labels.team]).toEqual(['a', undefined]);
    expect(spec.template.spec.containers).toMatchObject([{ image: 'side:1' }, { image: 'mirror.test/app:2' }]);
    expect(await app.get('ConfigMap', 'hook')).toBeUndefined();
  });

  test('takes values from the commit and from the cluster, and hides those of Secrets', async () => {
    const valuesFrom = [
      { configMapRef: { name: 'shared' } },
      { secretRef: { name: 'declared', key: 'more.yaml' } },
      { secretRef: { name: 'absent' }, optional: true },
    ];
    const sources = (level: string) => ({
      'sources.yaml': [
        object('ConfigMap', 'shared', { data: { 'values.yaml': `level: ${level}\nsize: 1` } }),
        object('Secret', 'declared', { stringData: { 'more.yaml': 'auth: {token: hush-one}' } }),
      ],
    });
    const templates = {
      plain: configMap('plain', 'text: {{ .Values.level }}-{{ .Values.size }}'),
      derived: configMap('derived', 'text: {{ .Values.auth.token }}/{{ .Values.auth.extra }}'),
    };
    const app = shop(cluster, templates, { valuesFrom, values: { size: 2 } }, sources('low'));
    const shown = [await app.run('plan'), await app.apply()];
    expect(shown[0]!.stdout).toContain('low-2');

    app.write(sources('high'));
    app.declare({
      valuesFrom: [...valuesFrom, { secretRef: { name: 'outside', key: 'a' }, targetPath: 'auth.extra' }],
    });
    expect((await app.plan()).problems).toMatchObject([
      { type: 'unknown', message: expect.stringContaining('There is no Secret') },
    ]);
    await cluster.client.create(
      object('Secret', 'outside', { stringData: { a: 'hush-two' } }, { namespace: app.namespace }),
    );
    shown.push(await app.run('plan'), await app.apply());
    expect((await app.get('ConfigMap', 'plain')).data.text).toBe('high-2');
    expect((await app.get('ConfigMap', 'derived')).data.text).toBe('hush-one/hush-two');
    await app.expectConverged();
    app.declare({ valuesFrom: [], values: { level: 'a', auth: { token: 'public' } } });
    shown.push(await app.run('plan'));
    expect(shown.at(-1)!.stdout).toContain('derived');
    const cached = globSync('**', { cwd: app.options.cache, absolute: true }).map((file) => readFileSync(file, 'utf8'));
    expect(JSON.stringify([shown, cached])).not.toContain('hush');
  });

  test("patches its chart's output, and keeps what the chart generates", async () => {
    const container = '{name: web, image: "app:2", ports: [{containerPort: 80, name: http}]}';
    const patches = [
      {
        patch: `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [${container}]}}}}`,
      },
      { target: { labelSelector: 'tier in (front)' }, patch: '[{op: add, path: /spec/replicas, value: 3}]' },
      { target: { kind: 'ConfigMap', name: 'un.*' }, patch: '$patch: delete' },
      { target: { kind: 'Secret' }, patch: 'stringData: {extra: hush}' },
      { target: { kind: 'Service' }, patch: 'spec: {type: NodePort}' },
    ];
    const secret = 'apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: {{ randAlpha 20 }} }';
    const app = shop(cluster, { web, secret, unwanted: configMap('unwanted', 'a: b') }, { patches });
    const plan = await app.plan();
    expect(messages(plan.notices)).toContain(
      "HelmChart app: patches[4] selects none of the chart's objects, so it does nothing.",
    );
    expect(plan.steps.map(({ diff }) => diff).join()).not.toContain('hush');
    await app.apply('--no-wait');
    const { spec } = await app.get('Deployment', 'web', 'apps/v1');
    expect(spec.replicas).toBe(3);
    expect(spec.template.spec.containers).toHaveLength(2);
    expect(spec.template.spec.containers.find(({ name }: any) => name === 'web')).toMatchObject({
      image: 'app:2',
      ports: [{ containerPort: 80, name: 'http' }],
      env: [{ name: 'A', value: 'on' }],
    });
    expect(await app.get('ConfigMap', 'unwanted')).toBeUndefined();
    expect(decoded(await app.get('Secret', 'login'))).toEqual({
      extra: 'hush',
      password: expect.stringMatching(/^\w{20}$/),
    });
    await app.expectConverged();

    app.declare({ patches: [...patches, { target: { kind: 'Secret' }, patch: '[{op: remove, path: /no/such}]' }] });
    expect(messages((await app.plan()).problems)).toEqual([
      expect.stringContaining('patches[5] cannot be applied to Secret login'),
    ]);
  });

  test("is rendered for the agent's rights without the values that only the cluster has", async () => {
    const app = shop(undefined, { web }, { valuesFrom: [{ secretRef: { name: 'outside' } }] });
    const { repository } = await loadRepository({ path: app.path, modules: [charts], cache: memoryCache() });
    const rights = await neededRights({ repository: repository!, modules: [charts], inventory: new Map() });
    expect(rights).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ resources: ['deployments'], verbs: expect.arrayContaining(['patch']) }),
        expect.objectContaining({
          resources: ['secrets'],
          verbs: ['get', 'list', 'watch'],
          where: { namespace: app.namespace },
        }),
      ]),
    );
  });

  test('is told the patch that drops a stray field', async () => {
    const role =
      'apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: reader}\nrules: [{apiGroups: [""], resources: [pods], verbs: [get], note: stray}]';
    const app = shop(cluster, { role });
    const [problem] = (await app.plan()).problems;
    app.declare(parse(/patches: .*/.exec(problem!.remedy!)![0]));
    await app.apply();
    await app.expectConverged();
  });

  test('leaves ignored fields to others', async () => {
    const ignore = [{ target: { kind: 'ConfigMap' }, fields: ['data.policy'] }];
    const app = shop(
      cluster,
      { settings: configMap('settings', 'policy: Ignore\n  level: {{ .Values.level }}') },
      { ignore, values: { level: 'low' } },
    );
    await app.apply();
    await cluster.client.patch(
      { apiVersion: 'v1', kind: 'ConfigMap', namespace: app.namespace, name: 'settings' },
      { data: { policy: 'Fail' } },
      { manager: 'certgen' },
    );
    await app.expectConverged();
    app.declare({ values: { level: 'high' } });
    await app.apply();
    expect((await app.get('ConfigMap', 'settings')).data).toEqual({ policy: 'Fail', level: 'high' });
  });

  test('is waited for by what depends on it, also while it cannot be planned', async () => {
    const after = object('ConfigMap', 'after', {}, { annotations: { 'trimtab.dev/depends-on': 'HelmChart/app' } });
    const hook = configMap('hook', 'a: b', '{helm.sh/hook: post-install}');
    const app = shop(cluster, { web, hook }, {}, { 'after.yaml': after });
    const stepOf = ({ steps }: Awaited<ReturnType<typeof app.plan>>, name: string) =>
      steps.find(({ target }) => target.name === name);
    const plan = await app.plan();
    expect(plan.problems).toEqual([]);
    expect(stepOf(plan, 'after')?.needs).toEqual(
      expect.arrayContaining([
        { step: stepOf(plan, 'web')!.id, gate: 'healthy' },
        { step: stepOf(plan, 'hook')!.id, gate: 'applied' },
      ]),
    );
    app.declare({ valuesFrom: [{ secretRef: { name: 'later' } }] });
    const blocked = await app.plan();
    expect(stepOf(blocked, 'after')).toBeUndefined();
    expect(messages(blocked.problems).join()).toContain('waits for HelmChart/app');
  });

  test('keeps its ids while a namesake in another namespace comes and goes', async () => {
    const templates = {
      secret: 'apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: {{ randAlpha 20 }} }',
    };
    const app = shop(cluster, templates);
    const [first, second] = [app.namespace, `${app.namespace}-b`];
    const overlay = (namespace: string) => ({
      [`${namespace}/kustomization.yaml`]: { namespace, resources: ['../base'] },
    });
    app.coverCluster();
    app.remove('app.yaml');
    app.write({
      'base/app.yaml': helmChart({ chart: 'chart' }),
      'base/kustomization.yaml': { resources: ['app.yaml'] },
      ...overlay(first),
    });
    await app.apply();
    const changes = async () => (await app.plan()).steps.map(({ action, id }) => `${action} ${id}`).sort();

    app.write({ ...overlay(second), 'second.yaml': object('Namespace', second, {}) });
    expect(await changes()).toEqual([
      `create HelmChart/app@${second}`,
      `create Namespace/${second}`,
      `create Secret/${second}/login`,
      `run HelmChart/${second}/app`,
    ]);
    await app.apply();
    await app.expectConverged();
    app.remove(first);
    expect(await changes()).toEqual(['delete HelmChart/app', `delete Secret/${first}/login`]);
    await app.apply('--allow', 'data-loss');
    await app.expectConverged();
  });

  test("is told which of an overlay's entries would have fitted its output", async () => {
    const patch = { target: { kind: 'Deployment' }, patch: '[{"op": "add", "path": "/spec/replicas", "value": 3}]' };
    const kustomization = {
      resources: ['installation.yaml', 'namespace.yaml', 'app.yaml'],
      images: [
        { name: 'unrelated', newTag: '2' },
        { name: 'side', newTag: '1' },
        { name: 'app', newTag: '2' },
      ],
      patches: [patch, { ...patch, target: { kind: 'StatefulSet' } }],
    };
    const app = shop(cluster, { web }, {}, { 'kustomization.yaml': kustomization });
    const reported = async () =>
      (await app.plan()).notices.filter(({ position }) => position?.file === 'kustomization.yaml');
    expect(await reported()).toMatchObject([
      { message: expect.stringContaining('entry of images fits Deployment'), position: { line: 10 } },
      { message: expect.stringContaining('entry of patches fits Deployment'), position: { line: 13 } },
    ]);
    app.declare({ patches: [patch] });
    expect(await reported()).toHaveLength(1);
  });
});

test('the agent gates a range that moves, repairs by the accepted version, and watches valuesFrom', async () => {
  const site = await serve();
  const published = createFolder();
  const helm = async (...args: string[]) =>
    execa(await programPath('helm'), args, { cwd: published.path, env: { HOME: published.path } });
  async function publish(version: string) {
    published.write({
      'app/Chart.yaml': chartYaml('app', version),
      'app/templates/a.yaml': configMap('app', 'key: {{ .Chart.Version }}-{{ .Values.word }}'),
    });
    await helm('package', 'app');
    await helm('repo', 'index', '.');
    site.routes[`/app-${version}.tgz`] = readFileSync(join(published.path, `app-${version}.tgz`));
    site.routes['/index.yaml'] = published.read('index.yaml');
  }
  await publish('1.0.0');
  await publish('2.0.0');
  const spec = {
    chart: 'app',
    repository: site.url,
    version: '^1',
    values: { password: 'hush' },
    valuesFrom: [{ secretRef: { name: 'words' } }],
  };
  const { start, reaches, run, value, edit, repository } = await scene(
    cluster,
    'ranges',
    { 'app.yaml': helmChart(spec) },
    { sync: { approval: 'manual' } },
  );
  const say = (word: string) =>
    cluster.client.apply(
      object('Secret', 'words', { stringData: { 'values.yaml': `word: ${word}` } }, { namespace: 'ranges' }),
    );
  async function approve(expected: string) {
    await run('approve', (await reaches({ sync: 'waiting' })).pending!.digest);
    await expect.poll(() => value('app')).toBe(expected);
    await reaches({ sync: 'synced' });
  }
  await say('one');
  const first = await start();
  await approve('1.0.0-one');

  await publish('1.1.0');
  const plan = async () =>
    JSON.parse((await trimtab(['plan', repository.path, '--format', 'json'], { cluster })).stdout);
  const { steps } = await plan();
  expect(steps).toMatchObject([
    {
      id: 'HelmChart/app',
      action: 'update',
      cause: 'repository',
      diff: expect.stringMatching(/-\s+version: 1.0.0\n\+\s+version: 1.1.0/),
    },
    { cause: 'repository', causedBy: ['HelmChart/app'] },
  ]);
  expect(steps[0].diff).not.toContain('hush');
  await first.stop();
  await start();
  await reaches({ sync: 'waiting' });
  await edit('app', 'by hand');
  await expect.poll(() => value('app')).toBe('1.0.0-one');
  await approve('1.1.0-one');

  await say('two');
  await approve('1.1.0-two');
  delete site.routes['/index.yaml'];
  expect(messages((await plan()).notices).join()).toContain('It stays at version 1.1.0. Cannot list the versions');
});
