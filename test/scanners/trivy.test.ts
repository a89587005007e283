import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { builtInChecks } from '../../src/modules/scanners/checks.ts';
import { standards } from '../../src/modules/scanners/compliance/standards.ts';
import { canonicalId } from '../../src/modules/scanners/findings.ts';
import { collectNode } from '../../src/modules/scanners/nodes/collector.ts';
import { processRunner } from '../../src/modules/scanners/runners/runner.ts';
import { clusterComponents } from '../../src/modules/scanners/subjects/components.ts';
import { pinnedProgramPath, programsFolder } from '../../src/programs/index.ts';
import { freePort } from '../../src/sandbox/free-port.ts';
import { tetheredServer } from '../../src/sandbox/tether.ts';
import { madeUpAdvisories, vulnerableFiles, writeAdvisoryDatabase } from '../support/advisory-database.ts';
import { manifest } from '../support/manifests.ts';
import { type Registry, startRegistry } from '../support/registry.ts';
import { createFolder } from '../support/repository.ts';
import { leakyFiles } from '../support/scanning.ts';

const runner = processRunner(new AbortController().signal);
const path = join(createFolder({}).path, 'db');
const engine = { timeout: 60_000, limits: { memory: '2Gi' }, logins: [], database: { path } };
const quiet = ['--skip-version-check', '--disable-telemetry', '--cache-dir', dirname(path)];
let registry: Registry;
let image: string;

beforeAll(async () => {
  const inKubelet = {
    id: 'CVE-2099-0009',
    ecosystem: 'k8s',
    package: 'k8s.io/kubelet',
    fixedIn: '1.34.0',
    severity: 'HIGH',
    title: '',
  } as const;
  writeAdvisoryDatabase(path, [...madeUpAdvisories, inKubelet]);
  registry = await startRegistry();
  image = (await registry.push('app:1', { files: vulnerableFiles })).reference;
});
afterAll(() => registry?.stop());

const scan = (more: object = {}, input: object = {}) =>
  runner.run({
    name: 'image',
    engine: { ...engine, ...more },
    input: { image, logins: [], withVulnerabilities: true, withSecrets: false, fields: [], ...input },
  });

test('an SBOM gives the same findings as its image, whatever TRIVY_* says', async () => {
  vi.stubEnv('TRIVY_SEVERITY', 'LOW');
  onTestFinished(() => void vi.unstubAllEnvs());
  const fields: any = ['Description', 'Links', 'CVSS', 'Target', 'Class', 'PackagePath', 'PackageType'];
  const { vulnerabilities } = await scan({}, { fields });
  const { sbom } = await scan({}, { withVulnerabilities: false });
  expect(vulnerabilities).toMatchObject([
    { packageType: 'alpine' },
    { packagePath: 'app/node_modules/left-rudder/package.json' },
    {},
  ]);
  expect((await runner.run({ name: 'sbom', engine, input: { sbom, fields } })).vulnerabilities).toEqual(
    vulnerabilities,
  );
});

test('files, folders and kinds of package can be left out', async () => {
  const { reference } = await registry.push('app:leaky', {
    files: { 'app/node_modules/': '', ...vulnerableFiles, ...leakyFiles },
  });
  const found = async (options: object) => {
    const { vulnerabilities, secrets } = await scan(options, { image: reference, withSecrets: true });
    return [...new Set(vulnerabilities.map(({ resource }) => resource)), ...secrets.map(({ target }) => target)];
  };
  expect(await found({ skipDirs: ['**/{node_modules,vendor}'] })).toEqual(['libkeel', '/app/.env']);
  expect(await found({ skipFiles: ['/app/.env'], vulnType: ['library'] })).toEqual(['left-rudder']);
});

