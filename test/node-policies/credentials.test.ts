import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname } from 'node:path';
import { globSync } from 'tinyglobby';
import { expect, onTestFinished, test, vi } from 'vitest';
import { clientOptions } from '../../src/modules/node-policies/compute/client-options.ts';
import { createFolder } from '../support/repository.ts';
import { trimtabPath } from '../support/trimtab.ts';

// The SDK has its own copy of Google's authentication library, and must accept the credentials that ours has found.
test("Application Default Credentials reach the SDK's requests", async () => {
  const authorizations: (string | undefined)[] = [];
  const standIn = createServer(({ url, headers }, response) => {
    if (url !== '/token') authorizations.push(headers.authorization);
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify(url === '/token' ? { access_token: 'exchanged', expires_in: 3600 } : { name: 'a' }));
  }).listen(0, '127.0.0.1');
  await once(standIn, 'listening');
  const { port } = standIn.address() as AddressInfo;
  onTestFinished(() => {
    standIn.close().closeAllConnections();
    vi.unstubAllEnvs();
  });

  const folder = createFolder({ token: 'projected' });
  const credentials = {
    type: 'external_account',
    audience: 'test-pool',
    subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
    token_url: `http://127.0.0.1:${port}/token`,
    credential_source: { file: `${folder.path}/token` },
  };
  folder.write({ 'credentials.json': JSON.stringify(credentials) });
  vi.stubEnv('METADATA_SERVER_DETECTION', 'none');
  vi.stubEnv('GOOGLE_APPLICATION_CREDENTIALS', `${folder.path}/credentials.json`);

  // As it is shipped, without the parts that the build leaves out.
  const [chunk] = globSync('google-libraries-*.js', { cwd: dirname(trimtabPath), absolute: true });
  const { InstancesClient } = await import(chunk!);
  const address = { apiEndpoint: '127.0.0.1', port, protocol: 'http' };
  const client = new InstancesClient({ ...(await clientOptions(undefined)), ...address });
  await client.get({ project: 'acme', zone: 'europe-west1-b', instance: 'a' });
  expect(authorizations).toEqual(['Bearer exchanged']);
});
