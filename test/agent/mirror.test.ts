import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { messageOf } from '../../src/model/problem.ts';
import type { GitCredentials } from '../../src/source/git-credentials.ts';
import { Mirror } from '../../src/source/mirror.ts';
import { serveGit } from '../support/git-server.ts';
import { createFolder, createRepository } from '../support/repository.ts';

const mirrorOf = (url: string, ref = 'HEAD', credentials: GitCredentials = {}) =>
  new Mirror(join(createFolder().path, 'mirror'), { url, ref, credentials: () => credentials });

test('follows a branch through a force push, and keeps the commit that was dropped', async () => {
  const repository = createRepository();
  const mirror = mirrorOf(repository.path, 'refs/heads/main');
  const dropped = repository.commit({ a: '1' });
  expect(await mirror.fetchHead()).toBe(dropped);
  repository.git('reset', '--hard', 'HEAD~1');
  const rewritten = repository.commit({ a: '2' });
  expect(await mirror.fetchHead()).toBe(rewritten);
  await mirror.compact();
  expect(await mirror.obtain(dropped.slice(0, 8))).toBe(dropped);
});

test('follows an annotated tag or a commit, and finds revisions by any name', async () => {
  const repository = createRepository();
  const tagged = repository.commit();
  repository.git('tag', '--annotate', '--message=One', 'v1');
  const head = repository.commit();
  expect(await mirrorOf(repository.path, 'refs/tags/v1').fetchHead()).toBe(tagged);
  expect(await mirrorOf(repository.path, tagged).fetchHead()).toBe(tagged);

  const mirror = mirrorOf(repository.path);
  expect(await mirror.fetchHead()).toBe(head);
  expect([await mirror.obtain('HEAD~1'), await mirror.obtain('v1')]).toEqual([tagged, tagged]);
  expect(await mirror.obtain('v2').catch(messageOf)).toMatch(/Cannot fetch v2.*Check the branch, tag or commit/);
  expect(await mirror.obtain('--help').catch(messageOf)).toBe('The repository has no revision "--help".');
});

test('fetches again after a fetch was killed', async () => {
  const repository = createRepository();
  const mirror = mirrorOf(repository.path);
  await mirror.fetchHead();
  writeFileSync(join(mirror.folder, 'refs/trimtab/followed.lock'), '');
  const head = repository.commit();
  expect(await mirror.fetchHead()).toBe(head);
});

test('sends a token as it was pasted, takes up a new one, and never prints either', async () => {
  const repository = createRepository();
  const server = await serveGit(repository.path, { token: 'right$%s' });
  onTestFinished(server.close);
  const credentials = { token: 'mistaken' };
  const mirror = mirrorOf(server.url, 'HEAD', credentials);
  const refusal = await mirror.fetchHead().catch(messageOf);
  expect(refusal).toMatch(/Authentication failed.*Check the git Secret/);
  expect(refusal).not.toContain('mistaken');
  credentials.token = 'right$%s\r\n';
  expect(await mirror.fetchHead()).toBe(repository.git('rev-parse', 'HEAD'));
});

test('refuses a URL that holds credentials', () => {
  expect(() => mirrorOf('https://token@git.example.com/a.git')).toThrow('holds credentials');
  expect(() => mirrorOf('ssh://git@git.example.com:22/a.git')).not.toThrow();
});
