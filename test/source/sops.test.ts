import { execFileSync } from 'node:child_process';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { programPath } from '../../src/programs/index.ts';
import { configMap, deployment, policy, secret } from '../support/manifests.ts';
import { createFolder } from '../support/repository.ts';
import { encrypt, key, newAgeKey, valuesOnly } from './encrypting.ts';
import { configMapText, loadFiles } from './loading.ts';

const otherKey = newAgeKey();
const withKey = { ageKeys: async () => [otherKey, key] };
afterEach(() => vi.unstubAllEnvs());

test('manifests are decrypted, whole or in part, and are sensitive', async () => {
  const commented = configMapText(
    'b',
    'spec:\n  # a comment\n  list:\n    - 1\n    # another\n    - true\n  text: |\n    one\n    two\n',
  );
  const { objects, repository, problems } = await loadFiles(
    {
      'a.yaml': encrypt(
        'a.yaml',
        [secret('a', { k: 'hunter2', empty: '' }), secret('a2', { k: 'no' })],
        valuesOnly,
      ).replaceAll('\n', '\r\n'),
      'b.yaml': encrypt('b.yaml', commented),
      'c.json': encrypt('c.json', JSON.stringify(configMap('c'))),
      'plain.yaml': configMap('plain'),
    },
    withKey,
  );
  expect(problems).toEqual([]);
  expect(objects).toEqual([
    secret('a', { k: 'hunter2', empty: '' }),
    secret('a2', { k: 'no' }),
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'b' }, spec: { list: [1, true], text: 'one\ntwo\n' } },
    configMap('c'),
    configMap('plain'),
  ]);
  expect(repository.manifests.map(({ sensitive }) => sensitive)).toEqual([true, true, true, true, undefined]);
});

test('a key may come from the environment, and keys are asked for only when needed', async () => {
  const ageKeys = vi.fn(async () => []);
  const { repository } = await loadFiles(
    { 'values.yaml': encrypt('values.yaml', { password: 'hunter2' }) },
    { ageKeys },
  );
  expect(ageKeys).not.toHaveBeenCalled();
  vi.stubEnv('SOPS_AGE_KEY', key);
  expect(await repository.files.readValues('values.yaml')).toEqual({ value: { password: 'hunter2' }, sensitive: true });
});

test('what cannot be decrypted is an error', async () => {
  const text = encrypt('a.yaml', secret('a', { k: 'hunter2' }), valuesOnly);
  const problemOf = async (content: string, ageKeys = withKey.ageKeys) =>
    (await loadFiles({ 'a.yaml': content }, { ageKeys })).problems.join();
  expect(await problemOf(text, async () => [otherKey])).toMatch(
    /^a.yaml: No key can decrypt the file.*age1.*SOPS_AGE_KEY/,
  );
  expect(await problemOf(text, () => Promise.reject(new Error('Forbidden.')))).toMatch(/^a.yaml: The keys .*Forbidden/);
  expect(await problemOf(text.replace('name: a', 'name: b'))).toMatch(
    /^a.yaml: [^0-9]*changed after it was encrypted[^0-9]*$/,
  );
  expect(await problemOf(text.replace(/^sops:\n( .*\n)*/m, ''))).toMatch(/^a.yaml:1:1: A value is SOPS ciphertext/);
});

test('a problem in an encrypted declaration quotes no value', async () => {
  const text = encrypt('p.yaml', policy('p', 'hunter2', 'true'), ['--encrypted-regex', '^spec$']);
  const { problems } = await loadFiles({ 'p.yaml': text }, withKey);
  expect(problems).toEqual(['p.yaml:6:5: Policy p: spec.effect must be warn, hold or deny.']);
});

test('a file cannot send the Vault token to a server of its choice', async () => {
  let requests = 0;
  const server = createServer((_, response) => response.writeHead(403).end(String(++requests))).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await new Promise((resolve) => server.once('listening', resolve));
  const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const vault = `sops:\n    hc_vault:\n        - {vault_address: "${address}", engine_path: sops, key_name: k, created_at: "2024-01-01T00:00:00Z", enc: "vault:v1:AA=="}\n`;
  const files = { 'a.yaml': encrypt('a.yaml', secret('a', { k: 'v' }), valuesOnly).replace('sops:\n', vault) };
  vi.stubEnv('VAULT_TOKEN', 'token');

  expect([(await loadFiles(files)).problems.length, requests]).toEqual([1, 0]);
  vi.stubEnv('VAULT_ADDR', address);
  expect([(await loadFiles(files)).problems.length, requests]).toEqual([1, 1]);
});

const copyToken = (kind: string, fieldPath: string) => ({
  source: { kind: 'Secret', name: 'a', fieldPath: 'stringData.k' },
  targets: [{ select: { kind }, fieldPaths: [fieldPath] }],
});

