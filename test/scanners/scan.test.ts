import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { ScanReports } from '../../src/modules/scanners/view/scan-reports.ts';
import {
  madeUpAdvisories,
  packageFiles,
  patchedFiles,
  vulnerableFiles,
  writeAdvisoryDatabase,
} from '../support/advisory-database.ts';
import { useCluster } from '../support/cluster.ts';
import {
  configMap,
  deployment,
  inNamespace,
  installation,
  manifest,
  policy,
  secret,
  service,
} from '../support/manifests.ts';
import { policyReportCrd } from '../support/policy-report-crd.ts';
import { behindProxy } from '../support/private-registry.ts';
import { type Registry, startRegistry } from '../support/registry.ts';
import { createFolder } from '../support/repository.ts';
import {
  createNamespace,
  leakyFiles,
  madeUpToken,
  reportOf,
  reportsOf,
  runWorkload,
  scanners,
  watchedTrivy,
} from '../support/scanning.ts';
import { trimtab } from '../support/trimtab.ts';

const cluster = useCluster({ controllers: false, nodes: [{ name: 'node-1' }] });
const imageScanners = ['vulnerability', 'exposedSecret', 'sbom'];
let registry: Registry;
let trivy: Awaited<ReturnType<typeof watchedTrivy>>;
let vulnerable: { reference: string; digest: string };
let patched: { reference: string; digest: string };

beforeAll(async () => {
  [registry, trivy] = await Promise.all([startRegistry(), watchedTrivy()]);
  const config = { Labels: { token: 'label-secret' } };
  vulnerable = await registry.push('shop/web:1', { files: { ...vulnerableFiles, ...leakyFiles }, config });
  patched = await registry.push('shop/web:2', { files: patchedFiles });
});
afterAll(() => registry?.stop());

/** An installation of its own, whose one target namespace has its name. */
async function install(
  name: string,
  spec: object,
  files = {},
  scope: object = { mode: 'SingleNamespace', targetNamespaces: [name] },
) {
  await createNamespace(cluster.client, name);
  const repository = createFolder({
    'installation.yaml': installation(name, scope),
    'scanners.yaml': scanners(spec),
    ...files,
  });
  const run = (command: string, ...flags: string[]) =>
    trimtab([command, repository.path, ...flags], { cluster, env: trivy.env });
  const apply = async () => expect(await run('apply', '--yes', '--new', '--no-wait')).toMatchObject({ exitCode: 0 });
  await apply();
  await cluster.client.rediscover();
  trivy.takeRuns();
  return {
    ...repository,
    run,
    apply,
    declare: (changed: object) => repository.write({ 'scanners.yaml': scanners(changed) }),
    async scan(...flags: string[]) {
      const { stdout, stderr, exitCode } = await run('scan', '--format', 'json', ...flags);
      expect(stdout, stderr).not.toBe('');
      return { ...JSON.parse(stdout), exitCode };
    },
  };
}

const commands = () =>
  trivy
    .takeRuns()
    .map((run) => run.split(' ')[0])
    .sort();
const idsIn = (report: any) => report.report.vulnerabilities.map((its: any) => its.vulnerabilityID);
const checksIn = (report: any) => report.report.checks.map((its: any) => its.checkID);

