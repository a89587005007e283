// Agents with an identity of their own, in a cluster that logs their writes, beside a forge, a registry and a cloud.
// The storm stands between each agent and all of those but the registry.
import { EventEmitter, once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';
import type { KubeClient } from '../../../src/kube/client.ts';
import { Watch } from '../../../src/kube/watch.ts';
import { startFleet } from '../../node-policies/fleet.ts';
import { key as ageKey } from '../../source/encrypting.ts';
import { type Agent, createGitSecret, startAgent } from '../../support/agent.ts';
import { startAuditedCluster } from '../../support/audit.ts';
import { startFaultyProxy, startFaultyRelay } from '../../support/faulty-proxy.ts';
import { forThisTest } from '../../support/for-this-test.ts';
import { serveGit } from '../../support/git-server.ts';
import { configMap, inNamespace, manifest, secret } from '../../support/manifests.ts';
import { planted } from '../../support/random-changes.ts';
import { startRegistry } from '../../support/registry.ts';
import { createFolder, createRepository } from '../../support/repository.ts';
import { watchedTrivy } from '../../support/scanning.ts';
import { trimtab } from '../../support/trimtab.ts';
import { createBackend } from '../../webhooks/backend.js';
import { installationRef } from '../declarations.ts';
import { answerExecs } from '../exec-stand-in.ts';
import { startForge } from '../forge.ts';
import { Storm } from '../storm.ts';
import type { CloudRequest } from './evidence.ts';
import { descriptorsFor, namespace } from './repository.ts';
import { Stalls } from './stalls.ts';
import type { Write } from './timeline.ts';

export type Scene = Awaited<ReturnType<typeof createScene>>;

/** One process of the agent, with the writes that it has sent, apart from those to Leases. */
export type Replica = Agent & { sent: { at: number; request: string }[] };

/** Gives the URL of a real conversion webhook, which serves the certificate that trimtab issues. */
async function startConversion(client: KubeClient) {
  const over = new AbortController();
  onTestFinished(() => over.abort());
  const { signal } = over;
  const backend = createBackend().listen({ host: '127.0.0.1', port: 0, signal });
  await once(backend, 'listening');
  new Watch<any, any>(
    client,
    { apiVersion: 'v1', kind: 'Secret' },
    {
      namespace,
      fieldSelector: 'metadata.name=convert-tls',
      signal,
      select: ({ data }) => data?.['tls.key'] && { cert: atob(data['tls.crt']), key: atob(data['tls.key']) },
      onChange: (_, keyPair) => keyPair && backend.setSecureContext(keyPair),
    },
  );
  return `https://127.0.0.1:${(backend.address() as AddressInfo).port}`;
}

async function startRemote(storm: Storm) {
  const repository = createRepository();
  const server = await serveGit(repository.path);
  onTestFinished(() => void server.close());
  const target = { protocol: 'http:', hostname: '127.0.0.1', port: server.port };
  const relay = await forThisTest(startFaultyRelay(target, (request) => storm.atGitea(request)));
  return { ...repository, url: `${relay.url}/repository.git` };
}

async function startCloud(client: KubeClient, storm: Storm, stalls: Stalls) {
  const fleet = await forThisTest(startFleet(client));
  for (const name of ['game-1', 'game-2']) await fleet.addNode(name, { pool: 'game' });
  const requests: CloudRequest[] = [];
  fleet.compute.onRequest = (request) => {
    const effect = storm.atCloud();
    if (effect) fleet.compute.faults.inject({ ...effect, times: 1 });
    stalls.note(`${request.call} ${request.path}`, effect);
    requests.push({ ...request, isRefused: effect?.type === 'refuse' });
  };
  return { ...fleet, requests };
}

export async function createScene() {
  const [storm, stalls] = [new Storm(), new Stalls()];
  const [cluster, forge, registry, trivy, remote] = await Promise.all([
    forThisTest(startAuditedCluster({ nodes: [] })),
    forThisTest(startForge(storm)),
    forThisTest(startRegistry()),
    watchedTrivy(),
    startRemote(storm),
  ]);
  const { client } = cluster;
  await createGitSecret(client, installationRef, { token: forge.token });
  await client.create(inNamespace(installationRef.namespace, secret('forge', { token: forge.token })));
  await client.create(inNamespace(installationRef.namespace, secret('age', { key: ageKey })));
  for (const name of [namespace, 'flux-system']) await client.create(manifest('v1', 'Namespace', name));
  const fleet = await startCloud(client, storm, stalls);
  for (const { Name, Version } of descriptorsFor(registry.host)) {
    await registry.push(`${Name}:${Version}`, {
      files: { 'start.sh': '' },
      config: { ExposedPorts: { '80/tcp': {} } },
    });
  }

  const options = { cluster, cache: createFolder().path, env: { ...fleet.env, ...trivy.env } };
  const flags = [
    `--repo=${forge.url}/owner/chaos.git`,
    '--path=cluster',
    `--installation=${installationRef.installation}`,
    `--namespace=${installationRef.namespace}`,
    '--log-level=debug',
  ];
  const agents: Replica[] = [];
  const scripts: Write[] = [];
  /** Emits `write` with the method and the path, as an agent sends one. */
  const traffic = new EventEmitter();
  /** Whatever people were shown. */
  const shown = new Set<string>();
  const secretValues: string[] = [];

  /** Each process has a proxy of its own, which tells its requests from another's. */
  async function startProxy(sent: Replica['sent']) {
    const commands = 'the watch of commands';
    const proxy = await forThisTest(
      startFaultyProxy(cluster.audited, (incoming) => {
        const request = `${incoming.method} ${incoming.url}`;
        const isWrite = incoming.method !== 'GET' && !/dryRun|leases|(access|subject|rules)reviews/.test(request);
        const fault = storm.atApiServer(incoming);
        if (/fieldSelector=[^&]*\.control/.test(request)) stalls.note(commands, fault);
        if (!isWrite) return fault;
        stalls.note(request, fault);
        sent.push({ at: Date.now(), request });
        traffic.emit('write', request);
        return fault;
      }),
    );
    const { cutWatches } = storm.targets;
    storm.targets.cutWatches = () => {
      stalls.note(commands, 'cut');
      return [cutWatches(), proxy.cutWatches() > 0].includes(true);
    };
    answerExecs(proxy.server, storm);
    proxy.server.on('upgrade', ({ url }) => {
      const object = `Script/${/pods\/(\w+)/.exec(url!)![1]}`;
      scripts.push({ at: Date.now(), object, isDeletion: url!.includes('account-remove'), hasSucceeded: true });
      sent.push({ at: Date.now(), request: `GET ${url}` });
    });
    return proxy;
  }

  return {
    cluster,
    forge,
    fleet,
    storm,
    stalls,
    scripts,
    agents,
    traffic,
    shown,
    secretValues,
    cache: options.cache,
    addresses: {
      registry: registry.host,
      forge: forge.url,
      remote: remote.url,
      conversion: await startConversion(client),
    },
    async startAgent() {
      const sent: Replica['sent'] = [];
      const agent = await forThisTest(startAgent(flags, { ...options, cluster: await startProxy(sent) }));
      agents.push({ ...agent, sent });
      return agents.at(-1)!;
    },
    /** Gives a new version to one of the units that change without a commit. */
    async setInput(unit: string, mark: string) {
      if (unit === 'ConfigMap/remote') return void remote.commit({ 'deploy/all.yaml': configMap('remote', { mark }) });
      const [where, name] = unit === 'ConfigMap/looked-up' ? [namespace, 'origin'] : ['flux-system', 'variables'];
      secretValues.push(planted + mark);
      await client.apply(inNamespace(where, secret(name, { PASSWORD: planted + mark })), { manager: 'vault' });
    },
    /** Runs a command as a person would, who is not audited, and past the storm. */
    async run(...args: string[]) {
      const result = await trimtab([...args, '-n', installationRef.namespace], options);
      shown.add(result.stdout).add(result.stderr);
      return result;
    },
  };
}