test('a published SBOM stands for the layers', async () => {
  const { sbom } = await scan();
  const { reference, digest } = await registry.push('attested:1', { files: { empty: '' } });
  const [mediaType, artifactType] = ['application/vnd.oci.image.manifest.v1+json', 'application/vnd.cyclonedx+json'];
  const layer = await registry.upload('attested', artifactType, Buffer.from(JSON.stringify(sbom)));
  const config = await registry.upload('attested', artifactType, Buffer.from('{}'));
  const referrer = Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType, config, layers: [layer] }));
  await registry.send('/v2/attested/manifests/sbom', 'PUT', referrer, mediaType);
  // Where a registry has no referrers API, they are listed under a tag that is made from the digest.
  const manifests = [{ ...(await registry.upload('attested', mediaType, referrer)), artifactType }];
  const index = { schemaVersion: 2, mediaType: 'application/vnd.oci.image.index.v1+json', manifests };
  const tag = digest.replace(':', '-');
  await registry.send(`/v2/attested/manifests/${tag}`, 'PUT', Buffer.from(JSON.stringify(index)), index.mediaType);

  const input = { image: `${reference}@${digest}` };
  expect((await scan({}, input)).vulnerabilities).toEqual([]);
  expect(await scan({ sbomSources: ['oci'] }, input)).toMatchObject({ digest, vulnerabilities: [{}, {}, {}] });
});

test("Kubernetes' own components are matched, except where a provider patches them", async () => {
  const nodes: any = ['v1.33.1', 'v1.33.2-gke.100', 'v1.34.3'].map((kubeletVersion) => ({ kubeletVersion }));
  const { sbom } = clusterComponents('v1.34.3', nodes);
  const { vulnerabilities } = await runner.run({ name: 'sbom', engine, input: { sbom, fields: [] } });
  expect(vulnerabilities).toMatchObject([{ resource: 'k8s.io/kubelet', installedVersion: '1.33.1' }]);
});

test('a server is checked for health, and gets its token', async () => {
  const address = `127.0.0.1:${await freePort()}`;
  const remote = (token: string) => ({ ...engine, database: undefined, server: { url: `http://${address}`, token } });
  const check = () => runner.run({ name: 'database', input: null, engine: remote('right') });
  await expect(check()).rejects.toThrow('is not healthy');

  const flags = [
    'server',
    '--listen',
    address,
    '--token',
    'right',
    '--skip-db-update',
    '--cache-backend',
    'memory',
    '--cache-dir',
    dirname(path),
  ];
  const server = tetheredServer(await pinnedProgramPath('trivy'), flags, dirname(path));
  onTestFinished(server.stop);
  await expect.poll(check).toEqual({ version: expect.stringMatching(/^\d{4}-/) });
  expect((await scan(remote('right'))).vulnerabilities).toHaveLength(3);
  await expect(scan(remote('wrong'))).rejects.toThrow('invalid token');
});

test('scans that start side by side get their database from a mirror, and later ones do not ask it again', async () => {
  const files = Object.fromEntries(['trivy.db', 'metadata.json'].map((name) => [name, readFileSync(join(path, name))]));
  const { reference } = await registry.push('trivy-db:2', { files });
  const address = `http://${registry.host}/v2/trivy-db/manifests/2`;
  const artifact: any = await (await fetch(address)).json();
  Object.assign(artifact.layers[0], {
    mediaType: 'application/vnd.aquasec.trivy.db.layer.v1.tar+gzip',
    annotations: { 'org.opencontainers.image.title': 'db.tar.gz' },
  });
  const headers = { 'content-type': artifact.mediaType };
  await fetch(address, { method: 'PUT', headers, body: JSON.stringify(artifact) });

  vi.stubEnv('TRIMTAB_PROGRAMS_DIR', programsFolder());
  vi.stubEnv('XDG_CACHE_HOME', createFolder().path);
  onTestFinished(() => void vi.unstubAllEnvs());
  const count = async () => (await scan({ database: { repository: reference } })).vulnerabilities.length;
  const downloads = () => registry.log().match(/GET \/v2\/trivy-db\/blobs/g)?.length;
  expect(await Promise.all([count(), count()])).toEqual([3, 3]);
  expect([await count(), downloads()]).toEqual([3, 1]);
});

