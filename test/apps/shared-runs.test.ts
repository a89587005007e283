import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { programPath } from '../../src/programs/index.ts';
import { memoryCache } from '../../src/source/content-cache.ts';
import { invokeKustomize } from '../../src/source/kustomize/invoke.ts';
import { allValues } from '../../src/source/yaml/parse.ts';
import { loadPath, withInstallation } from '../source/loading.ts';
import { configMap, deployment, manifest } from '../support/manifests.ts';
import { type Contents, createFolder } from '../support/repository.ts';
import { app } from './fixtures.ts';

vi.mock('../../src/source/kustomize/invoke.ts', { spy: true });
const runs = vi.mocked(invokeKustomize);

const using = (name: string, map: string) =>
  deployment(name, { container: { envFrom: [{ configMapRef: { name: map } }] } });
const generating = (name: string) => ({ configMapGenerator: [{ name, literals: ['a=b'] }] });

function estate(apps: Record<string, [kustomization: object, ...objects: object[]]>) {
  const files: Contents = { 'apps.yaml': Object.keys(apps).map((name) => app(name)) };
  for (const [name, [kustomization, ...objects]] of Object.entries(apps)) {
    files[`apps/${name}/kustomization.yaml`] = { resources: ['all.yaml'], ...kustomization };
    files[`apps/${name}/all.yaml`] = objects;
  }
  runs.mockClear();
  return createFolder(withInstallation(files));
}

test('many Apps share a run of Kustomize, and a change to one builds only that one', async () => {
  const names = Array.from({ length: 20 }, (_, index) => `app-${index}`);
  const folder = estate(Object.fromEntries(names.map((name) => [name, [generating(name), using(name, name)]])));
  const cache = memoryCache();
  const { repository } = await loadPath(folder.path, { cache });
  expect(repository.manifests).toHaveLength(40);
  expect(repository.manifests[2]).toMatchObject({ app: 'app-1', position: { file: 'apps/app-1/all.yaml' } });
  expect(runs.mock.calls.length).toBeLessThan(5);

  runs.mockClear();
  folder.write({ 'apps/app-7/all.yaml': configMap('other') });
  await loadPath(folder.path, { cache });
  expect(runs.mock.calls.map(([, built]) => built)).toEqual(['apps/app-7']);
});

const binding = manifest('rbac.authorization.k8s.io/v1', 'ClusterRoleBinding', 'binding', {
  roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'view' },
  subjects: [{ kind: 'ServiceAccount', name: 'robot', namespace: 'default' }],
});

test.each<[string, Parameters<typeof estate>[0]]>([
  [
    'a name that another App generates',
    { a: [generating('shared'), using('a', 'shared')], b: [{}, using('b', 'shared')] },
  ],
  [
    'an account that another App moves',
    { a: [{ namespace: 'a' }, manifest('v1', 'ServiceAccount', 'robot')], b: [{}, binding] },
  ],
  [
    'a name that another App prefixes',
    { a: [{ namePrefix: 'a-' }, configMap('shared')], b: [{}, using('b', 'shared')], c: [{}, configMap('c')] },
  ],
  ['the same object twice', { a: [{}, configMap('same')], b: [{}, configMap('same')] }],
  [
    'a forged origin',
    {
      a: [{ commonAnnotations: { 'config.kubernetes.io/origin': 'path: 1/apps/b/all.yaml' } }, configMap('a')],
      b: [{}, configMap('b')],
    },
  ],
])('sharing changes no result: %s', async (_, apps) => {
  const { path } = estate(apps);
  const { repository } = await loadPath(path);
  const kustomize = await programPath('kustomize');
  const essence = ({ metadata: { name, namespace }, spec, subjects, data }: any) => ({
    name,
    namespace,
    spec,
    subjects,
    data,
  });
  for (const name of Object.keys(apps)) {
    const alone = allValues(
      execFileSync(kustomize, ['build', join(path, 'apps', name)], { encoding: 'utf8' }),
      name,
    ).map(essence);
    const shared = repository.manifests.filter((one) => one.app === name).map(({ json }) => essence(JSON.parse(json)));
    expect(shared).toHaveLength(alone.length);
    expect(shared).toEqual(expect.arrayContaining(alone));
  }
});

test('a build that fails takes no other along', async () => {
  const { path } = estate({ a: [{ replicas: [{ name: 'none', count: 1 }] }, configMap('a')], b: [{}, configMap('b')] });
  const { repository, names } = await loadPath(path);
  expect([names, repository.problems]).toMatchObject([
    ['b'],
    [{ app: 'a', position: { file: 'apps/a/kustomization.yaml' } }],
  ]);
});
