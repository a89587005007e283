import { hash } from 'node:crypto';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import type { Send } from '../../src/kube/registry-http.ts';
import { transport } from '../../src/kube/registry-transport.ts';
import { listVersions } from '../../src/modules/charts/chart/pull.ts';
import { cloudLogin } from '../../src/modules/charts/credentials/cloud-identity.ts';
import { isRegistryOf } from '../../src/modules/charts/credentials/cloud-registries.ts';
import { credentialsFor } from '../../src/modules/charts/credentials/credentials.ts';
import type { Release } from '../../src/modules/charts/release.ts';
import { ociReference } from '../../src/source/remote/oci-client.ts';
import { createFolder } from '../support/repository.ts';
import { basic, pullWith, reader, serve } from './servers.ts';

const archive = gzipSync('a chart');
const digest = `sha256:${hash('sha256', archive)}`;
const [manifestPath, blobPath] = ['/v2/charts/app/manifests/1.0.0_a', `/v2/charts/app/blobs/${digest}`];
const content = {
  [manifestPath]: JSON.stringify({
    layers: [{ mediaType: 'application/vnd.cncf.helm.chart.content.v1.tar+gzip', digest }],
  }),
  [blobPath]: archive,
};

beforeEach(() => {
  const { path } = createFolder();
  for (const name of ['HOME', 'DOCKER_CONFIG', 'HELM_CONFIG_HOME']) vi.stubEnv(name, path);
  vi.stubEnv('HELM_REGISTRY_CONFIG', '');
});
afterEach(() => void vi.unstubAllEnvs());

async function registry() {
  const server = await serve({ isPrivate: true });
  Object.assign(server.routes, content);
  const spec = { chart: `oci://${server.host}/charts/app`, version: '1.0.0+a', plainHttp: true };
  return { ...server, spec, secret: { url: `oci://${server.host}`, ...reader } };
}

describe('a password', () => {
  test.for([manifestPath, blobPath])('does not follow a redirect of %s to another port', async (moved) => {
    const [own, other] = [await registry(), await serve()];
    Object.assign(other.routes, content);
    own.routes[moved] = new URL(moved, other.url);
    expect(await pullWith(own.spec, own.secret)).toEqual(archive);
    expect(other.authorizations).toEqual([undefined]);
  });

  test('is not given to the token service of a host that was redirected to', async () => {
    const [own, other, tokens] = [await registry(), await serve({ isPrivate: true }), await serve()];
    other.guard.challenge = `Bearer realm="${tokens.url}/token"`;
    own.routes[blobPath] = new URL(blobPath, other.url);
    await expect(pullWith(own.spec, own.secret)).rejects.toThrow(`the password is sent only to ${own.url}`);
    expect([other.authorizations, tokens.authorizations]).toEqual([[undefined], []]);
  });

  test("buys a token at the registry's token service, and does not follow its redirect", async () => {
    const [own, tokens, other] = [await registry(), await serve({ isPrivate: true }), await serve()];
    Object.assign(own.guard, { wants: 'Bearer granted', challenge: `Bearer realm="${tokens.url}/token",service="s"` });
    tokens.routes['/token'] = new URL('/token', other.url);
    other.routes['/token'] = '{"token": "granted"}';
    expect(await pullWith(own.spec, own.secret)).toEqual(archive);
    expect([tokens.authorizations, other.authorizations]).toEqual([[basic], [undefined]]);
  });

  test('is not sent in the clear because a pull request says so', async () => {
    const spec = { chart: 'oci://registry.example.test/app', secretRef: { name: 'a' } };
    const live = { get: async () => ({ data: { url: btoa(spec.chart), password: btoa('a') } }) } as never;
    const access = { download: true, secrets: { live, namespace: 'a' }, trusted: [spec] };
    await expect(credentialsFor(spec, { ...spec, plainHttp: true }, access)).rejects.toThrow('without TLS');
    expect((await credentialsFor(spec, spec, access)).login?.password).toBe('a');
  });
});

test('a layer that does not match its digest is refused', async () => {
  const own = await registry();
  own.routes[blobPath] = gzipSync('another');
  await expect(pullWith(own.spec, own.secret)).rejects.toThrow('does not match its digest');
});

test('a registry that is busy is asked again', async () => {
  const own = await registry();
  own.routes[blobPath] = (_, response) => {
    own.routes[blobPath] = archive;
    response.writeHead(429).end();
  };
  expect(await pullWith(own.spec, own.secret)).toEqual(archive);
});

