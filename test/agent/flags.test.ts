import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { installation } from '../support/manifests.ts';
import { createRepository } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';

const repository = createRepository({ 'trimtab.yaml': installation('prod') });
const exported = (...flags: string[]) =>
  trimtab(['install', repository.path, '--export', `--repo=${repository.path}`, '--image=example.test/a:1', ...flags]);

test.each([
  ['--memory-limit=1GB', '512Mi or 2Gi'],
  ['--memory-limit=512m', '512Mi or 2Gi'],
  ['--memory-limit=64Mi', 'at least 192Mi'],
  ['--image=', 'is not an image'],
  ['--image=https://example.test/a:1', 'is not an image'],
  ['--git-secret=Git_Token', '--git-secret "Git_Token" is not a name'],
])('install refuses %s', async (flag, message) => {
  expect(await exported(flag)).toEqual({ exitCode: 1, stdout: '', stderr: expect.stringContaining(message) });
});

test('install takes a full ref name and a fraction of memory', async () => {
  const { stdout } = await exported('--branch=refs/heads/prod', '--memory-limit=1.5Gi');
  expect(stdout).toContain('--branch=prod\n');
  expect(stdout).toContain('memory: 1.5Gi\n');
});

test('an agent whose port is taken says so, and ends', async () => {
  const taken = createServer().listen(0, '127.0.0.1');
  await once(taken, 'listening');
  onTestFinished(() => void taken.close());
  const address = `127.0.0.1:${(taken.address() as AddressInfo).port}`;
  repository.write({
    kubeconfig: {
      'current-context': 'a',
      contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
      clusters: [{ name: 'a', cluster: { server: `http://${address}` } }],
      users: [{ name: 'a', user: {} }],
    },
  });
  const cluster = { kubeconfig: join(repository.path, 'kubeconfig') };
  expect(await trimtab(['agent', `--repo=${repository.path}`, `--listen=${address}`], { cluster })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('address already in use'),
  });
});

test('an agent refuses a password in its address in one line, without repeating it', async () => {
  const { exitCode, stderr } = await trimtab(['agent', '--repo=https://user:hunter2@127.0.0.1:1/a.git']);
  expect([exitCode, stderr]).toEqual([1, expect.stringMatching(/^error: .*holds credentials.*\n?$/)]);
  expect(stderr).not.toContain('hunter2');
});