describe('images', () => {
  let shop: Awaited<ReturnType<typeof install>>;
  const web = (kind = 'Vulnerability') => reportOf(cluster.client, kind, 'shop', 'replicaset-web-app');

  test('one pull serves every workload and all three scanners', async () => {
    shop = await install('shop', { enabled: imageScanners, reports: { copyLabels: ['team'] } });

    const owner = await runWorkload(cluster.client, 'shop', 'web', vulnerable.reference, {
      ...vulnerable,
      labels: { team: 'a' },
    });
    await runWorkload(cluster.client, 'shop', 'not-started', vulnerable.reference);
    // The tag has moved on since this pod started.
    await runWorkload(cluster.client, 'shop', 'behind', patched.reference, { digest: vulnerable.digest });

    expect(await shop.scan()).toMatchObject({ exitCode: 0, images: 1, written: 9, gaps: [] });
    const runs = trivy.takeRuns();
    expect(runs.map((run) => run.split(' ')[0])).toEqual(['image', 'convert']);
    expect(runs[0]).toContain(
      '--skip-version-check --disable-telemetry --skip-db-update --skip-java-db-update --offline-scan',
    );
    expect(await web()).toMatchObject({
      metadata: {
        labels: {
          'app.kubernetes.io/managed-by': 'trivy-operator',
          'trivy-operator.container.name': 'app',
          'trivy-operator.resource.kind': 'ReplicaSet',
          'trivy-operator.resource.name': 'web',
          'trivy-operator.resource.namespace': 'shop',
          team: 'a',
        },
        ownerReferences: [{ uid: owner.metadata.uid, controller: true, blockOwnerDeletion: false }],
      },
      report: {
        scanner: { name: 'Trivy', vendor: 'Aqua Security' },
        registry: { server: registry.host },
        artifact: { repository: 'shop/web', tag: '1', digest: vulnerable.digest },
        os: { family: 'alpine' },
        summary: { criticalCount: 1, highCount: 1, mediumCount: 0, lowCount: 1 },
        vulnerabilities: [{ resource: 'libkeel', fixedVersion: '1.2.4-r0', severity: 'CRITICAL', score: 9.8 }, {}, {}],
      },
    });
    expect(idsIn(await reportOf(cluster.client, 'Vulnerability', 'shop', 'replicaset-behind-app'))).toHaveLength(3);
    expect((await web('Sbom')).report.components.components.map((its: any) => its.name)).toContain('left-rudder');
  });

  test('neither a secret nor the text around it is kept', async () => {
    const reports = [await web('ExposedSecret'), await web('Sbom')];
    expect(reports[0].report.secrets).toMatchObject([
      { ruleID: 'github-pat', target: '/app/.env', severity: 'CRITICAL' },
    ]);
    expect(JSON.stringify(reports)).not.toMatch(new RegExp(`${madeUpToken}|neighbour|label-secret`));
  });

  test('a second pass runs no trivy and writes nothing, and still tells the findings', async () => {
    const before = await web();
    const { stdout, exitCode } = await shop.run('scan', '--fail-on', 'critical');
    expect(exitCode).toBe(4);
    expect(stdout).toContain('CRITICAL CVE-2099-0001  libkeel 1.2.3-r0, fixed in 1.2.4-r0');
    expect(stdout).toContain('1 image (0 pulled, 0 matched again), 9 reports (0 written).');
    expect(commands()).toEqual([]);
    expect(await web()).toEqual(before);
  });

  test('SARIF has a rule for each result', async () => {
    const [run] = JSON.parse((await shop.run('scan', '--format', 'sarif')).stdout).runs;
    expect(run.results).toHaveLength(12);
    expect(new Set(run.results.map((its: any) => its.ruleId))).toEqual(
      new Set(run.tool.driver.rules.map((its: any) => its.id)),
    );
  });

  test('a new database is matched against the kept SBOM, without a pull', async () => {
    const { uid } = (await web()).metadata;
    const asked = registry.log().length;
    writeAdvisoryDatabase(trivy.database);
    expect(await shop.scan()).toMatchObject({ written: 0 });
    writeAdvisoryDatabase(trivy.database, [...madeUpAdvisories, { ...madeUpAdvisories[0]!, id: 'CVE-2099-0004' }]);
    expect(await shop.scan()).toMatchObject({ written: 3 });
    writeAdvisoryDatabase(trivy.database);

    expect(commands()).toEqual(['sbom', 'sbom']);
    expect(registry.log().slice(asked)).not.toContain('GET /v2/shop');
    expect(idsIn(await web())).toContain('CVE-2099-0004');
    expect((await web()).metadata.uid).toBe(uid);
  });

  test('the end of the TTL costs a match, and a kept scan that has gone costs a pull', async () => {
    const pulledAt = (await web('Sbom')).report.updateTimestamp;
    await shop.scan();
    const matchedAt = Date.now();
    trivy.takeRuns();
    shop.declare({ enabled: imageScanners, reports: { copyLabels: ['team'] }, reportTTL: '1s' });
    await expect.poll(Date.now).toBeGreaterThan(matchedAt + 1000);
    expect(await shop.scan()).toMatchObject({ written: 3 });
    expect([commands(), (await web('Sbom')).report.updateTimestamp]).toEqual([['sbom'], pulledAt]);

    await cluster.kubectl('delete', 'configmaps', '-n', 'trimtab-system', '-l', 'trimtab.dev/scanned-by=shop');
    expect(await shop.scan()).toMatchObject({ exitCode: 0 });
    expect(commands()).toEqual(['convert', 'image']);
  });

  test('filters and exceptions apply where they say, until they expire', async () => {
    const exception = { reason: 'Not reachable.', expires: '2999-01-01' };
    shop.declare({
      enabled: imageScanners,
      ignoreUnfixed: true,
      exceptions: [
        { ...exception, id: 'CVE-2099-0001', names: ['web'], images: ['*/shop/web:*'] },
        { ...exception, id: 'CVE-2099-0002', expires: '2020-01-01' },
        { ...exception, id: 'github-pat', namespaces: ['sh*'] },
      ],
    });
    const { notices } = await shop.scan();
    expect(notices).toEqual([expect.stringContaining('CVE-2099-0002 expired')]);
    expect(idsIn(await web())).toEqual(['CVE-2099-0002']);
    expect(idsIn(await reportOf(cluster.client, 'Vulnerability', 'shop', 'replicaset-behind-app'))).toEqual([
      'CVE-2099-0001',
      'CVE-2099-0002',
    ]);
    expect((await web('ExposedSecret')).report.secrets).toEqual([]);
    expect(commands()).not.toContain('image');
  });

  test('a superseded revision loses its reports, and a failed scan is an error that stops no other', async () => {
    const behind = { apiVersion: 'apps/v1', kind: 'ReplicaSet', namespace: 'shop', name: 'behind' };
    await cluster.client.patch(behind, { spec: { replicas: 0 } });
    await cluster.client.delete({ apiVersion: 'v1', kind: 'Pod', namespace: 'shop', name: 'behind-1' });
    await runWorkload(cluster.client, 'shop', 'lost', `${registry.host}/shop/web:lost`);
    await runWorkload(cluster.client, 'shop', 'new', patched.reference, patched);

    expect(await shop.scan('--fail-on', 'LOW')).toMatchObject({
      exitCode: 1,
      gaps: [{ stage: 'image', type: 'failed', message: expect.stringContaining('MANIFEST_UNKNOWN') }],
    });
    const names = (await reportsOf(cluster.client, 'Vulnerability', 'shop')).map(({ metadata }) => metadata.name);
    expect(names).toEqual(['replicaset-new-app', 'replicaset-not-started-app', 'replicaset-web-app']);
  });

  test('a missing database is an error, and leaves the reports as they were', async () => {
    const env = { ...trivy.env, TRIMTAB_TRIVY_DATABASE: shop.path };
    const { exitCode, stdout } = await trimtab(['scan', shop.path], { cluster, env });
    expect([exitCode, stdout]).toEqual([1, expect.stringContaining('holds no Trivy database')]);
    expect(idsIn(await web())).toEqual(['CVE-2099-0002']);
  });

  test("a mirror's database is fetched once, with the mirror's login, and a dry run writes nothing", async () => {
    const auths = {
      'mirror.test': { username: 'mirror', password: 'word' },
      'other.test': { username: 'other', password: 'word' },
    };
    await cluster.client.apply(
      inNamespace('trimtab-system', secret('mirror', { '.dockerconfigjson': JSON.stringify({ auths }) })),
    );
    const database = { repository: 'mirror.test/trivy-db:2' };
    shop.declare({
      enabled: ['vulnerability'],
      pullSecrets: ['mirror'],
      trivy: { database },
      exclude: { images: ['**/*:lost'] },
    });
    const before = [await web(), await web('Sbom')];
    const env = { ...trivy.env, TRIMTAB_TRIVY_DATABASE: undefined };
    trivy.takeRuns();
    for (const _ of [1, 2]) {
      expect(await trimtab(['scan', shop.path, '--dry-run'], { cluster, env })).toMatchObject({
        exitCode: 0,
        stdout: expect.stringContaining('CVE-2099-0001'),
      });
    }
    expect(trivy.takeRuns().filter((run) => !run.startsWith('sbom'))).toEqual([
      expect.stringMatching(/--download-db-only .* --db-repository mirror.test\/trivy-db:2 /),
      JSON.stringify({ auths: { 'mirror.test': { auth: btoa('mirror:word') } } }),
    ]);
    expect([await web(), await web('Sbom')]).toEqual(before);
  });

  test('disabling a scanner is a step of the plan, and removing the declaration deletes the reports', async () => {
    shop.declare({ enabled: ['sbom'] });
    const { steps } = JSON.parse((await shop.run('plan', '--format', 'json')).stdout);
    expect(steps).toMatchObject([
      { id: 'Scanners/default', action: 'update' },
      { summary: 'disable vulnerability, exposedSecret', risks: [{ type: 'reduced-scanning' }] },
    ]);
    shop.remove('scanners.yaml');
    await shop.apply();
    expect(await reportsOf(cluster.client, 'Sbom', 'shop')).toEqual([]);
    expect(await cluster.kubectl('get', 'crds')).toContain('sbomreports');
    expect((await shop.run('plan', '--detailed-exitcode')).exitCode).toBe(0);
  });

  test('a report too large for etcd keeps the most severe findings and exact totals', async () => {
    const advisories = Array.from({ length: 6000 }, (_, index) => ({
      ...madeUpAdvisories[0]!,
      id: `CVE-2098-${index}`,
      severity: index < 5990 ? ('LOW' as const) : ('CRITICAL' as const),
    }));
    const { reference } = await registry.push('big/app:1', {
      files: packageFiles({ alpine: { libkeel: '1.0.0-r0' } }),
    });
    const big = await install('big', { enabled: ['vulnerability'] });
    await runWorkload(cluster.client, 'big', 'app', reference);
    writeAdvisoryDatabase(trivy.database, advisories);
    const { totals } = await big.scan().finally(() => writeAdvisoryDatabase(trivy.database));

    const [{ metadata, report }] = await reportsOf(cluster.client, 'Vulnerability', 'big');
    expect(totals).toMatchObject({ CRITICAL: 10, LOW: 5990 });
    expect(report.summary).toMatchObject({ criticalCount: 10, lowCount: 5990 });
    expect(report.vulnerabilities.filter((its: any) => its.severity === 'CRITICAL')).toHaveLength(10);
    expect(metadata.annotations['trimtab.dev/truncated']).toContain(
      `the ${report.vulnerabilities.length} most severe of 6000`,
    );

    // The annotation ends with the command that prints the rest, under the exceptions that hold there.
    const exception = { id: 'CVE-2098-1', reason: 'Not reachable.', expires: '2999-01-01', names: ['app'] };
    big.declare({ enabled: ['vulnerability'], exceptions: [exception] });
    await big.apply();
    trivy.takeRuns();
    const command = metadata.annotations['trimtab.dev/truncated'].split('run: trimtab ')[1].split(' ');
    const whole = JSON.parse((await trimtab([...command, '--format', 'json'], { cluster, env: trivy.env })).stdout);
    expect([idsIn(whole).length, whole.report.summary.lowCount, commands()]).toEqual([5999, 5989, []]);
    expect(whole.metadata.annotations).not.toHaveProperty(['trimtab.dev/truncated']);
    const page = new ScanReports(cluster.client, 'big', () => {});
    onTestFinished(() => page.stop());
    page.follow({
      mode: 'SingleNamespace',
      namespace: 'trimtab-system',
      targetNamespaces: ['big'],
      excludeNamespaces: [],
    });
    const [workload = ''] = await page.search('app');
    expect((await page.findingsOf(workload)).length).toBe(5999);
    const missing = await trimtab(['report', 'vuln/other', '-n', 'big'], { cluster });
    expect([missing.exitCode, missing.stderr]).toEqual([1, expect.stringContaining('There is no VulnerabilityReport')]);
  });

  test('an image whose SBOM would lose a finding is pulled again for a new database', async () => {
    const inEdge = { ...madeUpAdvisories[0]!, id: 'CVE-2099-0005', ecosystem: 'alpine edge' };
    const inEsm = { ...inEdge, id: 'CVE-2099-0006', ecosystem: 'ubuntu 16.04-ESM', fixedIn: '2.0' };
    const edge = await install('edge', { enabled: ['vulnerability', 'sbom'] });
    for (const [name, files] of Object.entries({
      edge: { ...vulnerableFiles, 'etc/apk/repositories': 'https://mirror.test/alpine/edge/main\n' },
      esm: {
        'etc/lsb-release': 'DISTRIB_ID=Ubuntu\nDISTRIB_RELEASE=16.04\n',
        'var/lib/dpkg/status': 'Package: libkeel\nStatus: install ok installed\nVersion: 1.0\n',
        'var/lib/ubuntu-advantage/status.json': '{"services": [{"name": "esm-infra", "status": "enabled"}]}',
      },
    })) {
      await runWorkload(cluster.client, 'edge', name, (await registry.push(`${name}:1`, { files })).reference);
    }
    onTestFinished(() => writeAdvisoryDatabase(trivy.database));
    writeAdvisoryDatabase(trivy.database, [inEdge, inEsm]);
    expect(await edge.scan()).toMatchObject({ totals: { CRITICAL: 2 } });
    writeAdvisoryDatabase(trivy.database, [inEdge, inEsm]);
    expect(await edge.scan()).toMatchObject({ totals: { CRITICAL: 2 }, runs: { image: 2 }, written: 0 });
  });

  test('behind a proxy, images come from a mirror with a private CA, and VEX goes by their own names', async () => {
    const network = await behindProxy(registry, 'mirror.test');
    onTestFinished(network.stop);
    const { digest } = await registry.push('hub/team/app:1', { files: vulnerableFiles });
    const mirrors = { 'origin.test': ['gone.test', 'mirror.test/hub'] };
    const statement = {
      vulnerability: { name: 'CVE-2099-0001' },
      products: [{ '@id': 'pkg:oci/app?repository_url=origin.test%2Fteam%2Fapp' }],
      status: 'not_affected',
      justification: 'vulnerable_code_not_in_execute_path',
    };
    const vex = {
      '@context': 'https://openvex.dev/ns/v0.2.0',
      timestamp: '2027-01-01T00:00:00Z',
      statements: [statement],
    };
    const office = await install('office', { enabled: ['vulnerability'], trivy: { mirrors } });
    await runWorkload(cluster.client, 'office', 'app', 'origin.test/team/app:1');
    const run = (...words: string[]) =>
      trimtab([...words, office.path, '--format', 'json'], { cluster, env: { ...trivy.env, ...network.env } });
    expect(JSON.parse((await run('scan')).stdout).gaps[0].message).toMatch(/gone.test.*unknown authority.*origin.test/);

    await cluster.client.apply(inNamespace('trimtab-system', configMap('company', { 'ca.crt': network.ca })));
    const spec = { enabled: ['vulnerability'], trivy: { mirrors, caBundle: { configMapRef: { name: 'company' } } } };
    office.declare(spec);
    trivy.takeRuns();
    expect(JSON.parse((await run('scan')).stdout)).toMatchObject({ gaps: [], totals: { CRITICAL: 1, HIGH: 1 } });
    expect(trivy.takeRuns()).toContainEqual(expect.stringContaining(`mirror.test/hub/team/app:1@${digest}`));
    const { report } = await reportOf(cluster.client, 'Vulnerability', 'office', 'replicaset-app-app');
    expect(report).toMatchObject({ registry: { server: 'origin.test' }, artifact: { repository: 'team/app', digest } });

    office.write({ 'vex/app.json': JSON.stringify(vex, null, '\t') });
    office.declare({ ...spec, vex: ['vex'] });
    const { stdout } = await office.run('plan');
    expect([stdout.includes('vulnerable_code_not_in_execute_path'), stdout.includes('notice')]).toEqual([true, false]);
    await office.apply();
    expect(JSON.parse((await run('scan')).stdout)).toMatchObject({ totals: { CRITICAL: 0, HIGH: 1 }, written: 1 });
    expect(commands()).toEqual([]);

    office.write({ 'web.yaml': deployment('web', { container: { image: 'origin.test/team/app:1' } }) });
    const [{ findings }] = JSON.parse((await run('plan', '--scan')).stdout).steps;
    expect(findings.added.map((its: any) => its.id)).toEqual(['CVE-2099-0002', 'CVE-2099-0003']);
  });
});

