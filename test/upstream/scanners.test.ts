import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { reportKinds } from '../../src/modules/scanners/reports/kinds.ts';
import { useCluster } from '../support/cluster.ts';
import { inNamespace, installation, manifest, service } from '../support/manifests.ts';
import { startRegistry } from '../support/registry.ts';
import { createFolder } from '../support/repository.ts';
import { createNamespace, leakyFiles, reportOf, runWorkload, scanners } from '../support/scanning.ts';
import { trimtab } from '../support/trimtab.ts';

const data = process.env.TRIMTAB_UPSTREAM_DATA;
if (!data) throw new Error('Set TRIMTAB_UPSTREAM_DATA to the folder with the upstream data.');

const cluster = useCluster({ controllers: false });

test("real advisories make reports that pass strict validation under trivy-operator's own CRDs", async () => {
  await cluster.kubectl('create', '-f', join(data, 'trivy-operator-crds'));
  await cluster.kubectl('wait', '--for=condition=Established', 'crds', '--all');
  // Most of them keep unknown fields, which would let any report pass.
  const lenient = await cluster.client.list<any>({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
  });
  for (const crd of lenient) {
    delete crd.spec.versions[0].schema.openAPIV3Schema['x-kubernetes-preserve-unknown-fields'];
    await cluster.client.update(crd);
  }
  await cluster.client.rediscover();

  const registry = await startRegistry();
  onTestFinished(registry.stop);
  const files = {
    ...leakyFiles,
    'etc/alpine-release': '3.10.2\n',
    'lib/apk/db/installed':
      'C:Q1nd7bDwKTMQmHjbJbOxtnl4HfJ9s=\nP:libssl1.1\nV:1.1.1c-r0\nA:x86_64\no:openssl\nL:OpenSSL\nm:Packagers\n\n',
    'app/node_modules/lodash/package.json': '{"name":"lodash","version":"4.17.4","license":"MIT OR Apache-2.0"}',
  };
  const { reference } = await registry.push('shop/web:1', { files });
  await Promise.all(['shop', 'kube-system'].map((name) => createNamespace(cluster.client, name)));
  await runWorkload(cluster.client, 'shop', 'web', reference);
  const rules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }];
  const volume = { capacity: { storage: '1Gi' }, accessModes: ['ReadWriteOnce'], hostPath: { path: '/data' } };
  for (const object of [
    inNamespace('shop', service('web')),
    inNamespace('shop', manifest('rbac.authorization.k8s.io/v1', 'Role', 'all', { rules })),
    inNamespace(
      'kube-system',
      manifest('v1', 'Pod', 'etcd', { spec: { containers: [{ name: 'etcd', image: reference, command: ['etcd'] }] } }),
    ),
    manifest('v1', 'PersistentVolume', 'data', { spec: volume }),
  ]) {
    await cluster.client.create(object);
  }

  const repository = createFolder({ 'installation.yaml': installation('prod') });
  for (const reportType of ['summary', 'all']) {
    const vulnerabilityFields = ['Description', 'Links', 'CVSS', 'Target', 'Class', 'PackagePath', 'PackageType'];
    const trivy = { database: { path: join(data, 'trivy-db') } };
    repository.write({
      'scanners.yaml': scanners({ trivy, reports: { vulnerabilityFields }, compliance: { reportType } }),
    });
    const options = { cluster, env: { TRIMTAB_TRIVY_DATABASE: undefined } };
    const applied = await trimtab(['apply', repository.path, '--yes'], options);
    expect([applied.exitCode, applied.stdout.includes('CustomResourceDefinition')]).toEqual([0, false]);
    // trimtab writes with strict field validation, so a report that does not fit is an error.
    const { exitCode, stdout } = await trimtab(['scan', repository.path], options);
    expect(exitCode, stdout).toBe(0);
  }

  // Only nodes, which need a real kubelet, have no report here. Theirs is the same shape as a pod's.
  for (const kind of reportKinds.filter(({ kind }) => kind !== 'ClusterInfraAssessmentReport')) {
    expect(await cluster.client.list(kind), kind.kind).not.toEqual([]);
  }
  const { report } = await reportOf(cluster.client, 'Vulnerability', 'shop', 'replicaset-web-app');
  expect(report.vulnerabilities.map((its: any) => its.vulnerabilityID)).toEqual([
    'CVE-2019-10744',
    'CVE-2019-1549',
    'CVE-2019-1551',
  ]);
  expect(report.vulnerabilities[0]).toMatchObject({ severity: 'CRITICAL', fixedVersion: '4.17.12', score: 9.1 });
});
