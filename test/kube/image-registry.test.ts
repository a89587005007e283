import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { readImage } from '../../src/kube/image-registry.ts';

const login = { username: 'reader', password: 'secret' };

/** A stand-in for a registry with token authentication and an image for two platforms. */
async function serveImage() {
  const documents: Record<string, object> = {
    '/v2/team/app/manifests/1': {
      manifests: ['unknown', 'linux'].map((os) => ({ digest: `sha256:${os}`, platform: { os } })),
    },
    '/v2/team/app/manifests/sha256:linux': { config: { digest: 'sha256:config' } },
    '/v2/team/app/blobs/sha256:config': { config: { Env: ['A=b'] } },
  };
  const server = createServer(({ url = '', headers: { host, authorization } }, response) => {
    const asksForToken = url === '/token?service=test&scope=repository%3Ateam%2Fapp%3Apull';
    if (asksForToken && authorization === `Basic ${btoa('reader:secret')}`) response.end('{"token":"granted"}');
    else if (authorization === 'Bearer granted') response.end(JSON.stringify(documents[url]));
    else {
      response.writeHead(401, { 'www-authenticate': `Bearer realm="http://${host}/token",service="test"` }).end();
    }
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `127.0.0.1:${(server.address() as AddressInfo).port}/team/app:1`;
}

test("gets a token, and follows an index to the Linux image's configuration", async () => {
  expect((await readImage(await serveImage(), login)).config).toEqual({ Env: ['A=b'] });
});

test('says that the login was refused', async () => {
  await expect(readImage(await serveImage(), { ...login, password: 'wrong' })).rejects.toThrow('answered 401');
});
