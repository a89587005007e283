// What trimtab reads of the machines around it: kubeconfigs, a node's processes and a registry's challenge.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { resolveDigest } from '../../src/kube/image-registry.ts';
import { readContext } from '../../src/kube/kubeconfig.ts';
import { TrimtabError } from '../../src/model/problem.ts';
import { kubeletSettings } from '../../src/modules/scanners/nodes/kubelet.ts';
import { runningPrograms } from '../../src/modules/scanners/nodes/processes.ts';
import { createFolder } from '../support/repository.ts';
import { cases, damaged, misshapen, oneOf, outcomeOf } from './fuzzing.ts';

const folder = createFolder();

test('a damaged kubeconfig gives a server, or is refused without being quoted', () => {
  vi.stubEnv('KUBERNETES_SERVICE_HOST', undefined);
  const sound = {
    'current-context': 'a',
    contexts: [{ name: 'a', context: { cluster: 'c', user: 'u' } }],
    clusters: [{ name: 'c', cluster: { server: 'https://cluster.test', 'certificate-authority': 'ca.crt' } }],
    users: [{ name: 'u', user: { token: 'hunter2', 'client-key': 'key', exec: { command: './login' } } }],
  };
  const texts = fc.oneof(
    misshapen(sound).map((value) => stringify(value ?? null)),
    damaged(stringify(sound), [...'\n :#&*!|"[]{}-']),
  );
  const property = fc.property(texts, (text) => {
    folder.write({ kubeconfig: text });
    const { value, refusal } = outcomeOf(() => readContext({ kubeconfig: join(folder.path, 'kubeconfig') }));
    if (value) expect(value.cluster.server).toBeTypeOf('string');
    else expect(refusal).not.toContain('hunter');
  });
  fc.assert(property, cases(300));
});

test("a kubelet's flags are read in every spelling that the kubelet takes", () => {
  const spelling = fc.record({ dash: oneOf('-', '_'), joint: oneOf('=', '\0') });
  const gates = fc.shuffledSubarray(['A=true', 'RotateKubeletServerCertificate=false', 'B=false'], { minLength: 3 });
  const between = oneOf(',', ', ', '\0--feature-gates=');
  const property = fc.property(spelling, fc.nat(65535), gates, between, ({ dash, joint }, port, list, separator) => {
    const flag = (name: string, value?: unknown) =>
      `--${name.replaceAll('-', dash)}${value === undefined ? '' : joint + value}`;
    const words = [
      flag('read-only-port', 1),
      flag('protect-kernel-defaults'),
      flag('feature-gates', list.join(separator)),
      flag('read-only-port', port),
      flag('tls-cert-file', '/a=b c.crt'),
    ];
    folder.write({ 'proc/7/cmdline': `/usr/bin/kubelet\0${words.join('\0')}\0` });
    const settings = kubeletSettings(folder.path, runningPrograms(join(folder.path, 'proc')).get('kubelet')!);
    expect(Object.fromEntries(settings.map(({ key, values }) => [key, values]))).toMatchObject({
      kubeletReadOnlyPortArgumentSet: [port],
      kubeletProtectKernelDefaultsArgumentSet: ['true'],
      kubeletRotateKubeletServerCertificateArgumentSet: ['false'],
      kubeletTlsCertFileTlsArgumentSet: ['/a=b c.crt'],
    });
  });
  fc.assert(property, cases(60));
});

/** A registry on loopback that sets the challenge which a test gives it, and hands out its tokens itself. */
async function startChallenger() {
  const script = { challenge: '', answer: '' };
  const server = createServer(({ url, headers }, response) => {
    if (url!.startsWith('/token')) response.end(url!.includes('service=images') ? script.answer : '{}');
    else if (headers.authorization === 'Bearer sesame') response.setHeader('Docker-Content-Digest', 'sha256:a').end();
    else response.writeHead(401, { 'WWW-Authenticate': script.challenge }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    realm: `realm="http://${host}/token"`,
    resolve(challenge: string, answer = '{"token":"sesame"}') {
      Object.assign(script, { challenge, answer });
      return resolveDigest(`${host}/app:1`);
    },
  };
}

test('a Bearer challenge is answered in every spelling that HTTP allows', async () => {
  const { realm, resolve } = await startChallenger();
  const service = oneOf('service="images"', 'Service="images"', 'service=images', 'service = "images"');
  const parameters = service.chain((it) => fc.shuffledSubarray([realm, it, 'scope="a:b:pull,push"'], { minLength: 3 }));
  const property = fc.asyncProperty(
    oneOf('Bearer', 'bearer'),
    parameters,
    oneOf(',', ', '),
    async (scheme, list, comma) => {
      expect(await resolve(`${scheme} ${list.join(comma)}`)).toBe('sha256:a');
    },
  );
  await fc.assert(property, cases(20));
});

test('a challenge with no usable realm, or an answer with no token, is refused without being quoted', async () => {
  const { realm, resolve } = await startChallenger();
  const challenge = oneOf(realm, realm, '', 'realm=""', 'realm="token"').map((it) => `Bearer service="images",${it}`);
  const property = fc.asyncProperty(
    challenge,
    oneOf('', 'null', '[]', 'hunter2', '{"token":"hunter2'),
    async (...script) => {
      const error = await resolve(...script).catch((it) => it);
      expect(error).toBeInstanceOf(TrimtabError);
      expect(error.message).not.toContain('hunter');
    },
  );
  await fc.assert(property, cases(20));
});
