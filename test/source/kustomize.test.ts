import { symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { benchmarkFiles } from '../../bench/repository.ts';
import { programPath } from '../../src/programs/index.ts';
import { readDocuments } from '../../src/source/documents.ts';
import { configMap, deployment, installation, policy, secret, service } from '../support/manifests.ts';
import { createFolder, createRepository } from '../support/repository.ts';
import { configMapText, loadBelow, loadFiles, loadPath, withInstallation } from './loading.ts';

async function byKustomize(path: string) {
  const { stdout } = await execa(await programPath('kustomize'), [
    'build',
    '--load-restrictor=LoadRestrictionsNone',
    path,
  ]);
  const { manifests } = await readDocuments(stdout, 'output');
  return manifests
    .filter(({ kind }) => kind !== 'Installation')
    .map(({ json }) => json)
    .sort();
}

const kustomized = (content: object, files = {}) => loadFiles({ 'app/kustomization.yaml': content, ...files });

test('an overlay gives what Kustomize gives, from a folder and from a commit', async () => {
  const repo = createRepository({
    'base/kustomization.yaml': {
      resources: ['web.yaml'],
      configMapGenerator: [{ name: 'settings', files: ['a.txt', 'other=a.txt'], envs: ['a.env'] }],
      secretGenerator: [{ name: 'token', literals: ['a=b'] }],
    },
    'base/web.yaml': [
      service('web'),
      deployment('web', { container: { envFrom: [{ configMapRef: { name: 'settings' } }] } }),
    ],
    'base/a.txt': 'one\r\n',
    'base/a.env': 'A=1\n',
    'base/unlisted.yaml': configMap('unlisted'),
    'extra/kustomization.yaml': {
      apiVersion: 'kustomize.config.k8s.io/v1alpha1',
      kind: 'Component',
      resources: ['a.yaml'],
    },
    'extra/a.yaml': configMap('extra'),
    'plugins/kustomization.yaml': { resources: ['patch.yaml'] },
    'plugins/patch.yaml': {
      apiVersion: 'builtin',
      kind: 'PatchTransformer',
      metadata: { name: 'p' },
      path: 'ops.json',
      target: { kind: 'Service' },
    },
    'prod/ops.json': '[{"op": "add", "path": "/spec/type", "value": "NodePort"}]',
    'prod/installation.yaml': installation('prod'),
    'prod/replicas.yaml': 'apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  replicas: 3\n',
    'prod/kustomization.yaml': {
      namespace: 'shop',
      namePrefix: 'x-',
      resources: ['installation.yaml', '../linked'],
      components: ['../extra'],
      patches: [{ path: 'replicas.yaml' }],
      patchesStrategicMerge: [configMapText('extra', 'data: {more: "1"}')],
      transformers: ['../plugins'],
    },
  });
  symlinkSync('base', join(repo.path, 'linked'));
  repo.commit();
  const expected = await byKustomize(join(repo.path, 'prod'));

  for (const ref of [undefined, 'HEAD']) {
    const { repository, problems } = await loadPath(join(repo.path, 'prod'), { ref });
    expect(problems).toEqual([]);
    expect(repository.manifests.map(({ json }) => json).sort()).toEqual(expected);
    const web = repository.manifests.find(({ kind }) => kind === 'Deployment')!;
    expect(web.position).toEqual({ file: 'base/web.yaml', line: 11, column: 1 });
    expect(web.locate(['spec', 'replicas'])).toEqual({ file: 'prod/replicas.yaml', line: 5, column: 3 });
    expect(web.locate(['spec', 'selector'])).toMatchObject({ file: 'base/web.yaml', line: 14 });
  }
});

test('what a kustomization uses is not also read as manifests', async () => {
  const { names } = await loadFiles({
    'base/kustomization.yaml': { resources: ['a.yaml'] },
    'base/a.yaml': configMap('a'),
    'loose/b.yaml': configMap('b'),
    'loose/c.yaml': configMap('c'),
    'overlay/kustomization.yaml': { namePrefix: 'x-', resources: ['../base', '../loose/b.yaml'] },
  });
  expect(names).toEqual(['x-a', 'x-b', 'c']);
});

test('a long list of resources, built in shares, gives the same', async () => {
  const files = withInstallation(benchmarkFiles({ apps: 80 }));
  const folder = createFolder({ ...files, 'kustomization.yaml': { resources: Object.keys(files) } });
  const { manifests } = (await loadPath(folder.path)).repository;
  expect(manifests.map(({ json }) => json).sort()).toEqual(await byKustomize(folder.path));
});

test('a Policy that replaces a built-in one keeps its name under a prefix', async () => {
  const policies = [policy('data-loss', 'deny', 'true'), policy('own', 'warn', 'true')];
  const { repository } = await kustomized({ namePrefix: 'x-', resources: ['p.yaml'] }, { 'app/p.yaml': policies });
  expect(repository.declarations.map(({ value }) => value.metadata.name)).toEqual(['data-loss', 'x-own']);
});

test('files in UTF-16 are built', async () => {
  const utf16 = (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le');
  const { names } = await loadFiles({
    'app/kustomization.yaml': utf16('resources: [a.yaml]\r\n'),
    'app/a.yaml': utf16(configMapText('a')),
  });
  expect(names).toEqual(['a']);
});

test.each([
  [
    'a missing file',
    { resources: ['web.yml'] },
    /^app\/kustomization.yaml:2:5: "web.yml" does not exist. Did you mean "web.yaml"/,
  ],
  ['a path out of the root', { resources: ['../../a.yaml'] }, /outside the repository/],
  ['an absolute path', { configMapGenerator: [{ name: 'a', files: ['/a.txt'] }] }, /outside the repository/],
  ['a missing chart', { helmCharts: [{ name: 'a' }] }, /"charts\/a" does not exist/],
  ['a plug-in', { generators: ['web.yaml'] }, /no plug-ins/],
  ['a circle', { resources: ['.'] }, /circle: app -> app/],
  ['nothing', { kind: 'Kustomization' }, /is empty/],
  ['an unknown field', { resource: ['web.yaml'] }, /kustomize failed: .*unknown field "resource"/],
  ['a fault in a resource', { resources: ['tabs.yaml'] }, /^app\/tabs.yaml:2:1: .*tab/],
])('a kustomization with %s is refused', async (_, content, message) => {
  const { problems } = await kustomized(content, { 'app/web.yaml': service('web'), 'app/tabs.yaml': 'kind:\n\ta: b' });
  expect(problems).toEqual([expect.stringMatching(message)]);
});

test('offline nothing is fetched, and no link is followed out of the root', async () => {
  let requests = 0;
  const server = createServer((_, response) => response.end(configMapText(`a${++requests}`))).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await new Promise((resolve) => server.once('listening', resolve));
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/a.yaml`;
  const patcher = `apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: a}\npath: ${url}`;
  for (const content of [
    { resources: [url] },
    { Resources: [url] },
    { patches: [{ path: url }] },
    { transformers: [patcher] },
  ]) {
    const { problems, notices } = await loadFiles({ 'app/kustomization.yaml': content }, { offline: true });
    expect([problems, notices[0]]).toEqual([[], expect.stringMatching(/Left out: .* has not been downloaded/)]);
  }
  expect(requests).toBe(0);

  const folder = createFolder(withInstallation({ 'app/kustomization.yaml': { resources: ['a.yaml'] } }));
  symlinkSync(join(createFolder({ 'a.yaml': configMap('a') }).path, 'a.yaml'), join(folder.path, 'app/a.yaml'));
  expect((await loadPath(folder.path)).problems).toEqual([expect.stringMatching(/^app\/a.yaml: The link leads out/)]);
});

test.each([
  [{ secretGenerator: [{ name: 'a', literals: ['hunter2'] }] }],
  [{ secretGenerator: [{ name: 'a', envs: ['a.env'] }] }],
  [{ secretGenerator: [{ name: 'a', literals: ['k=hunter2'], behavior: 'merge' }] }],
  [{ resources: ['secret.yaml', 'secret.yaml'] }],
  [{ resources: ['secret.yaml'], patches: [{ patch: 'stringData: {k: hunter2}' }] }],
  [
    {
      resources: ['secret.yaml'],
      patches: [{ patch: '- {op: test, path: /stringData/k, value: hunter3}', target: { kind: 'Secret' } }],
    },
  ],
])('a failure shows no value of a Secret: %j', async (content) => {
  const { problems } = await kustomized(content, {
    'app/secret.yaml': secret('a', { k: 'hunter2' }),
    'app/a.env': 'a=1\na=hunter2',
  });
  expect(problems).toEqual([expect.stringMatching(/kustomize failed: .*\w{4}/)]);
  expect(problems[0]).not.toMatch(/hunter|aHVudGVy/);
});

test('an Installation that the kustomization does not list gets a hint', async () => {
  const { problems } = await loadBelow('prod', {
    'prod/kustomization.yaml': 'resources: []',
    'prod/i.yaml': installation('prod'),
  });
  expect(problems[0]).toMatch(/no Installation.*must list it/);
});

test('a date in a declaration stays as it is written, and one in a manifest means what it means to Kustomize', async () => {
  const exception = (expires: string) => `{id: KSV-0014, reason: "2027-01-01T00:00:00Z", expires: ${expires}}`;
  const head = 'apiVersion: trimtab.dev/v1\nkind: Scanners\nmetadata: {name: default}\n';
  const patch = `- {op: add, path: /spec/exceptions/-, value: ${exception('2027-07-31')}}`;
  const { repository, objects, problems } = await kustomized(
    { resources: ['scanners.yaml', 'day.yaml'], patches: [{ target: { kind: 'Scanners' }, patch }] },
    {
      'app/scanners.yaml': `${head}spec: {exceptions: [${exception('2027-06-30')}]}\n`,
      'app/day.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: day}\ndata: {day: 2027-06-30}\n',
    },
  );
  expect(problems).toEqual([]);
  expect((repository.declarations.find(({ kind }) => kind === 'Scanners')!.value as any).spec.exceptions).toMatchObject(
    [{ expires: '2027-06-30', reason: '2027-01-01T00:00:00Z' }, { expires: '2027-07-31' }],
  );
  expect(objects[0].data).toEqual({ day: '2027-06-30T00:00:00Z' });
});
