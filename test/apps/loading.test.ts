// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the variables under test
import { expect, test } from 'vitest';
import { formatProblem } from '../../src/model/problem.ts';
import { AllowedSecretUses } from '../../src/review/untrusted/secret-uses.ts';
import { loadFiles } from '../source/loading.ts';
import { configMap, deployment, inNamespace, policy, secret } from '../support/manifests.ts';
import { app } from './fixtures.ts';

type Loaded = Awaited<ReturnType<typeof loadFiles>>;
const owners = ({ repository }: Loaded) => Object.fromEntries(repository.manifests.map(({ name, app }) => [name, app]));
const appProblems = ({ repository }: Loaded) => repository.problems?.map((one) => `${one.app}: ${formatProblem(one)}`);
const data = ({ objects }: Loaded, name: string) => objects.find(({ metadata }) => metadata.name === name).data;

test("an App takes its folder out of the Installation's, also where it is declared inside it or by another App", async () => {
  const loaded = await loadFiles({
    'loose.yaml': configMap('loose'),
    'apps.yaml': app('team'),
    'apps/team/child.yaml': app('child', { substitute: { A: 'b' } }),
    'apps/team/own.yaml': configMap('of-team'),
    'apps/child/kustomization.yaml': 'resources: [../../base]',
    'base/kustomization.yaml': 'resources: [map.yaml]',
    'base/map.yaml': configMap('of-child', { key: '${A}' }),
    'apps/self/all.yaml': [app('self'), configMap('of-self')],
  });
  expect([loaded.problems, appProblems(loaded)]).toEqual([[], []]);
  expect(owners(loaded)).toEqual({ loose: undefined, 'of-team': 'team', 'of-child': 'child', 'of-self': 'self' });
  expect(loaded.repository.declarations.map(({ name, app }) => [name, app]).sort()).toEqual([
    ['child', 'team'],
    ['self', undefined],
    ['team', undefined],
  ]);
  expect(data(loaded, 'of-child')).toEqual({ key: 'b' });
});

test("an App may be the Installation's own folder", async () => {
  const loaded = await loadFiles({
    'all.yaml': [
      app('root', { path: './' }),
      app('shop', { path: '.apps/shop' }),
      configMap('top'),
      policy('no', 'deny', 'false'),
    ],
    '.apps/shop/map.yaml': configMap('map'),
  });
  expect([loaded.problems, appProblems(loaded)]).toEqual([[], []]);
  expect(owners(loaded)).toEqual({ top: 'root', map: 'shop' });
});

test('patches, images, components and the rest go through Kustomize, with or without a kustomization', async () => {
  const changes = {
    namespace: 'shop',
    namePrefix: 'x-',
    images: [{ name: 'web', newTag: '2' }],
    components: ['../../extra'],
    patches: [{ target: { kind: 'Deployment' }, patch: '- {op: add, path: /spec/replicas, value: 5}' }],
    commonLabels: { team: 'a' },
    ignore: [{ target: { kind: 'Deployment' }, fields: ['spec.replicas'] }],
  };
  const web = deployment('web', { container: { image: 'web:1' } });
  const loaded = await loadFiles({
    'apps.yaml': [app('plain', changes), app('built', { ...changes, namespace: 'other' })],
    'apps/plain/deep/web.yaml': web,
    'apps/plain/values.yaml': 'replicas: 1',
    'apps/built/web.yaml': web,
    'apps/built/kustomization.yaml':
      'resources: [web.yaml]\nnamespace: mine\nimages: [{name: web, newName: mirror/web, newTag: "0"}]',
    'extra/kustomization.yaml':
      'apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\ncommonAnnotations: {extra: here}',
  });
  expect([loaded.problems, appProblems(loaded)]).toEqual([[], []]);
  expect(loaded.objects.map(({ spec }) => spec.template.spec.containers[0].image)).toEqual(['web:2', 'mirror/web:2']);
  expect(loaded.objects[1]).toMatchObject({
    metadata: {
      name: 'x-web',
      namespace: 'other',
      labels: { team: 'a' },
      annotations: { extra: 'here', 'trimtab.dev/ignore': 'spec.replicas' },
    },
    spec: { replicas: 5 },
  });
  expect(loaded.repository.manifests[0]?.position).toMatchObject({ file: 'apps/plain/deep/web.yaml', app: 'plain' });
});

test('each fault stops only its own App, and is given with file and line', async () => {
  const loaded = await loadFiles({
    'apps.yaml': [
      app('good'),
      app('typo'),
      app('field', { dependOn: [] }),
      app('lost', { path: 'apps/god' }),
      app('base'),
      app('part', { components: ['nope'] }),
      app('gate'),
    ],
    'apps/good/map.yaml': configMap('good'),
    'apps/typo/bad.yaml': 'apiVersion: v1\nkind: [',
    'apps/typo/map.yaml': [configMap('of-typo'), app('child')],
    'apps/child/map.yaml': configMap('of-child'),
    'apps/field/map.yaml': configMap('of-field'),
    'apps/base/kustomization.yaml': 'resources: [gone.yaml]',
    'apps/part/map.yaml': configMap('of-part'),
    'apps/gate/map.yaml': [configMap('of-gate'), policy('mine', 'deny', 'false')],
  });
  expect(loaded.problems).toEqual([]);
  expect(owners(loaded)).toEqual({ good: 'good', 'of-child': 'child' });
  expect(appProblems(loaded)?.sort()).toEqual([
    expect.stringMatching(/^base: apps\/base\/kustomization.yaml:1:\d+: "gone.yaml" does not exist/),
    expect.stringMatching(/^field: apps.yaml:\d+:\d+: App field: .*dependOn.*"dependsOn"/),
    expect.stringMatching(/^gate: .*Policy mine cannot be part of an App/),
    expect.stringMatching(/^lost: apps.yaml:\d+:\d+: There is no folder apps\/god. Did you mean "good"/),
    expect.stringMatching(/^part: apps.yaml:\d+:\d+: "nope" does not exist/),
    expect.stringMatching(/^typo: apps\/typo\/bad.yaml:2/),
  ]);
});

