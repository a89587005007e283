// What surrounds the estate: a cluster with controllers, a registry, a cloud, and a mutating webhook's backend.
import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { startFleet } from '../test/node-policies/fleet.ts';
import { key as ageKey } from '../test/source/encrypting.ts';
import { vulnerableFiles } from '../test/support/advisory-database.ts';
import { selfSignedPem } from '../test/support/certificate.ts';
import { inNamespace, namespace, secret } from '../test/support/manifests.ts';
import { startRegistry } from '../test/support/registry.ts';
import { watchedTrivy } from '../test/support/scanning.ts';
import { startCluster } from '../test/support/start-cluster.ts';
import { dogusAt, imageNames } from './estate.ts';

export type World = Awaited<ReturnType<typeof startWorld>>;

export async function startWorld() {
  const [cluster, registry, trivy, injector] = await Promise.all([
    startCluster(),
    startRegistry(),
    watchedTrivy(),
    startInjector(),
  ]);
  const { client } = cluster;
  const fleet = await startFleet(client);
  for (let node = 0; node < 10; node++) await fleet.addNode(`game-${node}`, { pool: 'game' });
  for (const name of imageNames) await registry.push(`${name}:1.0`, { files: { ...vulnerableFiles, name } });
  for (const { Name, Version } of dogusAt(registry.host)) {
    await registry.push(`${Name}:${Version}`, { config: { ExposedPorts: { '8080/tcp': {} } } });
  }
  await client.apply(namespace('trimtab-system'));
  await client.create(inNamespace('trimtab-system', secret('age', { key: ageKey })));
  await client.create(inNamespace('trimtab-system', secret('injector-ca', { 'ca.crt': injector.certificate })));
  return {
    cluster,
    addresses: { registry: registry.host, webhook: injector.url },
    env: { ...fleet.env, ...trivy.env, SOPS_AGE_KEY: ageKey },
    async stop() {
      await Promise.all([fleet.compute.stop(), registry.stop(), injector.stop()]).finally(() => cluster.stop());
    },
  };
}

/** Sets a field in the pods of every workload, as a sidecar injector does. */
async function startInjector() {
  const pem = await selfSignedPem('injector');
  const operations = [{ op: 'add', path: '/spec/template/spec/enableServiceLinks', value: false }];
  const patch = Buffer.from(JSON.stringify(operations)).toString('base64');
  const server = createServer({ key: pem, cert: pem }, async (incoming, outgoing) => {
    const { apiVersion, kind, request } = (await json(incoming)) as any;
    const response = { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch };
    outgoing.setHeader('Content-Type', 'application/json').end(JSON.stringify({ apiVersion, kind, response }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `https://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    certificate: pem.slice(pem.indexOf('-----BEGIN CERTIFICATE')),
    stop: () => server.close().closeAllConnections(),
  };
}
