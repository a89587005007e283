import { chmodSync, chownSync, cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parseQuantity } from '../../src/model/quantity.ts';
import { pinnedProgramPath } from '../../src/programs/index.ts';
import { vulnerableFiles, writeAdvisoryDatabase } from '../support/advisory-database.ts';
import { inNamespace, installation, manifest, namespace } from '../support/manifests.ts';
import { agentImage, type NodeCluster, startNodeCluster } from '../support/node-cluster.ts';
import { type Registry, startRegistry } from '../support/registry.ts';
import { createFolder, createRepository } from '../support/repository.ts';
import { leakyFiles, reportOf, reportsOf, scanners } from '../support/scanning.ts';
import { trimtab } from '../support/trimtab.ts';

const login = { username: 'shop', password: 'a, b:c' };
const database = createFolder({}).path;
const patiently = { timeout: 240_000, interval: 500 };
const repository = createRepository({ 'installation.yaml': installation('prod', { excludeNamespaces: ['kube-*'] }) });
/** As OpenShift assigns them: a user that the image does not know, in the root group. */
const assigned = { runAsUser: 1000680000, runAsGroup: 0, fsGroup: 1000680000 };
let node: NodeCluster;
let registry: Registry;
let digest: string;
let spec: object;

const pullSecret = (name: string, auths: object) =>
  manifest('v1', 'Secret', name, {
    type: 'kubernetes.io/dockerconfigjson',
    stringData: { '.dockerconfigjson': JSON.stringify({ auths }) },
  });
const report = async (kind: string, namespace: string | undefined, name: string) => {
  await node.client.rediscover();
  return reportOf(node.client, kind, namespace, name);
};

beforeAll(async () => {
  [node, registry] = await Promise.all([startNodeCluster(), startRegistry({ login })]);
  await node.loadAgentImage({ trivy: await pinnedProgramPath('trivy') });
  writeAdvisoryDatabase(database);
  chmodSync(database, 0o755);
  const host = await node.exposeRegistry(Number(registry.host.split(':')[1]));
  const files = { ...vulnerableFiles, ...leakyFiles, 'bin/sleep': readFileSync('/bin/busybox') };
  ({ digest } = await registry.push('shop/web:1', { files, config: { Cmd: ['/bin/sleep', 'inf'] } }));

  const podSpec = {
    serviceAccountName: 'web',
    imagePullSecrets: [{ name: 'stale' }, { name: 'good' }],
    containers: [{ name: 'app', image: `${host}/shop/web:1` }],
  };
  await node.client.apply(namespace('shop'));
  for (const object of [
    pullSecret('stale', {
      [host]: { username: 'stale', password: 'wrong' },
      'other.test': { username: 'elsewhere', password: 'x' },
    }),
    pullSecret('good', { [host]: login }),
    manifest('v1', 'ServiceAccount', 'web'),
    manifest('v1', 'Pod', 'web', { spec: podSpec }),
  ]) {
    await node.client.apply(inNamespace('shop', object));
  }
  await node.waitUntilHealthy({ apiVersion: 'v1', kind: 'Pod', namespace: 'shop', name: 'web' });
  // The login that works is now only the ServiceAccount's.
  await node.kubectl('delete', 'secret', 'good', '-n', 'shop');
  await node.client.apply(inNamespace('shop', pullSecret('rotated', { [host]: login })));
  await node.client.apply(
    inNamespace('shop', manifest('v1', 'ServiceAccount', 'web', { imagePullSecrets: [{ name: 'rotated' }] })),
  );
  // The tag moves on, and the pod stays.
  await registry.push('shop/web:1', { files: { other: '' } });

  // No registry has this one, and it has no C library. Only its owner can read its secret, and it brings settings that would hide everything.
  const root = createFolder({
    ...vulnerableFiles,
    ...leakyFiles,
    'trivy.yaml': 'severity: [UNKNOWN]',
    '.trivyignore': 'CVE-2099-0001',
  }).path;
  cpSync('/bin/busybox', join(root, 'bin/sleep'));
  chmodSync(join(root, 'app/.env'), 0o600);
  chownSync(join(root, 'app/.env'), 1234, 1234);
  await node.loadImage('local.test/loaded:1', root);
  const containers = [{ name: 'app', image: 'local.test/loaded:1' }];
  await node.client.apply(inNamespace('shop', manifest('v1', 'Pod', 'loaded', { spec: { containers } })));
  await node.waitUntilHealthy({ apiVersion: 'v1', kind: 'Pod', namespace: 'shop', name: 'loaded' });

  // Two Jobs fill the node's disk, so that a third has to wait.
  const disk = await node.kubectl('get', 'nodes', '-o', 'jsonpath={..allocatable.ephemeral-storage}');
  spec = {
    resources: { requests: { 'ephemeral-storage': `${Math.round((0.35 * parseQuantity(disk)) / 1e6)}M` } },
    jobs: { podSecurityContext: assigned, scanOnNodes: true },
    enabled: ['vulnerability', 'exposedSecret', 'sbom', 'configAudit', 'infraAssessment', 'clusterCompliance'],
    concurrency: 2,
    trivy: { database: { path: database } },
  };
  repository.commit({ 'scanners.yaml': scanners(spec) });
  const git = await node.serveGit(repository.path);
  const flags = [`--repo=${git.url}`, `--image=${agentImage}`, '--yes'];
  expect(await trimtab(['install', repository.path, ...flags], { cluster: node })).toMatchObject({ exitCode: 0 });
});
afterAll(() => Promise.all([node?.stop(), registry?.stop()]));