test('a confined App cannot declare its way out', async () => {
  const loaded = await loadFiles({
    'apps.yaml': app('tenant', { namespaces: ['a'], serviceAccountName: 'a/deployer' }),
    'apps/tenant/apps.yaml': [
      app('heir'),
      app('wider', { namespaces: ['b'] }),
      app('admin', { serviceAccountName: 'kube-system/admin' }),
      app('reader', { substituteFrom: [{ secretRef: { name: 's', namespace: 'b' } }] }),
    ],
    'apps/heir/map.yaml': configMap('map'),
  });
  expect(loaded.repository.apps?.get('heir')).toMatchObject({ namespaces: ['a'], serviceAccount: 'a/deployer' });
  expect(appProblems(loaded)).toEqual([
    expect.stringMatching(/^wider: .* may not use the namespace b/),
    expect.stringMatching(/^admin: .* may not use the ServiceAccount kube-system\/admin/),
    expect.stringMatching(/^reader: .* outside the namespaces of the App/),
  ]);
});

const from = [
  { configMapRef: { name: 'settings', namespace: 'prod' } },
  { secretRef: { name: 'keys', namespace: 'prod' } },
];
const liveKeys = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'keys' }, data: { KEY: btoa('hunter2\n') } };
const withVariables = (uses: object) => ({
  'apps.yaml': [app('shop', { substituteFrom: from, substitute: { B: 'inline' } }), app('outer')],
  'apps/outer/inner.yaml': app('inner'),
  'apps/inner/map.yaml': inNamespace('prod', configMap('settings', { A: 'commit', B: 'loses' })),
  'apps/shop/map.yaml': [configMap('open', { a: '${A} ${B}' }), configMap('closed', { plain: 'text', ...uses })],
});

test('variables come from the commit where any App declares their object, and otherwise from the cluster', async () => {
  const asked: string[] = [];
  let live = liveKeys;
  const loaded = await loadFiles(withVariables({ key: 'is ${KEY}' }), {
    readLive: async ({ name }) => {
      asked.push(name);
      return live;
    },
  });
  expect(asked).toEqual(['keys']);
  expect([data(loaded, 'open'), data(loaded, 'closed').key]).toEqual([{ a: 'commit inline' }, 'is hunter2']);
  const secrecy = Object.fromEntries(
    loaded.repository.manifests.map((one) => [one.name, one.sensitive && one.secretFields]),
  );
  expect(secrecy).toEqual({ open: undefined, closed: ['/data/key'], settings: undefined });
  expect(await loaded.repository.isCurrent?.(false)).toBe(true);
  live = { ...liveKeys, data: { KEY: btoa('other') } };
  expect(await loaded.repository.isCurrent?.(false)).toBe(false);
});

test('a missing object makes the App unknown, and without a cluster its variables stay as written', async () => {
  const files = withVariables({ key: '${KEY}' });
  const missing = await loadFiles(files, { readLive: async () => undefined });
  expect(missing.repository.problems).toMatchObject([{ app: 'shop', type: 'unknown' }]);
  const offline = await loadFiles(files);
  expect(data(offline, 'closed').key).toBe('${KEY}');
  expect(offline.notices).toEqual([expect.stringContaining('Only the cluster has Secret prod/keys')]);
});

test("a Secret's value goes into no name, and in a pull request only where the base branch puts it", async () => {
  const named = await loadFiles({
    'apps.yaml': [
      app('shop', { substituteFrom: from.slice(1) }),
      inNamespace('prod', secret('keys', { KEY: 'hunter.2' })),
    ],
    'apps/shop/map.yaml': configMap('${KEY/./-}'),
  });
  expect(appProblems(named)).toEqual([expect.stringContaining('substituted into its name')]);
  expect(appProblems(named)?.join()).not.toContain('hunter');

  const uses = new AllowedSecretUses();
  const readLive = async () => liveKeys;
  await loadFiles(withVariables({ key: '${KEY}' }), { readLive, decryptionGuard: uses.learner() });
  const proposed = await loadFiles(withVariables({ key: '${KEY}', probe: '${KEY:0:2}' }), {
    readLive,
    decryptionGuard: uses.enforcer(),
  });
  expect(data(proposed, 'closed')).toMatchObject({ key: 'hunter2', probe: 'wi' });
  const stranger = await loadFiles(withVariables({}), {
    readLive,
    decryptionGuard: new AllowedSecretUses().enforcer(),
  });
  expect(appProblems(stranger)).toEqual([expect.stringContaining('The base branch does not read Secret prod/keys')]);
});
