import { expect, test } from 'vitest';
import { parseImage } from '../../src/kube/image-reference.ts';
import { loginsFor, loginsIn } from '../../src/kube/pull-secrets.ts';

const base64 = (text: string) => Buffer.from(text).toString('base64');
const secretWith = (text: string, key = '.dockerconfigjson') => ({
  metadata: { namespace: 'a', name: 'b' },
  data: { [key]: base64(text) },
});

test.each([
  ['nginx', 'index.docker.io', 'library/nginx', 'latest', undefined],
  ['docker.io/team/app:1', 'index.docker.io', 'team/app', '1', undefined],
  ['localhost/app', 'localhost', 'app', 'latest', undefined],
  ['Example.test:5000/a/b:1@sha256:ab', 'example.test:5000', 'a/b', '1', 'sha256:ab'],
  ['app@sha256:ab', 'index.docker.io', 'library/app', undefined, 'sha256:ab'],
])('%s is read as a runtime reads it', (image, registry, repository, tag, digest) => {
  expect(parseImage(image)).toEqual({ registry, repository, tag, digest });
});

test.each([
  ['example.test', 'example.test/app', true],
  ['https://example.test/v2/', 'example.test/app', true],
  ['https://index.docker.io/v1/', 'nginx', true],
  ['*.example.test', 'eu.example.test/app', true],
  ['example.test/team', 'example.test/team/app', true],
  ['example.test/team', 'example.test/team-b/app', false],
  ['example.test', 'example.test.other.test/app', false],
  ['example.test', 'other.test/example.test/app', false],
  ['example.test', 'example.test:5000/app', false],
  ['*.example.test', 'a.b.example.test/app', false],
  ['*.example.test', 'example.test/app', false],
  ['', 'example.test/app', false],
])('a login for "%s" goes to %s: %s', (address, image, isSent) => {
  const logins = loginsIn(secretWith(JSON.stringify({ auths: { [address]: { auth: base64('me:pass:word') } } })));
  expect(loginsFor(image, logins)).toMatchObject(isSent ? [{ username: 'me', password: 'pass:word' }] : []);
});

test('the old format is read too, and a broken Secret is not quoted', () => {
  const old = secretWith(JSON.stringify({ 'example.test': { username: 'me', password: 'word' } }), '.dockercfg');
  expect(loginsIn(old)).toEqual([{ scope: 'example.test', username: 'me', password: 'word' }]);
  expect(() => loginsIn(secretWith('{hunter2'))).toThrow(/^The Secret a\/b holds no valid Docker configuration\.$/);
});
