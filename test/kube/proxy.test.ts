import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { deliver } from '../../src/agent/status/delivery.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { googleAuth } from '../../src/kube/google-auth.ts';
import { askRegistry } from '../../src/kube/registry-transport.ts';
import { ecrLogin } from '../../src/modules/charts/credentials/ecr.ts';
import { ComputeApi } from '../../src/modules/node-policies/compute/api.ts';
import { Sdk } from '../../src/modules/node-policies/compute/sdk.ts';
import { startProxy } from '../support/proxy.ts';
import { createFolder } from '../support/repository.ts';

const answer = {
  access_token: 'token',
  expires_in: 3600,
  authorizationData: [{ authorizationToken: btoa('AWS:token') }],
};
let paths: string[];
let port: number;
let proxy: Awaited<ReturnType<typeof startProxy>>;
const stub = (env: Record<string, string | undefined>) => {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
};

beforeEach(async () => {
  paths = [];
  const server = createServer(({ url = '' }, response) => {
    paths.push(url);
    response
      .writeHead(200, { 'content-type': 'application/json', 'metadata-flavor': 'Google' })
      .end(JSON.stringify(answer));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  port = (server.address() as AddressInfo).port;
  proxy = await startProxy(port);
  stub({ ...proxy.env, METADATA_SERVER_DETECTION: 'none', AWS_EC2_METADATA_DISABLED: 'true' });
  return () => void server.close().closeAllConnections();
});
afterEach(() => {
  proxy.stop();
  vi.unstubAllEnvs();
});

const clients: Record<string, (url: string) => Promise<unknown>> = {
  'the API server': (server) => {
    const config = {
      clusters: [{ name: 'a', cluster: { server } }],
      users: [{ name: 'a', user: { token: 'token' } }],
      contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
      'current-context': 'a',
    };
    return KubeClient.connect({ kubeconfig: `${createFolder({ config }).path}/config` }).request({ path: '/version' });
  },
  'a registry': (url) => askRegistry(new URL(url), {}),
  // Forges and downloads have the same dispatcher.
  'a receiver': (url) => deliver(url, {}),
  'Compute Engine': (url) =>
    new ComputeApi(new Sdk(url), { patience: {} }).getVm({ project: 'acme', zone: 'europe-west1-b', name: 'a' }),
  ECR: (url) => {
    stub({ AWS_ENDPOINT_URL: url, AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: 'key', AWS_PROFILE: undefined });
    return ecrLogin('123456789012.dkr.ecr.eu-west-1.amazonaws.com');
  },
};

// 0.0.0.0 leads to this test's own server, and does not count as loopback.
test.each(Object.keys(clients))('%s is reached through the proxy', async (name) => {
  stub({ NO_PROXY: '10.0.0.0/8,.svc' });
  await clients[name]!(`http://0.0.0.0:${port}`);
  expect([proxy.asked, paths.length]).toEqual([[`0.0.0.0:${port}`], 1]);
});

test.each(Object.keys(clients))('%s is reached directly if a range in NO_PROXY has its address', async (name) => {
  stub({ NO_PROXY: '.svc, 0.0.0.0/8' });
  await clients[name]!(`http://0.0.0.0:${port}`);
  expect([proxy.asked, paths.length]).toEqual([[], 1]);
});

test("Google's metadata server is never asked through the proxy", async () => {
  const mock = `127.0.0.1:${port}`;
  stub({
    GCE_METADATA_HOST: mock,
    GCE_METADATA_IP: mock,
    METADATA_SERVER_DETECTION: 'ping-only',
    GOOGLE_APPLICATION_CREDENTIALS: undefined,
    CLOUDSDK_CONFIG: createFolder().path,
    HOME: createFolder().path,
  });
  expect(await (await googleAuth()).getAccessToken()).toBe('token');
  expect(paths.join()).toContain('/service-accounts/default/token');
  expect(proxy.asked).toEqual([]);
});
