import { once } from 'node:events';
import { renameSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import {
  madeUpAdvisories,
  patchedFiles,
  vulnerableFiles,
  writeAdvisoryDatabase,
} from '../support/advisory-database.ts';
import { type Agent, startAgent } from '../support/agent.ts';
import { useCluster } from '../support/cluster.ts';
import { deployment, inNamespace, installation, namespace, secret } from '../support/manifests.ts';
import { type Registry, startRegistry } from '../support/registry.ts';
import { createFolder, createRepository } from '../support/repository.ts';
import { reportsOf, scanners, watchedTrivy } from '../support/scanning.ts';
import { trimtab } from '../support/trimtab.ts';

const cluster = useCluster();
const repository = createRepository({
  'installation.yaml': installation('prod', {
    mode: 'SingleNamespace',
    targetNamespaces: ['shop'],
    sync: { interval: '1s' },
  }),
  'namespace.yaml': namespace('shop'),
});
const payloads: any[] = [];
const webhook = createServer(async (request, response) => {
  payloads.push(await json(request));
  response.end();
});
let registry: Registry;
let trivy: Awaited<ReturnType<typeof watchedTrivy>>;
let agent: Agent;
let spec: object;

const linked = `${createFolder().path}/database`;
const start = () =>
  startAgent([`--repo=${repository.path}`], { cluster, env: { ...trivy.env, TRIMTAB_TRIVY_DATABASE: linked } });
const app = (name: string, tag: string) => ({
  [`${name}.yaml`]: deployment(name, { container: { image: `${registry.host}/web:${tag}` } }),
});
const metrics = async () => (await fetch(`${agent.url}/metrics`)).text();
const reports = async (kind = 'Vulnerability') => {
  await cluster.client.rediscover();
  return reportsOf(cluster.client, kind, 'shop');
};
const criticals = async () =>
  (await reports()).map(({ report }) => `${report.artifact.tag}: ${report.summary.criticalCount}`);
const patiently = { timeout: 60_000 };

beforeAll(async () => {
  [registry, trivy] = await Promise.all([
    startRegistry(),
    watchedTrivy(),
    once(webhook.listen(0, '127.0.0.1'), 'listening'),
  ]);
  symlinkSync(trivy.database, linked);
  await registry.push('web:1', { files: vulnerableFiles });
  await registry.push('web:2', { files: patchedFiles });
  await cluster.client.apply(namespace('trimtab-system'));
  await cluster.client.apply(inNamespace('trimtab-system', secret('hook', { signingKey: 'key' })));
  spec = {
    enabled: ['vulnerability', 'sbom', 'configAudit', 'clusterCompliance'],
    detailedMetrics: ['vulnerability_id', 'configaudits_info'],
    compliance: { standards: ['k8s-pss-restricted-0.1'], cron: '* * * * * *' },
    trivy: { database: { checkInterval: '1s' } },
    broadcast: {
      url: `http://127.0.0.1:${(webhook.address() as any).port}`,
      secretRef: { name: 'hook' },
      sendDeleted: true,
    },
  };
  repository.commit({ 'scanners.yaml': scanners(spec), ...app('web', '1') });
  agent = await start();
});
afterAll(async () => {
  await Promise.all([agent?.stop(), registry?.stop()]);
  webhook.close();
});

test("the agent scans what it deploys, and publishes trivy-operator's metrics", async () => {
  await expect.poll(criticals, patiently).toEqual(['1: 1']);
  await expect
    .poll(metrics, patiently)
    .toMatch(/trivy_cluster_compliance\{title="[^"]*Restricted".*status="Fail".*\} [1-9]/);
  const text = await metrics();
  const owner = 'namespace="shop",name="replicaset-web-\\w+-app",resource_kind="ReplicaSet",resource_name="web-\\w+"';
  const image = `container_name="app",image_registry="${registry.host}",image_repository="web",image_tag="1",image_digest="sha256:\\w+"`;
  expect(text).toMatch(new RegExp(`trivy_image_vulnerabilities\\{${owner},${image},severity="Critical".*\\} 1`));
  expect(text).toMatch(/trivy_vulnerability_id\{.*vuln_id="CVE-2099-0001".*vuln_score="9.8"/);
  expect(text).toMatch(/trivy_configaudits_info\{.*config_audit_id="AVD-KSV-0001"/);
});

test('a restart costs no scan and no write, and a new database is matched without a pull', async () => {
  const before = [await reports('Sbom'), await reports('ConfigAudit')];
  await agent.stop();
  trivy.takeRuns();
  payloads.length = 0;
  agent = await start();
  await expect.poll(metrics, patiently).toMatch(/trivy_image_vulnerabilities\{/);
  expect([trivy.takeRuns(), payloads]).toEqual([[], []]);

  // The agent looks every second, and must not find one file new and the other old.
  const next = `${trivy.database}-next`;
  writeAdvisoryDatabase(next, [...madeUpAdvisories, { ...madeUpAdvisories[0]!, id: 'CVE-2099-0004' }]);
  symlinkSync(next, `${linked}-next`);
  renameSync(`${linked}-next`, linked);
  await expect.poll(criticals, patiently).toEqual(['1: 2']);
  expect(trivy.takeRuns()).toEqual([expect.stringMatching(/^sbom /)]);
  expect([await reports('Sbom'), await reports('ConfigAudit')]).toEqual(before);
});

test('reports follow a rollout, and the webhook hears of both', async () => {
  const [{ metadata }] = await reports();
  repository.commit(app('web', '2'));
  await expect.poll(criticals, patiently).toEqual(['2: 0']);
  const told = () => payloads.filter((its) => its.operatorObject.kind === 'VulnerabilityReport');
  await expect.poll(told).toContainEqual({ verb: 'delete', operatorObject: expect.objectContaining({ metadata }) });
  await expect
    .poll(() => told().map(({ verb, operatorObject }) => `${verb} ${operatorObject.report.artifact.tag}`))
    .toContain('update 2');
});

test('a failed scan shows in status and metrics, and is not tried again at once', async () => {
  const committedAt = Date.now();
  repository.commit(app('lost', 'lost'));
  await expect.poll(metrics, patiently).toMatch(/trimtab_scan_gap\{stage="image",outcome="failed".*web:lost".*\} 1/);
  await expect.poll(async () => (await trimtab(['status'], { cluster })).stdout).toContain('MANIFEST_UNKNOWN');
  const tries = trivy.takeRuns().filter((run) => run.includes('web:lost')).length;
  const backoff = 30_000;
  expect(tries).toBeGreaterThan(0);
  expect(tries).toBeLessThanOrEqual(Math.ceil((Date.now() - committedAt) / backoff));
});

test("a disabled scanner's reports go, and with the declaration the rest", async () => {
  repository.commit({ 'scanners.yaml': scanners({ ...spec, enabled: ['sbom'] }) });
  await expect.poll(criticals, patiently).toEqual([]);
  expect(await reports('Sbom')).toHaveLength(1);
  repository.remove('scanners.yaml');
  repository.commit();
  await expect.poll(() => reports('Sbom'), patiently).toEqual([]);
  await expect.poll(metrics).not.toContain('trivy_');
  await expect
    .poll(() => cluster.kubectl('get', 'configmaps', '-n', 'trimtab-system', '-o', 'name'), patiently)
    .not.toContain('scan');
});
