import { describe, expect, test } from 'vitest';
import type { LiveReader } from '../../src/kube/client.ts';
import { formatProblem } from '../../src/model/problem.ts';
import { settingsOf } from '../../src/model/settings.ts';
import { charts } from '../../src/modules/charts/index.ts';
import { charts as entry } from '../../src/modules/charts/module-entry.ts';
import { releasesOf } from '../../src/modules/charts/release.ts';
import { readValues } from '../../src/modules/charts/values.ts';
import { declaredFor } from '../../src/planner/validate.ts';
import { memoryCache } from '../../src/source/content-cache.ts';
import { loadRepository } from '../../src/source/load.ts';
import { highestIn } from '../../src/source/remote/versions.ts';
import { deployment, installation } from '../support/manifests.ts';
import { type Contents, createFolder } from '../support/repository.ts';
import { chartYaml, helmChart } from './shop.ts';

async function load(spec: object, more: Contents = {}) {
  const { path } = createFolder({
    'trimtab.yaml': installation('shop', {
      mode: 'MultiNamespace',
      targetNamespaces: ['shop', 'a', 'b'],
      defaultNamespace: 'shop',
    }),
    'app.yaml': helmChart({ chart: 'chart', ...spec }),
    'chart/Chart.yaml': chartYaml(),
    ...more,
  });
  const loaded = await loadRepository({ path, modules: [entry], cache: memoryCache() });
  if (!loaded.repository) throw new Error(loaded.problems.map(formatProblem).join());
  const { repository } = loaded;
  return { ...declaredFor(entry, repository, settingsOf(repository.installation.value)), notices: repository.notices };
}

const remote = { chart: 'oci://registry.example.test/app', version: '1.0.0' };
const twins = { 'twins.yaml': ['a', 'b'].map((namespace) => helmChart({ chart: 'chart', namespace }, 'db')) };

