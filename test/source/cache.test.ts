import { hash } from 'node:crypto';
import { chmodSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { programPath, programsFolder } from '../../src/programs/index.ts';
import { readCache, writeCache } from '../../src/source/cache.ts';
import { configMap, secret } from '../support/manifests.ts';
import { createFolder } from '../support/repository.ts';
import { encrypt, key, newAgeKey, valuesOnly } from './encrypting.ts';
import { loadPath, withInstallation } from './loading.ts';

let cacheFolder: string;
beforeEach(() => {
  vi.stubEnv('TRIMTAB_PROGRAMS_DIR', programsFolder());
  vi.stubEnv('XDG_CACHE_HOME', createFolder().path);
  cacheFolder = join(process.env.XDG_CACHE_HOME!, 'trimtab/source');
});
afterEach(() => vi.unstubAllEnvs());

const load = (path: string) => loadPath(path, { cache: undefined });
const cacheFiles = () => readdirSync(cacheFolder).map((name) => join(cacheFolder, name));

test('a second run gives the same, and follows every change', async () => {
  const folder = createFolder(
    withInstallation({ 'a.yaml': configMap('a', { big: 2n ** 60n }), 'b.yaml': configMap('b') }),
  );
  const [first, second] = [await load(folder.path), await load(folder.path)];
  expect(second.objects).toEqual(first.objects);
  expect(second.repository.manifests[0]!.locate(['data', 'big'])).toEqual({ file: 'a.yaml', line: 4, column: 3 });
  folder.write({ 'b.yaml': configMap('c') });
  expect((await load(folder.path)).names).toEqual(['a', 'c']);
});

test('a damaged or unwritable cache changes nothing', async () => {
  const folder = createFolder(withInstallation({ 'a.yaml': configMap('right') }));
  await load(folder.path);
  for (const file of cacheFiles()) writeFileSync(file, readFileSync(file, 'utf8').replaceAll('right', 'wrong'));
  expect((await load(folder.path)).names).toEqual(['right']);
  vi.stubEnv('XDG_CACHE_HOME', join(folder.path, 'a.yaml'));
  expect((await load(folder.path)).names).toEqual(['right']);
});

test('it holds nothing of a file with a Secret, not even a digest', async () => {
  const folder = createFolder(
    withInstallation({
      'mixed.yaml': [configMap('beside'), secret('a', { k: 'hunter2' })],
      'values.yaml': 'password: hunter2',
      'app/kustomization.yaml': { secretGenerator: [{ name: 'made', literals: ['k=hunter2'] }] },
    }),
  );
  await load(folder.path);
  const stored = cacheFiles()
    .map((file) => readFileSync(file, 'utf8'))
    .join();
  expect(stored).toContain('installation.yaml');
  for (const trace of ['hunter', 'beside', 'values', 'made', hash('sha256', folder.read('mixed.yaml'), 'base64url')]) {
    expect(stored).not.toContain(trace);
  }
});

test('an unchanged tree does not run Kustomize, which gets no credentials', async () => {
  const tools = createFolder({ runs: '' });
  tools.write({
    kustomize: `#!/bin/sh\necho "run$KUBECONFIG" >> ${tools.path}/runs\nexec ${await programPath('kustomize')} "$@"\n`,
  });
  chmodSync(join(tools.path, 'kustomize'), 0o755);
  vi.stubEnv('PATH', `${tools.path}:${process.env.PATH}`);
  vi.stubEnv('KUBECONFIG', 'credentials');
  const generator = { configMapGenerator: [{ name: 'a', files: ['a.txt'] }] };
  const folder = createFolder(withInstallation({ 'app/kustomization.yaml': generator, 'app/a.txt': 'one' }));

  await load(folder.path);
  expect([(await load(folder.path)).objects[0].data, tools.read('runs')]).toEqual([{ 'a.txt': 'one' }, 'run\n']);
  folder.write({ 'app/a.txt': 'two' });
  expect([(await load(folder.path)).objects[0].data, tools.read('runs')]).toEqual([{ 'a.txt': 'two' }, 'run\nrun\n']);
});

test('an unchanged SOPS file runs neither sops nor Kustomize again, and opens only with its key', async () => {
  const tools = createFolder({ runs: '' });
  for (const name of ['sops', 'kustomize'] as const) {
    tools.write({ [name]: `#!/bin/sh\necho ${name} >> ${tools.path}/runs\nexec ${await programPath(name)} "$@"\n` });
    chmodSync(join(tools.path, name), 0o755);
  }
  vi.stubEnv('PATH', `${tools.path}:${process.env.PATH}`);
  const folder = createFolder(
    withInstallation({
      'app/kustomization.yaml': { resources: ['login.yaml'] },
      'app/login.yaml': encrypt('login.yaml', secret('login', { k: 'hunter2' }), valuesOnly),
    }),
  );
  const loadWith = (...keys: string[]) => loadPath(folder.path, { cache: undefined, ageKeys: async () => keys });

  await loadWith(key);
  expect((await loadWith(newAgeKey(), key)).objects).toEqual([secret('login', { k: 'hunter2' })]);
  expect(tools.read('runs')).toBe('kustomize\nsops\n');
  const stored = readFileSync(cacheFiles()[0]!, 'utf8');
  const decoded = stored.match(/[\w+/]{20,}/g)!.map((text) => Buffer.from(text, 'base64').toString('latin1'));
  expect(stored + decoded.join()).not.toMatch(/hunter|AGE-SECRET/);

  expect((await loadWith(newAgeKey())).problems).toEqual([expect.stringContaining('No key can decrypt')]);
  folder.write({ 'app/login.yaml': folder.read('app/login.yaml').replace('name: login', 'name: other') });
  expect((await loadWith(key)).problems).toEqual([expect.stringContaining('changed after it was encrypted')]);
});

test.each([
  ['a value that sops left in the clear', { clear: 'hunter2' }, {}],
  ['a patch', {}, { patches: [{ patch: JSON.stringify(secret('login', { more: 'hunter2' })) }] }],
])('a build of an encrypted Secret is not cached with %s', async (_, values, kustomization) => {
  const login = encrypt('login.yaml', secret('login', { k: 'sealed', ...values }), ['--encrypted-regex', '^k$']);
  const files = { 'app/kustomization.yaml': { resources: ['login.yaml'], ...kustomization }, 'app/login.yaml': login };
  const { objects } = await loadPath(createFolder(withInstallation(files)).path, {
    cache: undefined,
    ageKeys: async () => [key],
  });
  expect(Object.values(objects[0].stringData).sort()).toEqual(['hunter2', 'sealed']);
  expect(readFileSync(cacheFiles()[0]!, 'utf8')).not.toContain('hunter');
});

test('it stays bounded', () => {
  for (let key = 0; key < 210; key++) writeCache(String(key), key);
  expect([cacheFiles().length, readCache('209')]).toEqual([200, 209]);
});