test('the agent, with only its own rights, scans the running digest of a private image in a Job of any user', async () => {
  await expect
    .poll(() => report('Vulnerability', 'shop', 'pod-web-app'), patiently)
    .toMatchObject({
      report: { artifact: { digest }, summary: { criticalCount: 1, highCount: 1, lowCount: 1 } },
    });
  await expect
    .poll(() => report('ExposedSecret', 'shop', 'pod-web-app'), patiently)
    .toMatchObject({ report: { summary: { criticalCount: 1 } } });
  await expect.poll(() => report('ConfigAudit', 'shop', 'pod-web'), patiently).toBeDefined();
  expect(await node.kubectl('get', 'events', '-n', 'trimtab-system')).toContain('job/trimtab-scan-');
  expect(await reportsOf(node.client, 'Vulnerability', 'trimtab-system')).toEqual([]);
  // The registry logs each user whom it refuses.
  expect(registry.log()).toMatch(/trivy.*stale|stale.*trivy/);
  expect(registry.log()).not.toContain('elsewhere');
});

test('an image that only the node has is scanned there, once the node has room', async () => {
  await expect
    .poll(() => report('Vulnerability', 'shop', 'pod-loaded-app'), patiently)
    .toMatchObject({ report: { summary: { criticalCount: 1, highCount: 1, lowCount: 1 } } });
  await expect
    .poll(() => report('ExposedSecret', 'shop', 'pod-loaded-app'), patiently)
    .toMatchObject({ report: { secrets: [{ target: '/app/.env' }] } });
  // The private image was pulled, and took no such Job. Nor did a refusal take another.
  const events = await node.kubectl('get', 'events', '-n', 'trimtab-system');
  expect(new Set(events.match(/job\/trimtab-node-image-\w+/g)).size).toBe(1);
});

test("the collector reads the real kubelet's settings, and then every Job is gone", async () => {
  await expect.poll(() => report('ClusterInfraAssessment', undefined, 'node-node-1'), patiently).toBeDefined();
  const { checks } = (await report('ClusterInfraAssessment', undefined, 'node-node-1')).report;
  // This kubelet lets anyone in, by its file, and overrides its host name, by a flag.
  expect(checks.map((check: any) => check.checkID)).toEqual(
    expect.arrayContaining(['AVD-KCV-0079', 'AVD-KCV-0080', 'AVD-KCV-0086']),
  );
  const controls = async () =>
    (await report('ClusterCompliance', undefined, 'k8s-cis-1.23'))?.status?.summaryReport.controlCheck;
  await expect.poll(controls, patiently).toContainEqual(expect.objectContaining({ id: '4.2.4', totalFail: 0 }));
  await expect.poll(() => node.kubectl('get', 'jobs', '-A', '-o', 'name'), patiently).toBe('');
});

test('where Pod Security forbids the collector, scan says so and goes on', async () => {
  await node.kubectl(
    'label',
    'namespace',
    'trimtab-system',
    '--overwrite',
    'pod-security.kubernetes.io/enforce=restricted',
  );
  repository.write({ 'scanners.yaml': scanners({ enabled: ['infraAssessment'], severities: ['CRITICAL'] }) });
  const { exitCode, stdout } = await trimtab(['scan', repository.path], { cluster: node });
  expect([exitCode, stdout]).toEqual([
    0,
    expect.stringContaining('Node node-1 skipped: The cluster forbids the node collector'),
  ]);
});