test.for([
  [{ ...remote, provider: 'gcp' }, /sent only to its own registries/],
  [{ chart: 'oci://gcr.io/a/b', version: '1.0.0', provider: 'gcp', plainHttp: true }, /only with TLS/],
  [{ ...remote, version: '^1', digest: `sha256:${'0'.repeat(64)}` }, /A digest fits only one version/],
  [{ valuesFrom: [{}] }, /either secretRef or configMapRef/],
  [{ valuesFrom: [{ secretRef: { name: 'trimtab.shop.key' } }] }, /trimtab's own state/],
  [{ namespace: 'kube-system', valuesFrom: [{ secretRef: { name: 'a' } }] }, /kube-system/],
  [{ valuesFrom: [{ secretRef: { name: 'a' }, targetPath: 'a[0]' }] }, /not a path of keys/],
  [{ patches: [{ patch: '[{op: remove, path: /a}]' }] }, /Give it a target/],
  [{ patches: [{ target: {}, patch: '[{op: drop, path: /a}]' }] }, /neither a strategic merge patch nor/],
  [{ patches: [{ target: {}, patch: '[{op: replace, path: /kind, value: ConfigMap}]' }] }, /cannot change the kind/],
  [{ patches: [{ target: { name: '(' }, patch: 'a: b' }] }, /not a regular expression/],
  [{ ignore: [{ fields: ['metadata.name'] }] }, /cannot be left to others/],
  [{ ignore: [{ target: { labelSelector: '=' }, fields: ['data'] }] }, /not a term of a label selector/],
  [{ dependsOn: ['db'] }, /"db" fits a\/db and b\/db/],
  [{ dependsOn: ['shop/db'] }, /There is no HelmChart "shop\/db"/],
] as const)('%j is refused at its line', async ([spec, message]) => {
  const problems = (await charts.validate!(await load(spec, twins))).map(formatProblem);
  expect(problems).toEqual([expect.stringMatching(message)]);
  expect(problems[0]).toMatch(/^app.yaml:\d+/);
});

test('a misspelt field of a target, and one name twice in a namespace, are refused', async () => {
  await expect(load({ ignore: [{ target: { knd: 'a' }, fields: ['data'] }] })).rejects.toThrow(/knd.*kind/);
  await expect(load({}, { 'again.yaml': helmChart({ chart: 'chart' }) })).rejects.toThrow('declared twice');
});

test('dependsOn prefers a namesake in its own namespace', async () => {
  const [app] = releasesOf(await load({ namespace: 'b', dependsOn: ['db', 'a/db'] }, twins));
  expect(app!.spec.dependsOn).toEqual(['db@b', 'db@a']);
});

test.for([
  ['>=1.2 <2', 'v1.10.0'],
  ['>=1.2, <1.10', '1.9.0'],
  ['1.2', '1.2.3'],
  ['*', '2.0.0'],
  ['>=1.0.0-0', '2.1.0-rc.1'],
  ['^3', undefined],
])('the range %s gives %s', ([range, version]) => {
  expect(highestIn(range!, ['1.2.3', 'v1.10.0', '1.9.0', 'latest', '2.0.0', '2.1.0-rc.1'])).toBe(version);
});

test('a directive that does nothing where it stands is reported', async () => {
  const annotations = { 'trimtab.dev/ignore': 'spec.replicas' };
  const [misplaced, stamped] = [deployment('misplaced'), deployment('stamped')] as any[];
  for (const metadata of [misplaced.spec.template.metadata, stamped.spec.template.metadata, stamped.metadata])
    metadata.annotations = annotations;
  const chart = { ...helmChart({ chart: 'chart' }), metadata: { name: 'app', annotations } };
  const { notices } = await load({}, { 'app.yaml': chart, 'web.yaml': [misplaced, stamped] });
  expect(notices.map(formatProblem)).toEqual([
    expect.stringMatching(
      /^app.yaml:6:\d+: HelmChart app: trimtab.dev\/ignore does nothing on a declaration. Write spec.ignore/,
    ),
    expect.stringMatching(
      /^web.yaml:\d+:\d+: Deployment misplaced: .* does nothing in spec.template.metadata.annotations/,
    ),
  ]);
});

describe("a pull request's valuesFrom", () => {
  const base = { valuesFrom: [{ secretRef: { name: 'given' } }] };

  async function readsOf(spec: object, more?: Contents) {
    const proposed = await load({ ...base, ...spec }, more);
    const { declarations, notices } = await charts.confine!(proposed, await load(base));
    const reads: string[] = [];
    const get = async ({ namespace, name }: { namespace: string; name: string }) => {
      reads.push(`${namespace}/${name}`);
      return { kind: 'Secret', metadata: { name }, data: { 'values.yaml': btoa('token: hush') } };
    };
    const values = await readValues(releasesOf({ ...proposed, declarations })[0]!, { get } as unknown as LiveReader);
    return { reads, notices: notices.length, given: values?.given };
  }

  test('is read for the code of the base branch', async () => {
    expect(await readsOf({ values: { replicas: 2 } })).toEqual({
      reads: ['shop/given'],
      notices: 0,
      given: { token: 'hush', replicas: 2 },
    });
  });

  const template = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'own' },
    data: { 'values.yaml': 'name: "{{ .Values.token }}"' },
  };
  test.for([
    ['another Secret', { valuesFrom: [{ secretRef: { name: 'other' } }] }, {}],
    ['another key', { valuesFrom: [{ secretRef: { name: 'given', key: 'other' } }] }, {}],
    ['another place', { valuesFrom: [{ secretRef: { name: 'given' }, targetPath: 'name' }] }, {}],
    ['a ConfigMap', { valuesFrom: [{ configMapRef: { name: 'given' } }] }, {}],
    ['another namespace', { namespace: 'a' }, {}],
    ['other templates', {}, { 'chart/templates/a.yaml': '{{ .Values.token }}' }],
    ['a template in the values', { values: { name: '{{ .Values.token }}' } }, {}],
    [
      'a template in a ConfigMap',
      { valuesFrom: [...base.valuesFrom, { configMapRef: { name: 'own' } }] },
      { 'own.yaml': template },
    ],
    [
      'a template that a later entry covers',
      { valuesFrom: [...base.valuesFrom, { configMapRef: { name: 'own' } }, { configMapRef: { name: 'cover' } }] },
      { 'own.yaml': [template, { ...template, metadata: { name: 'cover' }, data: { 'values.yaml': 'name: a' } }] },
    ],
    ['other patches', { patches: [{ target: {}, patch: '[{op: copy, from: /data/a, path: /b}]' }] }, {}],
  ] as const)('is not read for %s', async ([, spec, more]) => {
    expect(await readsOf(spec, more)).toMatchObject({ reads: [], notices: 1 });
  });
});