test('a registry that never answers costs the timeout and no more', async () => {
  const silent = createServer((socket) => socket.resume()).listen(0, '127.0.0.1');
  await once(silent, 'listening');
  onTestFinished(() => void silent.close());
  await expect(scan({ timeout: 500 }, { image: `127.0.0.1:${(silent.address() as any).port}/app:1` })).rejects.toThrow(
    'longer than 0.5 s',
  );
});

test('a custom check that does not compile fails the audit', async () => {
  const input = {
    objects: [JSON.stringify(manifest('v1', 'Service', 'web'))],
    checks: { 'team.rego': 'package user.team\ndeny(' },
  };
  await expect(runner.run({ name: 'audit', engine, input })).rejects.toThrow('team.rego:2');
});

test("the collector's facts reach Trivy's node checks", async () => {
  const node = createFolder({
    'proc/7/cmdline': [
      '/usr/bin/kubelet',
      '--config',
      '/var/lib/kubelet/config.yaml',
      '--read-only-port=10255',
      '',
    ].join('\0'),
    'proc/8/cmdline': 'kube-apiserver\0',
    'host/var/lib/kubelet/config.yaml': {
      authentication: { anonymous: { enabled: true } },
      rotateCertificates: true,
      readOnlyPort: 0,
    },
    'host/etc/kubernetes/admin.conf': '',
    'host/etc/kubernetes/pki/etcd/ca.key': '',
    'host/var/lib/rancher/rke2/server/cred/controller.kubeconfig': '',
  });
  chmodSync(join(node.path, 'host/etc/kubernetes/admin.conf'), 0o600);
  chmodSync(join(node.path, 'host/etc/kubernetes/pki/etcd/ca.key'), 0o644);
  const { examined, ...facts } = collectNode(join(node.path, 'host'), join(node.path, 'proc'));
  const objects = [JSON.stringify(manifest('v1', 'NodeInfo', 'node', facts))];
  const failed = (await runner.run({ name: 'audit', engine, input: { objects, checks: {} } })).failures[0]!.map(
    ({ checkID }) => checkID,
  );

  const verdict = (check: number) => {
    const id = canonicalId(`KCV-${check}`);
    return failed.includes(id) ? 'fail' : examined.includes(id) ? 'pass' : 'unexamined';
  };
  expect({ key: verdict(67), adminConf: verdict(60), schedulerConf: verdict(62) }).toEqual({
    key: 'fail',
    adminConf: 'pass',
    schedulerConf: 'unexamined',
  });
  expect(verdict(64), "RKE2's file is readable by all").toBe('fail');
  expect({ anonymous: verdict(79), authorization: verdict(80), port: verdict(82), rotation: verdict(90) }).toEqual({
    anonymous: 'fail',
    authorization: 'pass',
    port: 'fail',
    rotation: 'pass',
  });
});

test('the checks that standards may cite are those that Trivy runs', async () => {
  const kinds = ['Pod', 'NodeInfo', 'LimitRange', 'ResourceQuota', 'Role', 'ClusterRole', 'RoleBinding', 'Service'];
  const folder = createFolder(Object.fromEntries(kinds.map((kind) => [`${kind}.yaml`, manifest('v1', kind, 'a')])));
  const flags = ['config', ...quiet, '--skip-check-update', '--include-non-failures', '--format', 'json', folder.path];
  const { Results } = JSON.parse((await execa(await pinnedProgramPath('trivy'), flags)).stdout);
  const run = new Set(
    Results.flatMap((result: any) => (result.Misconfigurations ?? []).map((check: any) => canonicalId(check.ID))),
  );
  const cited = Object.values(standards).flatMap(({ controls }) => controls.flatMap(({ checks }) => checks));
  expect(cited.filter((check) => !builtInChecks.includes(check))).toEqual([]);
  // These cannot fail here: two need the cluster's version, and one is about Gatekeeper's constraints.
  const idle = ['AVD-KSV-0107', 'AVD-KSV-01011', 'AVD-KSV-0124'];
  expect([...run].sort()).toEqual([...builtInChecks, ...idle].sort());
});
