// Bad input that people plausibly give a command ends in one line that names it.
import { once } from 'node:events';
import { openSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, expect, test } from 'vitest';
import { KubeClient } from '../../src/kube/client.ts';
import { TrimtabError } from '../../src/model/problem.ts';
import { checkRemoteUrl } from '../../src/source/git-credentials.ts';
import { configMap, installation, manifest } from '../support/manifests.ts';
import { createFolder } from '../support/repository.ts';
import { trimtab, trimtabPath } from '../support/trimtab.ts';

/** It is no API server: it answers as a login page does, or with an error that is cut short. */
const server = createServer(({ url }, response) => {
  if (url!.startsWith('/cut')) response.writeHead(400, { 'Content-Type': 'application/json' }).end('{"kind');
  else response.end(url!.startsWith('/empty') ? '{}' : '<html>Sign in</html>');
});
await once(server.listen(0, '127.0.0.1'), 'listening');
afterAll(() => server.close().closeAllConnections());
const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;

const kubeconfig = (cluster = {}, user = {}) => ({
  'current-context': 'a',
  contexts: [{ name: 'a', context: { cluster: 'c', user: 'u' } }],
  clusters: [{ name: 'c', cluster: { server: `http://${host}`, ...cluster } }],
  users: [{ name: 'u', user }],
});

const folder = createFolder({
  'prod/all.yaml': [installation('prod', { defaultNamespace: 'shop' }), configMap('a')],
  kubeconfig: kubeconfig(),
  'cut.json': '{"kind": "Plan", "formatVersion": 1, "steps": [',
  'pod.yaml': manifest('v1', 'Pod', 'web', { status: { containerStatuses: 3 } }),
});

test.each<[string, string | object]>([
  ['is YAML, but no kubeconfig', 'hunter2'],
  ['The server of', kubeconfig({ server: '<your server>' })],
  ['The server of', kubeconfig({ server: `ftp://${host}` })],
  ['did not answer with JSON', kubeconfig()],
  ['answered 400', kubeconfig({ server: `http://${host}/cut` })],
  ['ca.crt cannot be opened', kubeconfig({ 'certificate-authority': 'ca.crt' })],
  ['is a folder', kubeconfig({}, { tokenFile: '.' })],
  ['client certificate or key', kubeconfig({}, { 'client-certificate-data': 'DATA+OMITTED' })],
  ['token or user', kubeconfig({}, { token: 'hunter2…' })],
  ['token or user', kubeconfig({}, { exec: { command: 'true', env: { A: 'hunter2' } } })],
  ["proxy's address", kubeconfig({ 'proxy-url': `socks9://me:hunter2@${host}` })],
])('a broken kubeconfig is refused with "%s", and not quoted (%#)', async (words, content) => {
  folder.write({ broken: content });
  const read = async () => KubeClient.connect({ kubeconfig: join(folder.path, 'broken') }).discovery();
  const error = await read().catch((it) => it);
  expect(error).toBeInstanceOf(TrimtabError);
  expect(error.message).toContain(words);
  expect(error.message).not.toContain('hunter');
});

test('a repository URL that is none, or that holds a password in any spelling, is refused without being quoted', () => {
  for (const url of [
    '',
    'https://',
    'https://git.test:99999/a',
    'https://me:hunter/2@git.test/a',
    'HTTPS://hunter2@git.test/a',
  ])
    expect(() => checkRemoteUrl(url), url).toThrow(/^The repository URL (is not valid|holds credentials)\.$/);
});

test.concurrent.for([
  ['apply --plan prod', 'The saved plan prod is a folder. Name a file.'],
  ['apply --plan cut.json', 'cut.json is not a saved plan: it is not JSON, or it is cut short.'],
  ['status --kubeconfig prod', 'The kubeconfig prod is a folder. Name a file.'],
  ['validate cut.json/prod', 'cut.json/prod has a file where its path needs a folder.'],
  ['health -f pod.yaml', 'Pod web, or an object that it owns, has a field of the wrong type.'],
  [`agent --repo http://me:hunter2@${host}/a`, 'The repository URL holds credentials.'],
])('a command ends with one line (%#)', async ([command, words], { expect }) => {
  const { exitCode, stderr } = await trimtab(command!.split(' '), { cwd: folder.path });
  expect([exitCode, stderr.trimEnd().split('\n')]).toEqual([1, [expect.stringContaining(`error: ${words}`)]]);
});

test('a timeout of nothing makes a cluster unreachable', async () => {
  const args = ['status', '--all', '--timeout=0s', '--kubeconfig=kubeconfig'];
  expect(await trimtab(args, { cwd: folder.path })).toMatchObject({
    stdout: expect.stringContaining('unreachable'),
    stderr: '',
  });
});

test('a closed pipe is no error, and output that cannot be written is one', async () => {
  const args = [trimtabPath, 'render', 'prod', '--offline'];
  const options = { cwd: folder.path, env: { XDG_CACHE_HOME: createFolder().path }, reject: false };
  const piped = execa(process.execPath, args, options);
  piped.stdout.destroy();
  const readOnly = openSync(join(folder.path, 'cut.json'), 'r');
  const refused = await execa(process.execPath, args, { ...options, stdout: readOnly as 1 });
  expect(refused).toMatchObject({ exitCode: 1, stderr: 'error: The output cannot be used: bad file descriptor.' });
  expect(await piped).toMatchObject({ exitCode: 0, stderr: '' });
});

test('a failure that trimtab does not foresee has a stack trace only under TRIMTAB_DEBUG', async () => {
  const args = ['review', '--provider=gitea', `--url=http://${host}/empty`, '--repository=a/b', '--pull-request=1'];
  const run = (TRIMTAB_DEBUG?: string) =>
    trimtab([...args, '--kubeconfig=kubeconfig'], {
      cwd: folder.path,
      env: { TRIMTAB_REVIEW_TOKEN: 'sesame', TRIMTAB_DEBUG },
    });
  const [plain, debugged] = await Promise.all([run(), run('1')]);
  expect(plain).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/^error: trimtab failed unexpectedly .*TRIMTAB_DEBUG=1\.\n$/),
  });
  expect(debugged.stderr).toMatch(/\n +at /);
});
