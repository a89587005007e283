import { expect, test } from 'vitest';
import { parseRemoteAddress } from '../../src/source/kustomize/remote-address.ts';
import { covers, parseAddress } from '../../src/source/remote/references.ts';

test.each([
  ['github.com/org/repo/config/default?ref=v1', 'https://github.com/org/repo', 'v1', 'config/default'],
  ['https://github.com/org/repo//a/b/?timeout=120&version=v2', 'https://github.com/org/repo', 'v2', 'a/b/'],
  ['https://github.com/org/repo/manifests', 'https://github.com/org/repo', undefined, 'manifests'],
  ['https://git.example.com/a/b/c.git/base', 'https://git.example.com/a/b/c.git', undefined, 'base'],
  ['git::https://git.example.com/org/repo', 'https://git.example.com/org/repo', undefined, '.'],
  ['git@git.example.com:org/repo.git//base?ref=main', 'git@git.example.com:org/repo.git', 'main', 'base'],
  ['ssh://git@git.example.com:2222/org/repo/base', 'ssh://git@git.example.com:2222/org/repo', undefined, 'base'],
  [
    'https://dev.example.com/org/project/_git/repo/base',
    'https://dev.example.com/org/project/_git/repo',
    undefined,
    'base',
  ],
  ['file:///srv/git/repo//base', 'file:///srv/git/repo', undefined, 'base'],
])('%s is in a git repository', (address, git, ref, path) => {
  expect(parseRemoteAddress(address, true)).toEqual({ reference: { git, ref }, path });
});

test.each([
  'https://raw.example.com/org/repo/v1/install.yaml',
  'https://github.com/org/repo/releases/download/v1/install',
  'https://example.com/install',
])('%s is a file', (file) => {
  expect(parseRemoteAddress(file, true)).toEqual({ reference: { file } });
});

test.each([
  ['https://git.example.com/team', 'https://git.example.com/team/app.git', true],
  ['https://git.example.com/team/app.git', 'https://git.example.com/team/app', true],
  ['ssh://git@git.example.com/team', 'git@git.example.com:team/app.git', true],
  ['https://git.example.com/team', 'https://git.example.com/teammate/app', false],
  ['https://git.example.com/team', 'https://git.example.com/team/../other', false],
  ['https://git.example.com', 'http://git.example.com/app', false],
  ['https://git.example.com', 'https://git.example.com.example.net/app', false],
  ['oci://registry.example.com', 'oci://registry.example.com:5000/app', false],
  ['', 'https://git.example.com/app', false],
])('the url %s of a Secret and the address %s: %s', (prefix, address, expected) => {
  expect(covers(prefix, parseAddress(address)!)).toBe(expected);
});