describe('audits', () => {
  const teamCheck = `# METADATA
# title: Services name their team
# custom:
#   id: ACME-001
#   severity: CRITICAL
package acme.team

import rego.v1

deny contains "The Service has no team label." if {
  input.kind == "Service"
  not input.metadata.labels.team
}
`;
  const rbac = 'rbac.authorization.k8s.io';

  test('configuration, RBAC and the control plane are audited, and folded into compliance', async () => {
    const spec = {
      enabled: ['configAudit', 'rbacAssessment', 'infraAssessment', 'clusterCompliance'],
      customChecks: ['checks'],
      severities: ['CRITICAL', 'MEDIUM', 'LOW'],
      compliance: { reportType: 'all' },
      exclude: { labels: ['kubernetes.io/bootstrapping'] },
      exceptions: [{ id: 'KSV001', reason: 'Needs sudo.', expires: '2999-01-01', names: ['sudo'] }],
    };
    const scope = { mode: 'AllNamespaces', excludeNamespaces: ['shop', 'big', 'edge', 'office'] };
    const all = await install('all', spec, { 'checks/team.rego': teamCheck }, scope);
    await createNamespace(cluster.client, 'kube-system');
    await Promise.all(['plain', 'sudo'].map((name) => runWorkload(cluster.client, 'all', name, 'app:1')));
    const containers = [{ name: 'api', image: 'api:1', command: ['kube-apiserver', '--anonymous-auth=false'] }];
    const admin = {
      roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'User', name: 'ci' }],
    };
    for (const object of [
      inNamespace('all', service('web')),
      inNamespace('all', manifest('v1', 'LimitRange', 'none', { spec: { limits: [] } })),
      inNamespace('kube-system', manifest('v1', 'Pod', 'api', { spec: { containers } })),
      manifest(`${rbac}/v1`, 'ClusterRoleBinding', 'ci:admin', admin),
    ]) {
      await cluster.client.create(object);
    }

    const { exitCode, gaps, compliance } = await all.scan();
    expect([exitCode, gaps]).toMatchObject([0, [{ stage: 'node', type: 'skipped', about: { name: 'node-1' } }]]);
    expect(commands()).toEqual(Array(5).fill('config'));
    const audit = async (name: string) => checksIn(await reportOf(cluster.client, 'ConfigAudit', 'all', name));
    expect(await audit('replicaset-plain')).toContain('AVD-KSV-0001');
    expect(await audit('replicaset-sudo')).not.toContain('AVD-KSV-0001');
    expect(await audit('service-web')).toEqual(['ACME-001']);
    expect(await reportsOf(cluster.client, 'ConfigAudit', 'shop')).toEqual([]);
    const [binding] = await reportsOf(cluster.client, 'ClusterRbacAssessment');
    expect(binding.metadata.annotations['trivy-operator.resource.name']).toBe('ci:admin');
    expect(checksIn(binding)).toEqual(['AVD-KSV-0111']);
    expect(checksIn(await reportOf(cluster.client, 'InfraAssessment', 'kube-system', 'pod-api')).join()).toMatch(
      /^(AVD-KCV-\d+,?)+$/,
    );

    const cis = await reportOf(cluster.client, 'ClusterCompliance', undefined, 'k8s-cis-1.23');
    const control = (id: string) => cis.status.detailReport.results.find((its: any) => its.id === id);
    expect(control('1.2.1').status).toBe('PASS');
    expect(control('5.1.1')).toMatchObject({ status: 'FAIL', checks: [{ target: 'ClusterRoleBinding ci:admin' }] });
    // The severity filter hides this finding from the workload's report, but not from compliance.
    expect(await audit('replicaset-plain')).not.toContain('AVD-KSV-0014');
    expect(compliance[0].controls.find((its: any) => its.id === '1.1')).toMatchObject({ status: 'FAIL', totalFail: 3 });
    expect(['2.1', '4.2.1', '5.3.2', '3.1.1'].map((id) => control(id).status)).toEqual([
      ...Array(3).fill('NOT_EXAMINED'),
      'MANUAL',
    ]);
    expect(compliance.map((its: any) => its.controls.length)).toEqual([27, 116, 11, 17]);

    expect(await all.scan()).toMatchObject({ written: 0, compliance });
    expect(commands()).toEqual([]);
    await cluster.client.patch(
      { apiVersion: 'v1', kind: 'Service', namespace: 'all', name: 'web' },
      { metadata: { labels: { team: 'a' } } },
    );
    expect(await all.scan()).toMatchObject({ written: 1, runs: { audit: 1 } });
    expect(await audit('service-web')).toEqual([]);
  });

  test('passed checks, a standard of your own and PolicyReports; and what was cut comes whole on demand', async () => {
    const controls = [
      { id: '1', name: 'Teams', severity: 'LOW', checks: ['ACME-001'] },
      { id: '2', name: 'Limits', severity: 'HIGH', checks: ['KSV011', 'KSV-18'] },
      { id: '3', name: 'Roles', severity: 'HIGH', checks: ['KSV-0053'] },
      { id: '4', name: 'Noise', severity: 'LOW', checks: ['ACME-002'] },
    ];
    const noisyCheck = teamCheck
      .replace('ACME-001', 'ACME-002')
      .replace('acme.team', 'acme.noise')
      .replace(
        /deny contains.*/s,
        `deny contains sprintf("%d %01000d", [n, n]) if {
  input.kind == "Service"
  some n in numbers.range(1, 1200)
}
`,
      );
    const spec = {
      enabled: ['configAudit', 'clusterCompliance'],
      customChecks: ['checks'],
      compliance: { standards: ['eks-cis-1.4'], custom: [{ id: 'acme', title: 'Acme', controls }], reportType: 'all' },
    };
    const files = { 'checks/team.rego': teamCheck, 'checks/noise.rego': noisyCheck };
    const own = await install('own', { ...spec, reports: { passedChecks: true, policyReports: true } }, files);
    await runWorkload(cluster.client, 'own', 'plain', 'app:1');
    for (const name of ['web', 'api']) {
      const metadata = { name, namespace: 'own', labels: { team: 'a' } };
      await cluster.client.create({ ...service(name), metadata });
    }

    const { gaps, compliance } = await own.scan();
    expect(gaps).toMatchObject([
      { about: { kind: 'PolicyReport' }, message: expect.stringContaining('Install the CRDs') },
    ]);
    expect(compliance[0].controls).toHaveLength(51);
    expect(compliance[1].controls.map((its: any) => its.status)).toEqual(['PASS', 'FAIL', 'NOT_EXAMINED', 'FAIL']);
    const { report } = await reportOf(cluster.client, 'ConfigAudit', 'own', 'replicaset-plain');
    const [failed, passed] = [false, true].map((success) =>
      report.checks.filter((its: any) => its.success === success).map((its: any) => its.checkID),
    );
    expect(passed).toEqual(expect.arrayContaining(['AVD-KSV-0017', 'ACME-001']));
    expect(passed).not.toContain('AVD-KSV-0038');
    expect(Object.values<number>(report.summary).reduce((sum, count) => sum + count)).toBe(failed.length);

    const whole = async (...words: string[]) =>
      parse((await trimtab(['report', ...words], { cluster, env: trivy.env })).stdout);
    expect(checksIn(await reportOf(cluster.client, 'ConfigAudit', 'own', 'service-web')).length).toBeLessThan(1200);
    const checks = checksIn(await whole('configaudit/service-web', '-n', 'own'));
    expect(checks.filter((id: string) => id === 'ACME-002')).toHaveLength(1200);
    const noise = ({ status }: any) => status.detailReport.results[3].checks.map((its: any) => its.target);
    expect(noise(await reportOf(cluster.client, 'ClusterCompliance', undefined, 'acme'))).toEqual([]);
    expect(noise(await whole('compliance/acme'))).toEqual(['Service own/api', 'Service own/web']);

    await cluster.kubectl('delete', 'services', '--all', '-n', 'own');
    await cluster.client.create(policyReportCrd);
    await cluster.kubectl('wait', '--for=condition=Established', 'crd/policyreports.wgpolicyk8s.io');
    await cluster.client.rediscover();
    const policyReports = () =>
      cluster.client.list<any>({ apiVersion: 'wgpolicyk8s.io/v1alpha2', kind: 'PolicyReport' });
    expect(await own.scan()).toMatchObject({ gaps: [] });
    const [twin] = await policyReports();
    expect(twin).toMatchObject({
      scope: { kind: 'ReplicaSet', name: 'plain' },
      summary: { pass: passed.length, fail: failed.length },
    });
    expect(twin.results).toContainEqual(
      expect.objectContaining({ policy: 'AVD-KSV-0011', result: 'fail', severity: 'low' }),
    );
    expect(await own.scan()).toMatchObject({ written: 0, runs: { audit: 0 } });
    own.declare({ ...spec, reports: { passedChecks: true } });
    await own.scan();
    expect(await policyReports()).toEqual([]);
  });
});

