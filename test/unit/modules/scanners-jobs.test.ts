import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { configOf } from '../../../src/modules/scanners/config.ts';
import { registerMetrics } from '../../../src/modules/scanners/metrics.ts';
import { scanJob } from '../../../src/modules/scanners/runners/job-manifest.ts';
import { subjectOf } from '../../../src/modules/scanners/subjects/subject.ts';
import { targetsOf } from '../../../src/modules/scanners/subjects/targets.ts';

const scope = { mode: 'AllNamespaces' as const, namespace: 'own', targetNamespaces: [], excludeNamespaces: [] };
const config = (spec: object = {}) => configOf('prod', scope, { spec, checks: {} });
const templateOf = (spec?: object, agent: object = {}) =>
  (scanJob(config(spec), { agent: { containers: [{ name: 'agent', image: 'trimtab', ...agent }] } }) as any).spec
    .template;

test("a scan Job names nothing that OpenShift's restricted-v2 assigns, and asks for its disk", () => {
  const { spec } = templateOf();
  expect(JSON.stringify(spec)).not.toMatch(/runAsUser|runAsGroup|fsGroup|seLinuxOptions|hostPath/);
  expect(spec.securityContext).toEqual({ runAsNonRoot: true });
  expect(spec.containers[0].resources.requests['ephemeral-storage']).toBe('5Gi');
  const diskFor = (database: object) =>
    templateOf({ trivy: { database } }).spec.containers[0].resources.requests['ephemeral-storage'];
  expect([diskFor({ claim: 'db' }), diskFor({ claim: 'db', javaRepository: 'a.test/java' })]).toEqual(['1Gi', '5Gi']);
});

test("it gets the agent's proxy however the agent got it, and no other variable", () => {
  const env = [
    { name: 'no_proxy', value: '10.0.0.0/8' },
    { name: 'VAULT_TOKEN', value: 'x' },
  ];
  const [worker] = templateOf({}, { env, envFrom: [{ secretRef: { name: 'office' } }] }).spec.containers;
  const secretKeyRef = { name: 'office', key: 'HTTPS_PROXY', optional: true };
  expect(worker.env).toContainEqual({ name: 'HTTPS_PROXY', valueFrom: { secretKeyRef } });
  expect(worker.env.at(-1)).toEqual(env[0]);
  expect(JSON.stringify(worker)).not.toMatch(/VAULT|envFrom/);
});

test("its settings add to the safe ones, and a volume at /tmp replaces the Job's own", () => {
  const jobs = {
    annotations: { 'sidecar.istio.io/inject': 'false' },
    affinity: { podAntiAffinity: {} },
    priorityClassName: 'low',
    securityContext: { runAsUser: 1000 },
    volumes: [{ name: 'scratch', ephemeral: {} }],
    volumeMounts: [{ name: 'scratch', mountPath: '/tmp' }],
  };
  const { annotations, affinity, priorityClassName, volumes, volumeMounts } = jobs;
  expect(templateOf({ jobs })).toMatchObject({
    metadata: { annotations },
    spec: {
      ...{ affinity, priorityClassName, volumes },
      containers: [{ volumeMounts, securityContext: { runAsUser: 1000, readOnlyRootFilesystem: true } }],
    },
  });
});

test('init containers and nodes can be left out, and sidecars stay', () => {
  const chosen = config({ exclude: { initContainers: true, nodeLabels: { pool: 'spot' } } });
  const initContainers = [{ name: 'init' }, { name: 'sidecar', restartPolicy: 'Always' }];
  const objects: any[] = [
    { kind: 'Pod', metadata: { name: 'web', uid: '1' }, spec: { initContainers, containers: [{ name: 'app' }] } },
    ...['spot', 'main'].map((pool) => ({ kind: 'Node', metadata: { name: pool, uid: pool, labels: { pool } } })),
  ];
  const subjects = objects.map((object) => subjectOf({ apiVersion: 'v1', ...object }, chosen)!);
  expect(targetsOf(subjects, chosen)).toMatchObject([
    { name: 'main' },
    { name: 'web', pod: { containers: [{ name: 'sidecar' }, { name: 'app' }] } },
  ]);
});

test("as in trivy-operator, the audits' gauges count no cluster-scoped report", async () => {
  const entries = ['ConfigAudit', 'ClusterConfigAudit', 'InfraAssessment', 'ClusterInfraAssessment'].map((kind) => ({
    report: { kind: `${kind}Report`, name: kind },
    subject: {},
    note: {},
  }));
  const registry = new Registry();
  registerMetrics(registry, config(), () => ({ entries, gaps: [], compliance: [] }) as any);
  const counted = (await registry.metrics()).match(/(?<=[{,]name=")\w+/g);
  expect([...new Set(counted)]).toEqual(['ConfigAudit', 'InfraAssessment']);
});