test('tags are listed page by page', async () => {
  const { routes, host } = await serve();
  routes['/v2/app/tags/list'] = (_, response) =>
    response.writeHead(200, { Link: '</more?last=a>; rel="next"' }).end('{"tags": ["1.0.0"]}');
  routes['/more'] = '{"tags": ["1.1.0_b"]}';
  const release = { spec: { chart: `oci://${host}/app`, plainHttp: true } } as Release;
  expect(await listVersions(release, { download: true })).toEqual(['1.0.0', '1.1.0+b']);
});

test.for([
  ['oci://registry-1.docker.io/team/app', 'index.docker.io', 'team/app'],
  ['oci://harbor/team/app', 'harbor', 'team/app'],
  ['oci://example.test:5000/app:1.0.0', 'example.test:5000', 'app'],
])('%s is at %s', ([url, registry, repository]) => {
  expect(ociReference(url!)).toMatchObject({ registry, repository });
});

describe("the machine's Docker configuration", () => {
  function configure(config: object, answer = '{"Username": "reader", "Secret": "letmein"}', exitCode = 0) {
    const folder = createFolder({ 'config.json': JSON.stringify(config), asked: '' });
    folder.write({
      'docker-credential-vault': `#!/bin/sh\necho "$1 $(cat)" >>${folder.path}/asked\necho '${answer}'\nexit ${exitCode}`,
    });
    chmodSync(join(folder.path, 'docker-credential-vault'), 0o755);
    vi.stubEnv('DOCKER_CONFIG', folder.path);
    vi.stubEnv('PATH', `${folder.path}:${process.env.PATH}`);
    return () => folder.read('asked');
  }

  test('names a helper, which is asked only for its own registry', async () => {
    const [own, other] = [await registry(), await registry()];
    const asked = configure({ credHelpers: { [own.host]: 'vault' } });
    expect(await pullWith(own.spec)).toEqual(archive);
    await expect(pullWith(other.spec)).rejects.toThrow('answered 401');
    expect([asked(), new Set(other.authorizations)]).toEqual([`get ${own.host}\n`, new Set([undefined])]);
  });

  test('holds a login, or names a store', async () => {
    const own = await registry();
    for (const config of [{ auths: { [own.host]: { auth: btoa('reader:letmein') } } }, { credsStore: 'vault' }]) {
      configure(config);
      expect(await pullWith(own.spec)).toEqual(archive);
    }
  });

  test('may give an identity token, which is traded for an access token', async () => {
    const [own, tokens] = [await registry(), await serve()];
    configure({ credHelpers: { [own.host]: 'vault' } }, '{"Username": "<token>", "Secret": "refresh"}');
    Object.assign(own.guard, { wants: 'Bearer for-refresh', challenge: `Bearer realm="${tokens.url}/token"` });
    tokens.routes['/token'] = async (request, response) =>
      response.end(
        JSON.stringify({ access_token: `for-${new URLSearchParams(await text(request)).get('refresh_token')}` }),
      );
    expect(await pullWith(own.spec)).toEqual(archive);
  });

  test('with a helper that fails or is missing gives an error that quotes nothing', async () => {
    const own = await registry();
    configure({ credHelpers: { [own.host]: 'vault' } }, 'hunter2', 1);
    await expect(pullWith(own.spec)).rejects.toThrow(/: docker-credential-vault gave no login\.$/);
    configure({ credHelpers: { [own.host]: 'absent' } });
    await expect(pullWith(own.spec)).rejects.toThrow('docker-credential-absent is not on PATH');
  });

  test('serves a pull request only for a registry that an accepted chart uses', async () => {
    const own = await registry();
    const asked = configure({ credHelpers: { [own.host]: 'vault' } });
    await expect(pullWith(own.spec, undefined, { trusted: [] })).rejects.toThrow('answered 401');
    expect(asked()).toBe('');
    expect(await pullWith(own.spec, undefined, { trusted: [own.spec] })).toEqual(archive);
  });
});

