// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the variables under test
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { apply } from '../../src/applier/applier.ts';
import { serializePlan } from '../../src/applier/saved-plan.ts';
import { planPath } from '../../src/cli/planning.ts';
import { formatProblem } from '../../src/model/problem.ts';
import { modules } from '../../src/modules/index.ts';
import { programPath } from '../../src/programs/index.ts';
import { renderPlanMarkdown } from '../../src/render/plan-markdown.ts';
import { chartYaml } from '../charts/shop.ts';
import { useCluster } from '../support/cluster.ts';
import { claim, configMap, deployment, inNamespace, manifest, policy, secret } from '../support/manifests.ts';
import { createProject, outcomes, summarize } from '../support/project.ts';
import { type Contents, createFolder } from '../support/repository.ts';
import { app } from './fixtures.ts';

const cluster = useCluster({ controllers: false });
const broken = 'apiVersion: v1\nkind: [';

function estate(apps: object[], files: Contents) {
  const project = createProject(cluster, apps);
  project.folder.write({ 'stays.yaml': configMap('stays'), ...files });
  return {
    ...project,
    write: (more: Contents) => project.folder.write(more),
    value: async (name: string) => (await project.get('ConfigMap', name))?.data.key,
    /** Runs what may run, whatever is wrong with some Apps. */
    async applyRest(more: object = {}) {
      const planned = await planPath(project.folder.path, { kubeconfig: cluster.kubeconfig });
      if (!planned.client) throw new Error(planned.plan.problems.map(formatProblem).join());
      return { plan: planned.plan, ...(await apply({ ...planned, modules, isNew: true, wait: 'none', ...more })) };
    },
  };
}

const maps = (key: string, ...names: string[]) =>
  Object.fromEntries(names.map((name) => [`apps/${name}/map.yaml`, configMap(name, { key })]));
const chart = (name: string, spec: object = {}) =>
  manifest('trimtab.dev/v1', 'HelmChart', name, { spec: { chart: 'chart', ...spec } });
const chartFiles = {
  'chart/Chart.yaml': chartYaml('chart'),
  'chart/templates/map.yaml':
    'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }} }\ndata: {key: {{ required "no key" .Values.key | quote }} }',
};

test('an App waits for the health of what it depends on, and is removed before it', async () => {
  const project = estate(
    [app('shop', { dependsOn: ['db', 'cache'] }), app('db'), chart('cache', { values: { key: 'x' } })],
    {
      ...maps('1', 'shop'),
      ...chartFiles,
      'apps/db/db.yaml': deployment('db'),
    },
  );
  const stuck = await project.applyRest({ wait: 'needed', timeout: 300 });
  expect(stuck.plan.steps.find(({ id }) => id === 'App/shop')?.needs).toEqual(
    expect.arrayContaining([
      { step: `Deployment.apps/${project.name}/db`, gate: 'healthy' },
      { step: `ConfigMap/${project.name}/cache`, gate: 'healthy' },
    ]),
  );
  expect(await project.value('shop')).toBeUndefined();

  const status = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
  await cluster.client.patch(
    { apiVersion: 'apps/v1', kind: 'Deployment', namespace: project.name, name: 'db' },
    { status },
    { subresource: 'status' },
  );
  await project.apply({ wait: 'needed' });
  expect([await project.value('shop'), await project.remaining()]).toEqual(['1', []]);

  project.write(maps('2', 'shop'));
  const changed = await project.apply({ wait: 'needed' });
  expect(summarize(changed)).toEqual(['run App/shop', 'update ConfigMap/shop']);
  expect(changed.steps[0]?.awaits).toMatchObject([{ target: { name: 'db' }, gate: 'healthy' }]);

  project.declare([chart('cache', { values: { key: 'x' } })]);
  project.write({ '.trimtabignore': 'apps/' });
  expect(summarize(await project.apply())).toEqual([
    'delete ConfigMap/shop',
    'delete App/shop',
    'delete Deployment/db',
    'delete App/db',
  ]);
  expect(await project.remaining()).toEqual([]);
});

test.each([
  ['a typo', { 'apps/bad/more.yaml': broken }],
  ['a refusal by the server', { 'apps/bad/more.yaml': configMap('Not_A_Name') }],
  ['a denial', { 'apps/bad/more.yaml': configMap('forbidden') }],
  ["another App's object", { 'apps/bad/more.yaml': configMap('good', { key: 'stolen' }) }],
  ['a chart that does not render', { 'apps/bad/more.yaml': chart('empty') }],
  ['a chart that is not valid', { 'apps/bad/more.yaml': chart('lost', { dependsOn: ['nothing'] }) }],
])('%s stops one App and its dependents, and no other', async (_, fault) => {
  const project = estate(
    [
      app('bad'),
      app('good'),
      app('user', { dependsOn: ['bad'] }),
      policy('no', 'deny', "step.target.name == 'forbidden'"),
    ],
    {
      ...maps('1', 'bad', 'good', 'user'),
      ...chartFiles,
      'apps/bad/chart.yaml': chart('of-bad', { values: { key: '1' } }),
      'apps/good/chart.yaml': chart('of-good', { values: { key: '1' } }),
    },
  );
  await project.apply();
  project.write({
    ...maps('2', 'bad', 'good', 'user'),
    'apps/bad/chart.yaml': chart('of-bad', { values: { key: '2' } }),
    'apps/good/chart.yaml': chart('of-good', { values: { key: '2' } }),
    ...fault,
  });
  const { plan } = await project.applyRest();
  const values = () => Promise.all(['bad', 'of-bad', 'user', 'good', 'of-good'].map(project.value));
  expect(await values()).toEqual(['1', '1', '1', '2', '2']);
  expect(renderPlanMarkdown(plan)).toContain('wait, and stay at their accepted revision: bad, user.');

  project.write({ 'apps/bad/more.yaml': configMap('mended') });
  await project.apply();
  expect([await values(), await project.remaining()]).toEqual([['2', '2', '2', '2', '2'], []]);
});