const kustomizedFiles = () => ({
  'app/a.yaml': encrypt('a.yaml', secret('a', { k: 'hunter2' }), valuesOnly),
  'app/whole.yaml': encrypt('whole.yaml', secret('whole', { k: 'hunter3' })),
  'app/patch.yaml': encrypt('patch.yaml', secret('a', { more: 'hunter4' }), valuesOnly),
  'app/a.env': encrypt('a.env', '# comment\nPASSWORD=hunter5=\n'),
  'app/key.bin': encrypt('key.bin', Buffer.from([0, 255, 1])),
  'app/file.yaml': encrypt('file.yaml', 'a: hunter6\n'),
  'app/rest.yaml': [configMap('copy'), deployment('web')],
  'app/kustomization.yaml': {
    namePrefix: 'x-',
    resources: ['a.yaml', 'whole.yaml', 'rest.yaml'],
    patches: [{ path: 'patch.yaml' }],
    secretGenerator: [
      { name: 'made', envs: ['a.env'], files: ['key.bin', 'file.yaml'], options: { disableNameSuffixHash: true } },
    ],
    replacements: [copyToken('ConfigMap', 'data.key')],
  },
});

test('under Kustomize, values are secret wherever they land', async () => {
  const { objects, repository, problems } = await loadFiles(kustomizedFiles(), withKey);
  expect(problems).toEqual([]);
  expect(objects.map(({ metadata, stringData, data }) => [metadata.name, stringData ?? data])).toEqual([
    ['x-a', { k: 'hunter2', more: 'hunter4' }],
    ['x-whole', { k: 'hunter3' }],
    ['x-copy', { key: 'hunter2' }],
    ['x-web', undefined],
    ['x-made', { PASSWORD: btoa('hunter5='), 'key.bin': 'AP8B', 'file.yaml': btoa('a: hunter6\n') }],
  ]);
  expect(repository.manifests.map(({ sensitive }) => sensitive)).toEqual([true, true, true, undefined, true]);
});

test('Kustomize is never handed a decrypted value', async () => {
  const tools = createFolder({ seen: '' });
  const script = `#!/bin/sh\n/usr/bin/find . -type f -exec /bin/cat {} + >> ${tools.path}/seen\nexec ${await programPath('kustomize')} "$@"\n`;
  tools.write({ kustomize: script });
  execFileSync('chmod', ['+x', `${tools.path}/kustomize`]);
  vi.stubEnv('PATH', `${tools.path}:${process.env.PATH}`);
  expect((await loadFiles(kustomizedFiles(), withKey)).problems).toEqual([]);
  expect(tools.read('seen')).toContain('ENC[');
  expect(tools.read('seen')).not.toContain('hunter');
});

test('a value cannot be copied into a name', async () => {
  const kustomization = { resources: ['a.yaml', 'rest.yaml'], replacements: [copyToken('ConfigMap', 'metadata.name')] };
  const { problems } = await loadFiles({ ...kustomizedFiles(), 'app/kustomization.yaml': kustomization }, withKey);
  expect(problems).toHaveLength(1);
  expect(problems[0]).not.toContain('hunter');
});

test.each([
  ['a name', 'name: placeholder', 'name: PASTE'],
  ['a part of a name', 'name: placeholder', 'name: x-PASTE'],
  ['a kind', 'kind: ConfigMap', 'kind: xPASTE'],
  ['an annotation', 'name: placeholder', 'name: b\n    annotations: {trimtab.dev/depends-on: "PASTE"}'],
])('ciphertext that is pasted into %s is not decrypted there', async (_, written, pasted) => {
  const flags = [...valuesOnly, '--mac-only-encrypted'];
  const ciphertextIn = (text: string) => /ENC\[.*?\]/.exec(text)![0];
  const pasteInto = (text: string, from: string) =>
    text.replace(written, pasted.replace(/(\S*)PASTE$/, '"$1PASTE"').replace('PASTE', ciphertextIn(from)));
  const [a, b] = [secret('a', { k: 'hunter2' }), configMap('placeholder')];
  const [first, second, both] = [a, b, [a, b]].map((content) => encrypt('a.yaml', content, flags)) as string[];
  const kustomized = (resources: string[]) => ({
    'app/kustomization.yaml': { resources },
    'app/a.yaml': first!,
    'app/b.yaml': pasteInto(second!, first!),
  });
  for (const files of [
    kustomized(['a.yaml', 'b.yaml']),
    kustomized(['b.yaml', 'a.yaml']),
    { 'a.yaml': pasteInto(both!, both!) },
  ]) {
    const { problems } = await loadFiles(files, withKey);
    expect(problems).toEqual([expect.stringContaining('pasted where sops did not encrypt it')]);
    expect(problems[0]).not.toContain('hunter');
  }
});

test('everything around the encrypted values can be checked with no key', async () => {
  const files = {
    ...kustomizedFiles(),
    'p.yaml': encrypt('p.yaml', policy('p', 'deny', 'true'), ['--encrypted-regex', '^spec$']),
  };
  const { names, notices } = await loadFiles(files, { withoutKeys: true });
  expect(names).toEqual(['x-a', 'x-copy', 'x-web', 'x-made']);
  expect(notices).toEqual([
    'app/whole.yaml: Not checked: it is encrypted.',
    'p.yaml:1:1: Not checked: it is encrypted.',
  ]);
});
