import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { GitServer } from '../support/git-server.ts';
import { agentImage, type NodeCluster, startNodeCluster } from '../support/node-cluster.ts';
import { createRepository } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';
import * as make from '../webhooks/fixtures.ts';

const patiently = { timeout: 120_000, interval: 250 };
const service = { namespace: 'hooks', name: 'hook' };
const backendPod = {
  terminationGracePeriodSeconds: 1,
  containers: [
    {
      name: 'main',
      image: agentImage,
      command: ['node', '/program/backend.mjs'],
      env: [{ name: 'CERTIFICATE_FOLDER', value: '/tls' }],
      readinessProbe: { tcpSocket: { port: 8443 }, periodSeconds: 1 },
      volumeMounts: ['program', 'tls'].map((name) => ({ name, mountPath: `/${name}` })),
    },
  ],
  volumes: [
    { name: 'program', configMap: { name: 'program' } },
    { name: 'tls', secret: { secretName: 'hook-tls' } },
  ],
};
const repository = createRepository({
  'installation.yaml': make.installation('test', { mode: 'AllNamespaces', sync: { interval: '2s' } }),
  'shop.yaml': [make.namespace('shop'), make.personDefinition()],
  'backend.yaml': [
    make.namespace('hooks', { 'webhooks.trimtab.dev/exclude': 'true' }),
    make.configMap('hooks', 'program', {
      'backend.mjs': readFileSync(new URL('../webhooks/backend.js', import.meta.url), 'utf8'),
    }),
    make.service('hooks', 'hook', { selector: { app: 'hook' }, ports: [{ port: 443, targetPort: 8443 }] }),
    make.deployment('hooks', 'hook', {}, backendPod),
  ],
  'webhooks.yaml': [
    make.webhook('guard', { type: 'Validating', service, rules: [make.rule('', 'configmaps')] }),
    make.webhook('convert', { type: 'Conversion', service, conversionCRDs: ['folk.shop.example.com'] }),
    make.defaults('maps', {
      kinds: [{ apiVersion: 'v1', kind: 'ConfigMap' }],
      defaults: { data: { owner: 'platform' } },
    }),
  ],
});
const agent = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'trimtab-system', name: 'trimtab-test' };
let node: NodeCluster;
let git: GitServer;

const write = (data = {}): Promise<any> =>
  node.client.dryRun('create', make.configMap('shop', 'load', data), { retries: 0 });
const secrets = (namespace: string) => node.client.list<any>({ apiVersion: 'v1', kind: 'Secret' }, { namespace });

beforeAll(async () => {
  node = await startNodeCluster();
  await node.loadAgentImage();
  git = await node.serveGit(repository.path);
  const { exitCode, stderr } = await trimtab(
    ['install', repository.path, '--repo', git.url, '--image', agentImage, '--yes'],
    {
      cluster: node,
    },
  );
  expect(exitCode, stderr).toBe(0);
});
afterAll(() => node?.stop());

test('the agent brings up all three through Services, and no request meets a backend that is not ready', async () => {
  await expect
    .poll(() => node.client.get({ apiVersion: 'v1', kind: 'Namespace', name: 'shop' }), patiently)
    .toBeDefined();
  const { failures } = await make.underWrites(
    () => write(),
    async () => {
      await expect.poll(async () => (await write()).data, patiently).toEqual({ owner: 'platform' });
      await expect
        .poll(() => write({ forbidden: 'yes' }).catch((error) => error.message), patiently)
        .toContain('forbidden data');
    },
  );
  expect(failures).toEqual([]);
});

test('an object is converted between two versions', async () => {
  const kind = { apiVersion: 'shop.example.com/v1', kind: 'Person' };
  await node.client.create({ ...kind, metadata: { namespace: 'shop', name: 'ann' }, spec: { size: 3 } });
  const asV2 = { ...kind, apiVersion: 'shop.example.com/v2', namespace: 'shop', name: 'ann' };
  await expect.poll(async () => (await node.client.get<any>(asV2)).spec, patiently).toEqual({ quantity: 3 });
});

test('a backend goes only after its webhooks', async () => {
  const plan = async () =>
    JSON.parse((await trimtab(['plan', repository.path, '--format=json'], { cluster: node })).stdout);
  await expect.poll(plan, patiently).toMatchObject({ steps: [], problems: [] });
  const backend = ['Deployment.apps/hooks/hook', 'Service/hooks/hook'];
  const deletions = async () => (await plan()).steps.filter(({ id }: any) => backend.includes(id));

  repository.remove('backend.yaml');
  expect((await deletions()).map(({ heldBy }: any) => heldBy.includes('webhook-backend-in-use'))).toEqual([true, true]);

  repository.remove('webhooks.yaml');
  const webhooks = [expect.stringMatching(/test\.guard$/), expect.stringMatching(/%conversion$/)];
  const needs = (await deletions()).map(({ needs }: any) => needs.map(({ step }: any) => step));
  expect(needs).toEqual(backend.map(() => expect.arrayContaining(webhooks)));
  repository.git('restore', '.');
});

test('no request fails while the agent is rolled out, and renews both certificates without git', async () => {
  const keys = async () => {
    const all = [...(await secrets('hooks')), ...(await secrets('trimtab-system'))];
    return all.flatMap(({ data }) => data?.['tls.key'] ?? []);
  };
  const oldKeys = await keys();
  expect(oldKeys).toHaveLength(2);

  let written = 0;
  const writeDefaulted = async (count: number) => {
    written = count;
    expect((await write()).data).toEqual({ owner: 'platform' });
  };
  const { failures } = await make.underWrites(writeDefaulted, async () => {
    git.down = true;
    const pods = () => node.kubectl('get', 'pods', '-ntrimtab-system', '-oname');
    const oldPods = (await pods()).split('\n');
    await node.kubectl('rollout', 'restart', 'deployment/trimtab-test', '-ntrimtab-system');
    await node.waitUntilHealthy(agent);
    await expect
      .poll(async () => (await pods()).split('\n').filter((pod) => oldPods.includes(pod)), patiently)
      .toEqual([]);

    // The new replicas have never seen the repository. They are told that both expire tomorrow.
    const notAfter = new Date(Date.now() + 86_400_000).toISOString();
    for (const stored of (await secrets('trimtab-system')).filter(({ data }) => data?.outputs)) {
      stored.data.outputs = btoa(JSON.stringify({ ...JSON.parse(atob(stored.data.outputs)), notAfter }));
      await node.client.update(stored);
    }
    await expect.poll(async () => (await keys()).filter((key) => !oldKeys.includes(key)), patiently).toHaveLength(2);

    // A second backend pod serves the new certificate beside the first, which still serves the old one.
    await node.kubectl('scale', 'deployment/hook', '-nhooks', '--replicas=2');
    await expect
      .poll(() => node.client.get({ ...agent, ...service }), patiently)
      .toMatchObject({ status: { readyReplicas: 2 } });
    const target = written + 200;
    await expect.poll(() => written, patiently).toBeGreaterThan(target);
  });
  expect(failures).toEqual([]);
});

test('when the last replica stops, Defaults no longer intercepts', async () => {
  await node.kubectl('scale', 'deployment/trimtab-test', '-ntrimtab-system', '--replicas=0');
  await expect.poll(() => node.kubectl('get', 'mutatingwebhookconfigurations', '-oname'), patiently).toBe('');
  await expect.poll(async () => (await write()).data, patiently).toBeUndefined();
});