test('a held step holds its whole App, and --only takes one App', async () => {
  const project = estate([app('db'), app('a'), app('b')], {
    ...maps('1', 'db', 'a', 'b'),
    'apps/db/claim.yaml': claim('data'),
  });
  await project.apply();
  project.write({ ...maps('2', 'db', 'a', 'b'), 'apps/db/claim.yaml': '' });
  const { stdout } = await project.run('apply', ['--yes', '--only', 'App/a']);
  expect(stdout).toMatch(/^App a\n {2}~ update ConfigMap/m);
  expect(await Promise.all(['db', 'a', 'b'].map(project.value))).toEqual(['1', '2', '1']);
  expect(outcomes(await project.applyRest())).toEqual({ b: 'done', db: 'held', data: 'held' });
});

test('nothing is pruned that may have moved into an unreadable App, and what moves keeps its UID', async () => {
  const mover = { map: configMap('mover'), chart: chart('release', { values: { key: '1' } }) };
  const project = estate([app('from'), app('to')], {
    ...maps('1', 'from', 'to'),
    ...chartFiles,
    'apps/from/all.yaml': [mover.map, mover.chart, configMap('dropped')],
  });
  await project.apply();
  const uids = () =>
    Promise.all(['mover', 'release'].map(async (name) => (await project.get('ConfigMap', name))?.metadata.uid));
  const before = await uids();

  project.write({ 'apps/from/all.yaml': '', 'apps/to/all.yaml': broken, ...maps('2', 'from') });
  const { plan } = await project.applyRest();
  expect(summarize(plan)).toEqual(['update ConfigMap/from']);
  expect(plan.notices.map(({ message }) => message)).toContainEqual(
    expect.stringContaining('may have moved into the App to'),
  );

  project.write({ 'apps/to/all.yaml': [mover.map, mover.chart] });
  const moved = await project.apply();
  expect(moved.steps.map(({ action, app, target }) => `${action} ${app} ${target.name}`)).toEqual([
    'update to mover',
    'delete from dropped',
  ]);
  expect([await uids(), await project.remaining()]).toEqual([before, []]);
});

test('a suspended App is left as it is, and one that does not prune releases', async () => {
  const project = estate([app('a'), app('b', { prune: false })], {
    ...maps('1', 'a', 'b'),
    ...chartFiles,
    'apps/a/more.yaml': [configMap('more'), chart('of-a', { values: { key: '1' } })],
    'apps/b/more.yaml': chart('of-b', { values: { key: '1' } }),
  });
  await project.apply();
  project.declare([app('a', { suspend: true })]);
  project.write({
    ...maps('2', 'a'),
    'apps/a/more.yaml': chart('of-a', { values: { key: '2' } }),
    '.trimtabignore': 'apps/b/',
  });
  expect(summarize(await project.apply()).sort()).toEqual([
    'delete App/b',
    'delete HelmChart/of-b',
    'release ConfigMap/b',
    'release ConfigMap/of-b',
    'update App/a',
  ]);
  expect(await Promise.all(['a', 'of-a', 'more', 'b', 'of-b'].map(project.value))).toEqual([
    '1',
    '1',
    'value',
    '1',
    '1',
  ]);
  project.declare([app('a')]);
  await project.apply();
  expect(await Promise.all(['a', 'of-a', 'more'].map(project.value))).toEqual(['2', '2', undefined]);
});

test("a Secret's value reaches its object, and no plan", async () => {
  const project = estate([app('shop', { substituteFrom: [{ secretRef: { name: 'keys' } }] })], {
    'apps/shop/map.yaml': configMap('shop', { key: 'is ${KEY}', open: 'visible' }),
  });
  expect((await project.applyRest()).plan.problems).toMatchObject([{ type: 'unknown', app: 'shop' }]);
  for (const KEY of ['hunter2', 'hunter3']) {
    await cluster.client.apply(inNamespace(project.name, secret('keys', { KEY })));
    const plan = await project.apply();
    expect(serializePlan(plan)).not.toContain('hunter');
    expect(await project.value('shop')).toBe(`is ${KEY}`);
    if (KEY === 'hunter2') expect(plan.steps.at(-1)?.diff).toContain('open: visible');
  }
});

