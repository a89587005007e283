import { X509Certificate } from 'node:crypto';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { issueCertificate } from '../../src/kube/self-signed.ts';
import { AdmissionServer } from '../../src/modules/webhooks/server/admission-server.ts';

const tomorrow = new Date(Date.now() + 86_400_000);
const server = new AdmissionServer();
let port: number;
let ca: string;

async function serve(value: string) {
  const material = await issueCertificate(['127.0.0.1'], tomorrow);
  const spec = {
    kinds: [{ apiVersion: 'v1', kind: 'ConfigMap' }],
    defaults: { data: { value } },
    rules: [{ when: 'has(object.bad)', deny: 'bad' }],
  };
  server.load({ rules: [{ name: 'maps', spec }], keyPair: { cert: material.certificate, key: material.key } });
  ca = material.ca;
}

function send(body: string, options = {}) {
  const headers = { 'content-type': 'application/json' };
  const target = { host: '127.0.0.1', port, ca, method: 'POST', path: '/defaults/maps?timeout=10s', headers };
  return new Promise<{ status?: number; body: any }>((resolve, reject) =>
    request({ ...target, ...options }, async (answer) =>
      resolve({ status: answer.statusCode, body: JSON.parse(await text(answer)) }),
    )
      .on('error', reject)
      .end(body),
  );
}

const reviewOf = (more = {}, apiVersion = 'admission.k8s.io/v1') =>
  JSON.stringify({
    apiVersion,
    kind: 'AdmissionReview',
    request: {
      uid: 'u-1',
      operation: 'CREATE',
      kind: { group: '', version: 'v1', kind: 'ConfigMap' },
      object: { apiVersion: 'v1', kind: 'ConfigMap', metadata: {} },
      ...more,
    },
  });
const patchWith = (value: string) => btoa(JSON.stringify([{ op: 'add', path: '/data', value: { value } }]));

beforeAll(async () => {
  port = await server.listen('127.0.0.1', 0);
  await serve('first');
});
afterAll(() => server.drain(0));

test.each(['admission.k8s.io/v1', 'admission.k8s.io/v1beta1'])('answers %s in kind', async (apiVersion) => {
  expect(await send(reviewOf({}, apiVersion))).toEqual({
    status: 200,
    body: {
      apiVersion,
      kind: 'AdmissionReview',
      response: { uid: 'u-1', allowed: true, patchType: 'JSONPatch', patch: patchWith('first') },
    },
  });
});

const chunked = { headers: { 'content-type': 'application/json', 'transfer-encoding': 'chunked' } };
test.each([
  ['another method', 405, '', { method: 'GET' }],
  ['another content type', 415, reviewOf(), { headers: { 'content-type': 'text/plain' } }],
  ['an unknown path', 400, reviewOf(), { path: '/defaults/other' }],
  ['broken JSON', 400, '{"secret', {}],
  ['null', 400, 'null', {}],
  ['an unknown version', 400, reviewOf({}, 'admission.k8s.io/v9'), {}],
  ['no request', 400, '{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview"}', {}],
  ['an oversized body', 413, ' '.repeat(8 * 2 ** 20), {}],
  ['an oversized stream', 413, ' '.repeat(8 * 2 ** 20), chunked],
])('refuses %s with %i, and stays up', async (_, status, body, options) => {
  const answer = await send(body, options);
  expect(answer).toMatchObject({ status, body: { kind: 'Status', code: status } });
  expect(answer.body.message).not.toContain('secret');
  expect((await send(reviewOf())).body.response.allowed).toBe(true);
});

test.each([
  ['no object', reviewOf({ object: null })],
  ['an update without the old object', reviewOf({ operation: 'UPDATE' })],
  ['no kind', reviewOf({ kind: 7 })],
  ['endless nesting', reviewOf().replace('"metadata":{}', `"spec":${'['.repeat(1e5)}${']'.repeat(1e5)}`)],
])('denies a review with %s', async (_, body) => {
  expect((await send(body)).body.response).toMatchObject({
    uid: 'u-1',
    allowed: false,
    status: { code: 400, message: expect.stringMatching(/^mutation failed: /) },
  });
});

test('takes new rules and a new certificate while it runs', async () => {
  const oldCa = ca;
  await serve('second');
  expect((await send(reviewOf())).body.response.patch).toBe(patchWith('second'));
  await expect(send(reviewOf(), { ca: oldCa, agent: false })).rejects.toThrow(/certificate/);
});

test('a certificate is backdated, names its hosts, and cannot sign', async () => {
  const material = await issueCertificate(['hook.shop.svc', '::1'], tomorrow);
  const [authority, leaf] = [new X509Certificate(material.ca), new X509Certificate(material.certificate)];
  expect(leaf.verify(authority.publicKey)).toBe(true);
  expect([authority.ca, leaf.ca]).toEqual([true, false]);
  expect([leaf.checkHost('hook.shop.svc'), leaf.checkIP('::1')]).toEqual(['hook.shop.svc', '::1']);
  expect(Date.parse(leaf.validFrom)).toBeLessThan(Date.now() - 30 * 60_000);
});