describe('plans', () => {
  const app = (image: string, container = {}) => ({
    'web.yaml': deployment('web', { container: { image, ...container } }),
  });
  let gate: Awaited<ReturnType<typeof install>>;

  test('--scan tells what a change adds and removes, and a policy can deny it', async () => {
    const spec = { enabled: ['vulnerability', 'configAudit'] };
    const when =
      "has(step.findings) && step.findings.added.exists(f, f.scanner == 'vulnerability' && f.severity == 'CRITICAL')";
    gate = await install('gate', spec, {
      ...app(patched.reference),
      'other.yaml': deployment('other', { container: { image: `${registry.host}/never:scanned` } }),
      'policy.yaml': policy('no-critical', 'deny', when),
    });
    gate.write(app(vulnerable.reference, { securityContext: { readOnlyRootFilesystem: true } }));
    // The commit's own exception does not count yet.
    gate.declare({ ...spec, exceptions: [{ id: 'CVE-2099-0001', reason: 'Trust me.', expires: '2999-01-01' }] });

    const { exitCode, stdout } = await gate.run('plan', '--scan', '--format', 'json');
    const { steps, verdicts } = JSON.parse(stdout);
    const { added, removed } = steps.find((step: any) => step.target.name === 'web').findings;
    expect(added.map((its: any) => its.id)).toEqual(['CVE-2099-0001', 'CVE-2099-0002', 'CVE-2099-0003']);
    expect(removed.map((its: any) => its.id)).toContain('AVD-KSV-0014');
    expect([exitCode, verdicts]).toMatchObject([4, [{ policy: 'no-critical' }]]);
    expect(commands().filter((command) => command === 'image')).toHaveLength(2);
    expect((await gate.run('apply', '--yes')).exitCode).toBe(4);
  });

  test('an image that cannot be scanned does not pass', async () => {
    gate.write(app(`${registry.host}/shop/web:typo`));
    const { exitCode, stdout } = await gate.run('plan', '--scan');
    expect([exitCode, stdout]).toEqual([1, expect.stringContaining('Deployment gate/web could not be scanned')]);
  });

  test('CRDs that exist are left alone, and a running trivy-operator is not competed with', async () => {
    const crd = await cluster.client.get({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      name: 'sbomreports.aquasecurity.github.io',
    });
    expect(crd?.metadata.generation).toBe(1);
    expect(crd?.metadata.labels?.['trimtab.dev/installation']).toBeUndefined();

    await createNamespace(cluster.client, 'trivy-system');
    const metadata = {
      name: 'operator',
      namespace: 'trivy-system',
      labels: { 'app.kubernetes.io/name': 'trivy-operator' },
    };
    await cluster.client.create({ ...deployment('operator'), metadata });
    for (const command of ['plan', 'scan']) {
      const { exitCode, stdout, stderr } = await gate.run(command);
      expect([exitCode, stdout + stderr]).toEqual([1, expect.stringContaining('trivy-operator is running')]);
    }
  });
});