test('an App is confined to its namespaces', async () => {
  const project = estate([], {});
  project.declare([app('team', { namespaces: [project.name] })]);
  project.write({
    'apps/team/all.yaml': [
      configMap('own'),
      inNamespace('default', configMap('other')),
      manifest('rbac.authorization.k8s.io/v1', 'ClusterRole', 'wide'),
    ],
  });
  const { plan } = await project.applyRest();
  expect(plan.problems.map(formatProblem)).toEqual([
    expect.stringMatching(/^apps\/team\/all.yaml:\d+:1: ConfigMap default\/other is in another namespace/),
    expect.stringMatching(/ClusterRole wide is cluster-scoped, and the App team is confined/),
  ]);
  expect([await project.value('own'), await project.value('stays')]).toEqual([undefined, 'value']);
});

test("an App is confined to a ServiceAccount's rights, which the same commit may grant", async () => {
  const project = estate([], maps('1', 'team'));
  const rbac = (kind: string, name: string, body: object) => manifest('rbac.authorization.k8s.io/v1', kind, name, body);
  const binding = (name: string, kind: string, role: string) =>
    rbac('RoleBinding', name, {
      roleRef: { kind, name: role },
      subjects: [{ kind: 'ServiceAccount', name: 'deployer', namespace: project.name }],
    });
  project.declare([
    app('team', { serviceAccountName: `${project.name}/deployer` }),
    rbac('Role', 'maps', {
      rules: [
        { apiGroups: ['', 'rbac.authorization.k8s.io'], resources: ['configmaps', 'rolebindings'], verbs: ['*'] },
      ],
    }),
    binding('maps', 'Role', 'maps'),
  ]);
  await project.apply();
  expect(await project.value('team')).toBe('1');

  project.write({ ...maps('2', 'team'), 'apps/team/more.yaml': secret('more', { a: 'b' }) });
  const { plan } = await project.applyRest();
  expect(plan.problems.map(formatProblem)).toEqual([expect.stringContaining('deployer may not create Secret')]);
  expect(await project.value('team')).toBe('1');

  // Only the server knows that this would widen the account's own rights.
  project.write({ 'apps/team/more.yaml': binding('wider', 'ClusterRole', 'cluster-admin') });
  const { results } = await project.applyRest();
  expect(results.find(({ step }) => step.endsWith('/wider'))).toMatchObject({
    outcome: 'failed',
    message: expect.stringContaining('not currently held'),
  });
});

test.each([
  ['namespaces', (name: string) => ({ namespaces: [name] })],
  ['an account', (name: string) => ({ serviceAccountName: `${name}/deployer` })],
])("a chart in an App that is confined to %s neither reads nor prunes another team's objects", async (_, confine) => {
  const project = estate([], {});
  const theirs = `${project.name}-theirs`;
  project.declare([
    app('team', confine(project.name)),
    manifest('rbac.authorization.k8s.io/v1', 'Role', 'all', {
      rules: [{ apiGroups: [''], resources: ['configmaps', 'secrets'], verbs: ['*'] }],
    }),
    manifest('rbac.authorization.k8s.io/v1', 'RoleBinding', 'all', {
      roleRef: { kind: 'Role', name: 'all' },
      subjects: [{ kind: 'ServiceAccount', name: 'deployer', namespace: project.name }],
    }),
  ]);
  const copying = (namespace: string) => ({
    'chart/Chart.yaml': chartYaml('chart'),
    'chart/templates/map.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}, namespace: ${project.name}}
data: {key: {{ dig "data" "key" "none" (lookup "v1" "ConfigMap" "${namespace}" "stays") }} }`,
  });
  project.write({ 'apps/team/chart.yaml': '' });
  await project.apply();
  project.write({ ...copying(project.name), 'apps/team/chart.yaml': chart('copy') });
  await project.apply();
  expect(await project.value('copy')).toBe('value');

  const old = createFolder({
    'Chart.yaml': chartYaml('chart'),
    'templates/map.yaml': configMap('stays', { key: 'private' }),
  });
  const flags = ['-n', theirs, '--create-namespace', '--kubeconfig', cluster.kubeconfig];
  await execa(await programPath('helm'), ['install', 'db', old.path, ...flags], { env: { HOME: old.path } });
  const refusals = async () => (await project.applyRest()).plan.problems.map(formatProblem);
  project.write(copying(theirs));
  expect(await refusals()).toEqual([expect.stringMatching(/looks up ConfigMap \S+theirs\/stays, and the App team is/)]);

  project.write({ ...copying(project.name), 'apps/team/chart.yaml': chart('db', { namespace: theirs }) });
  expect(await refusals()).toContainEqual(expect.stringMatching(/ \S+theirs\/(db|stays).* the App team is confined/));
  expect(await project.value('copy')).toBe('value');
  expect(await cluster.kubectl('get', 'configmap/stays', '-n', theirs, '-oname')).toContain('stays');
});
