import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { messageOf } from '../../src/model/problem.ts';
import type { GitCredentials } from '../../src/source/git-credentials.ts';
import { Mirror } from '../../src/source/mirror.ts';
import { isSignedBy } from '../../src/source/signers.ts';
import { serveGit } from '../support/git-server.ts';
import { createFolder, createRepository } from '../support/repository.ts';

const keys = createFolder();
const run = (command: string, ...args: string[]) =>
  execFileSync(command, args, { cwd: keys.path, encoding: 'utf8', stdio: 'pipe' });
const mirrorOf = (url: string, credentials: GitCredentials = {}) =>
  new Mirror(join(createFolder().path, 'a mirror'), { url, ref: 'HEAD', credentials: () => credentials });
for (const name of ['host', 'user', 'other']) run('ssh-keygen', '-t', 'ed25519', '-N', '', '-f', name);

test('fetches over HTTPS with a token and a private CA', async () => {
  const subject = ['-subj', '/CN=git', '-addext', 'subjectAltName=IP:127.0.0.1'];
  run('openssl', 'req', '-x509', '-newkey', 'rsa:2048', '-nodes', ...subject, '-keyout', 'tls.key', '-out', 'tls.crt');
  const repository = createRepository();
  const tls = { key: keys.read('tls.key'), cert: keys.read('tls.crt') };
  const server = await serveGit(repository.path, { token: 'token', tls });
  onTestFinished(server.close);
  expect(await mirrorOf(server.url, { token: 'token' }).fetchHead().catch(messageOf)).toContain('as ca.crt');
  const mirror = mirrorOf(server.url, { username: 'agent', password: 'token', 'ca.crt': tls.cert });
  expect(await mirror.fetchHead()).toBe(repository.git('rev-parse', 'HEAD'));
});

test('fetches over SSH only from the pinned host', async () => {
  const settings = [
    `HostKey ${keys.path}/host`,
    `AuthorizedKeysFile ${keys.path}/user.pub`,
    'StrictModes no',
    'UsePAM yes',
  ];
  keys.write({ sshd_config: settings.join('\n') });
  mkdirSync('/run/sshd', { recursive: true });
  // An sshd for each connection, as under inetd, so that nobody can take the port in between.
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    const sshd = spawn('/usr/sbin/sshd', ['-i', '-f', join(keys.path, 'sshd_config')], {
      stdio: [socket, socket, 'ignore'],
    });
    sshd.on('exit', () => socket.destroy());
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;

  const repository = createRepository();
  const url = `ssh://${userInfo().username}@127.0.0.1:${port}${repository.path}`;
  const fetchWith = (identity: string, host?: string) =>
    mirrorOf(url, { identity, known_hosts: host && `[127.0.0.1]:${port} ${keys.read(`${host}.pub`)}` })
      .fetchHead()
      .catch(messageOf);
  const pasted = keys.read('user').trim().replaceAll('\n', '\r\n');
  expect(await fetchWith(pasted, 'host')).toBe(repository.git('rev-parse', 'HEAD'));
  expect(await fetchWith(pasted, 'other')).toContain('Check known_hosts');
  expect(await fetchWith(pasted)).toContain('no known_hosts');
  expect(await fetchWith(keys.read('other'), 'host')).toMatch(/Permission denied.*Check the git Secret/);
});

test('takes only signatures of the listed SSH and OpenPGP keys', async () => {
  const gpg = (...args: string[]) => run('gpg', '--homedir', keys.path, '--batch', '--passphrase', '', ...args);
  onTestFinished(() => void run('gpgconf', '--homedir', keys.path, '--kill', 'gpg-agent'));
  for (const name of ['listed', 'unlisted']) gpg('--quick-generate-key', `<${name}@example.com>`, 'ed25519');
  const repository = createRepository();
  const sign = (format: string, key: string) => {
    const env = [`GNUPGHOME=${keys.path}`, 'git', '-C', repository.path, '-c', `gpg.format=${format}`];
    run(
      'env',
      ...env,
      '-c',
      'user.name=Test',
      '-c',
      'user.email=t@example.com',
      'commit',
      '--allow-empty',
      '-mx',
      `-S${key}`,
    );
    return repository.git('rev-parse', 'HEAD');
  };
  const commits = [
    sign('ssh', join(keys.path, 'user')),
    sign('openpgp', '<listed@example.com>'),
    sign('ssh', join(keys.path, 'other')),
    sign('openpgp', '<unlisted@example.com>'),
    repository.commit(),
  ];
  const mirror = mirrorOf(repository.path);
  await mirror.fetchHead();
  const signers = [keys.read('user.pub'), gpg('--armor', '--export', '<listed@example.com>')];
  const verdicts = await Promise.all(commits.map((commit) => isSignedBy(mirror, commit, signers)));
  expect(verdicts).toEqual([true, true, false, false, false]);
  expect(await isSignedBy(mirror, commits[0]!, signers.slice(1))).toBe(false);
});