describe('a cloud identity', () => {
  const ecr = '123456789012.dkr.ecr.eu-west-1.amazonaws.com';
  const nowhere: Send = () => Promise.reject(new Error('no request was expected'));

  test.for([
    ['aws', ecr, [`${ecr}.example.test`, `${ecr}:8443`, '123456789012.dkr.ecr.s3.amazonaws.com', 'gcr.io']],
    ['gcp', 'europe-west1-docker.pkg.dev', ['evilgcr.io', 'gcr.io.example.test', ecr]],
    ['azure', 'acme.azurecr.io', ['azurecr.io.example.test', 'acme-azurecr.io']],
  ] as const)("of %s is for that cloud's registries only", ([provider, own, others]) => {
    expect([own, ...others].filter((host) => isRegistryOf(provider, host))).toEqual([own]);
  });

  test("is not looked for on behalf of a dependency's registry, or of a pull request that first names it", async () => {
    const [own, metadata] = [await registry(), await serve()];
    vi.stubEnv('GCE_METADATA_HOST', metadata.host);
    vi.stubEnv('METADATA_SERVER_DETECTION', 'none');
    await expect(pullWith({ ...own.spec, provider: 'gcp' })).rejects.toThrow('answered 401');
    expect(metadata.authorizations).toEqual([]);
    const spec = { chart: 'oci://gcr.io/acme/app', provider: 'gcp' } as const;
    const ambientWith = async (trusted: Release['spec']) =>
      (await credentialsFor(spec, spec, { download: true, trusted: [trusted] })).ambient;
    expect([await ambientWith({ chart: spec.chart }), await ambientWith(spec)]).toEqual([
      undefined,
      expect.any(Function),
    ]);
  });

  test('of Google is an access token', async () => {
    const sts = await serve();
    sts.routes['/token'] = (_, response) =>
      response
        .writeHead(200, { 'Content-Type': 'application/json' })
        .end('{"access_token": "granted", "expires_in": 3600}');
    const folder = createFolder({ token: 'from-kubernetes' });
    const account = {
      type: 'external_account',
      audience: 'test',
      subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
      token_url: `${sts.url}/token`,
      credential_source: { file: join(folder.path, 'token') },
    };
    folder.write({ 'account.json': JSON.stringify(account) });
    vi.stubEnv('METADATA_SERVER_DETECTION', 'none');
    vi.stubEnv('GOOGLE_APPLICATION_CREDENTIALS', join(folder.path, 'account.json'));
    expect(await cloudLogin('gcp', 'gcr.io', nowhere)).toEqual({ username: 'oauth2accesstoken', password: 'granted' });
  });

  test("of AWS signs a request for a token in the registry's region", async () => {
    const api = await serve();
    api.routes['/'] = JSON.stringify({ authorizationData: [{ authorizationToken: btoa('AWS:gran:ted') }] });
    const env = {
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_ENDPOINT_URL: api.url,
      AWS_ACCESS_KEY_ID: 'id',
      AWS_SECRET_ACCESS_KEY: 'key',
    };
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    expect(await cloudLogin('aws', ecr, nowhere)).toEqual({ username: 'AWS', password: 'gran:ted' });
    expect(api.authorizations).toEqual([expect.stringMatching(/Credential=id\/\d+\/eu-west-1\/ecr\//)]);
  });

  test('of Azure is traded at Entra, and then at the registry', async () => {
    const server = await serve();
    const trade = (from: string, to: string) => async (request: any, response: any) =>
      response.end(JSON.stringify({ [to]: `for-${new URLSearchParams(await text(request)).get(from)}` }));
    server.routes['/tenant/oauth2/v2.0/token'] = trade('client_assertion', 'access_token');
    server.routes['/oauth2/exchange'] = trade('access_token', 'refresh_token');
    const origins: string[] = [];
    const send: Send = (url, request) => {
      origins.push(url.origin);
      return transport(undefined)(new URL(url.pathname, server.url), request);
    };
    vi.stubEnv('AZURE_CLIENT_ID', '');
    await expect(cloudLogin('azure', 'acme.azurecr.io', send)).rejects.toThrow('AZURE_CLIENT_ID');
    const file = join(createFolder({ token: 'pod\n' }).path, 'token');
    const env = {
      AZURE_CLIENT_ID: 'client',
      AZURE_TENANT_ID: 'tenant',
      AZURE_FEDERATED_TOKEN_FILE: file,
      AZURE_AUTHORITY_HOST: `${server.url}/`,
    };
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    expect((await cloudLogin('azure', 'acme.azurecr.io', send)).password).toBe('for-for-pod');
    expect(origins).toEqual([server.url, 'https://acme.azurecr.io']);
  });
});
