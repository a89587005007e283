import { describe, expect, test } from 'vitest';
import { builtInHealth } from '../../../src/generated/built-in-health.ts';
import fitsSchema from '../../../src/generated/health-validator.cjs';
import { HealthChecker } from '../../../src/health/checker.ts';
import { validate } from '../../../src/health/validate.ts';
import { storedDeclaration } from '../../../src/planner/units/declarations.ts';
import { conditions, thing } from './objects.ts';

const rule = (spec: object, apiVersion = 'example.test/v1', kind = 'Widget'): any => ({
  kind: 'Health',
  value: { metadata: { name: 'mine' }, spec: { kinds: [{ apiVersion, kind }], ...spec } },
});
const read = (object: any, ...declarations: any[]) => new HealthChecker({ declarations }).read(object);
const of = (apiVersion: string, kind: string, status: unknown, more = {}) =>
  thing(status, { apiVersion, kind, ...more });

describe('a declared rule', () => {
  const phases = rule({
    healthy: "object.status.phase == 'Up'",
    failed: "object.status.phase == 'Running'",
    suspended: 'object.spec.asleep',
    message: 'object.status.why',
  });

  test('decides in place of the general ones, and an absent field is false', async () => {
    expect(await read(thing({ phase: 'Up' }), phases)).toEqual({ state: 'healthy' });
    expect(await read(thing({ phase: 'Running', why: 'away' }), phases)).toMatchObject({
      state: 'failed',
      reason: 'away',
    });
    expect((await read(thing({ phase: 'Ready' }), phases)).state).toBe('progressing');
    expect((await read(thing(null, { spec: { asleep: true } }), phases)).state).toBe('suspended');
    expect(await read(thing(undefined), phases)).toEqual({ state: 'progressing', reason: 'it has no status yet' });
  });

  test('waits for the generation, unless it says not to', async () => {
    const behind = thing({ phase: 'Up', observedGeneration: 1 });
    expect((await read(behind, phases)).state).toBe('progressing');
    expect((await read(behind, rule({ healthy: true, awaitObservedGeneration: false }))).state).toBe('healthy');
  });

  test('without healthy leaves the rest to the general ones', async () => {
    const lenient = rule({ retrying: "conditions.Wobbly.status == 'True'" });
    expect(await read(thing(conditions('Wobbly=True')), lenient)).toMatchObject({
      state: 'failed',
      patience: Infinity,
    });
    expect((await read(thing(conditions('Ready=True')), lenient)).state).toBe('healthy');
  });

  test('that cannot be evaluated fails its object', async () => {
    for (const healthy of ['object.status.phase > 1', 'object.status.phase']) {
      expect(await read(thing({ phase: 'Up' }), rule({ healthy }))).toMatchObject({
        state: 'failed',
        reason: expect.stringContaining('"healthy" of the Health rule mine cannot be evaluated'),
      });
    }
  });

  test('replaces a built-in one, and the most exact wins', async () => {
    const degraded = of('argoproj.io/v1alpha1', 'Rollout', { phase: 'Degraded' });
    expect((await read(degraded)).state).toBe('failed');
    const [broad, exact] = [
      rule({ suspended: true }, '*.io/*', '*'),
      rule({ healthy: true }, 'argoproj.io/*', 'Rollout'),
    ];
    expect((await read(degraded, broad)).state).toBe('suspended');
    expect((await read(degraded, broad, exact)).state).toBe('healthy');
    expect((await read(degraded, rule({ healthy: true }, 'argoproj.io/v2', 'Rollout'))).state).toBe('failed');
    expect((await read(of('batch/v1', 'Job', {}), rule({ healthy: true }, 'batch/v1', 'Job'))).state).toBe('healthy');
  });

  test("sees a Secret's keys and not its values", async () => {
    const prying = rule({ failed: "'key' in object.data", message: "'is ' + object.data.key" }, 'v1', 'Secret');
    expect(await read(of('v1', 'Secret', undefined, { data: { key: 'c2VjcmV0' } }), prying)).toEqual({
      state: 'failed',
      reason: 'is ',
    });
  });
});

describe('the built-in rules', () => {
  test('are valid declarations', () => {
    expect(builtInHealth.filter((one) => !fitsSchema(one))).toEqual([]);
    const declarations = builtInHealth.map((one) => storedDeclaration('Health', one.metadata.name, one as any));
    expect(validate({ declarations })).toEqual([]);
  });

  test('can be evaluated on an object that says nothing', async () => {
    for (const { apiVersion, kind } of builtInHealth.flatMap(({ spec }) => spec.kinds)) {
      const concrete = apiVersion.replace('*.', 'a.').replace('/*', '/v1');
      for (const status of [undefined, {}, { conditions: null }])
        expect((await read(of(concrete, kind, status, { spec: {} }))).state, kind).not.toBe('failed');
    }
  });

  const failedIssuance = {
    conditions: [
      ...conditions('Ready=False').conditions,
      { type: 'Issuing', status: 'False', reason: 'Failed', observedGeneration: 2 },
    ],
  };
  test.each([
    ['cert-manager.io/v1', 'Certificate', conditions('Ready=True Issuing=True/Renewing'), 'healthy'],
    ['cert-manager.io/v1', 'Certificate', failedIssuance, 'failed'],
    ['postgresql.cnpg.io/v1', 'Cluster', { phase: 'Failing over' }, 'progressing'],
    [
      'external-secrets.io/v1',
      'ExternalSecret',
      { ...conditions('Ready=True'), syncedResourceVersion: '1-a' },
      'progressing',
    ],
    [
      'external-secrets.io/v1',
      'ExternalSecret',
      { ...conditions('Ready=True'), syncedResourceVersion: '2-a' },
      'healthy',
    ],
    ['monitoring.coreos.com/v1', 'ServiceMonitor', undefined, 'healthy'],
    ['networking.istio.io/v1', 'VirtualService', undefined, 'healthy'],
    ['argoproj.io/v1alpha1', 'Workflow', { phase: 'Running' }, 'progressing'],
  ])('%s %s with %j is %s', async (apiVersion, kind, status, state) => {
    expect((await read(of(apiVersion, kind, status))).state).toBe(state);
  });
});

describe('the built-in rules, by what each controller writes', () => {
  const synced = { ...conditions('Ready=True'), syncedResourceVersion: '1-a' };
  const paused = { phase: 'Paused', controllerPause: true };
  const running = (state: string) => ({ jobStatus: { state: 'RUNNING' }, reconciliationStatus: { state } });
  const three = (updateStrategy: object) => ({ replicas: 3, updateStrategy });
  const old = { readyReplicas: 3, updatedReadyReplicas: 0 };
  const ready = { readyReplicas: 3, updatedReplicas: 3 };
  const everywhere = { phase: 'running', succeeded: 2, desired: 2 };
  const dropped = { parents: [conditions('Accepted=True PartiallyInvalid=True')] };
  test.each([
    ['s3.aws.upbound.io', 'Bucket', { forProvider: {} }, conditions('Synced=True'), 'progressing'],
    ['ops.crossplane.io', 'Operation', {}, conditions('Synced=True Succeeded=True'), 'healthy'],
    ['external-secrets.io', 'ExternalSecret', { refreshPolicy: 'CreatedOnce' }, synced, 'healthy'],
    ['external-secrets.io', 'ExternalSecret', { refreshInterval: '0s' }, synced, 'healthy'],
    ['external-secrets.io', 'ExternalSecret', { refreshInterval: '10m' }, synced, 'progressing'],
    ['cert-manager.io', 'Certificate', {}, conditions('Ready=False Issuing=False/policy.cert-manager.io'), 'failed'],
    ['argoproj.io', 'Rollout', { paused: true }, { phase: 'Degraded' }, 'failed'],
    ['argoproj.io', 'Rollout', { paused: true }, undefined, 'suspended'],
    ['argoproj.io', 'Rollout', {}, { ...paused, pauseConditions: [{}] }, 'suspended'],
    ['argoproj.io', 'Rollout', {}, paused, 'progressing'],
    ['argoproj.io', 'Workflow', { suspend: true }, { phase: 'Running' }, 'suspended'],
    ['postgresql.cnpg.io', 'Backup', {}, { phase: 'invalid backup definition' }, 'failed'],
    ['postgresql.cnpg.io', 'Cluster', {}, { phase: 'Waiting for user action' }, 'suspended'],
    ['kafka.strimzi.io', 'KafkaTopic', {}, conditions('Unmanaged=True'), 'healthy'],
    ['minio.min.io', 'Tenant', {}, { currentState: 'Pool Decommissioning Not Allowed' }, 'failed'],
    ['flink.apache.org', 'FlinkDeployment', { job: {} }, running('DEPLOYED'), 'healthy'],
    ['flink.apache.org', 'FlinkDeployment', { job: {} }, running('UPGRADING'), 'progressing'],
    ['flink.apache.org', 'FlinkDeployment', { job: {} }, running('ROLLED_BACK'), 'failed'],
    ['apps.kruise.io', 'CloneSet', three({ partition: 0 }), old, 'progressing'],
    ['apps.kruise.io', 'CloneSet', three({ rollingUpdate: { partition: '100%' } }), old, 'healthy'],
    ['apps.kruise.io', 'StatefulSet', three({ type: 'OnDelete' }), old, 'healthy'],
    ['apps.kruise.io', 'StatefulSet', three({}), ready, 'healthy'],
    ['apps.kruise.io', 'BroadcastJob', { completionPolicy: { type: 'Never' } }, everywhere, 'healthy'],
    ['cluster.x-k8s.io', 'MachineHealthCheck', {}, {}, 'progressing'],
    ['gateway.networking.k8s.io', 'HTTPRoute', {}, dropped, 'failed'],
  ])('%s %s with %j and %j is %s', async (group, kind, spec, status, state) => {
    const metadata = { name: 'one', generation: kind === 'Certificate' ? 1 : 2 };
    const health = await read(of(`${group}/v1`, kind, status, { spec, metadata }));
    expect([health.state, health.reason ?? '']).toEqual([state, expect.not.stringContaining('cannot be evaluated')]);
  });
});

describe("Kubernetes' own kinds", () => {
  const seen = { observedGeneration: 2 };
  const onDelete = { replicas: 2, updateStrategy: { type: 'OnDelete' } };
  test.each([
    ['apps/v1', 'Deployment', { paused: true }, {}, 'suspended'],
    ['apps/v1', 'StatefulSet', onDelete, { ...seen, replicas: 2, readyReplicas: 1 }, 'progressing'],
    ['apps/v1', 'StatefulSet', onDelete, { ...seen, replicas: 2, readyReplicas: 2, updatedReplicas: 0 }, 'healthy'],
    ['apps/v1', 'DaemonSet', onDelete, { ...seen, desiredNumberScheduled: 2, numberReady: 0 }, 'progressing'],
    ['batch/v1', 'Job', { suspend: true }, {}, 'suspended'],
    ['batch/v1', 'Job', {}, conditions('FailureTarget=True'), 'failed'],
    ['batch/v1', 'CronJob', { suspend: true }, {}, 'suspended'],
    ['v1', 'Service', { type: 'LoadBalancer' }, { loadBalancer: {} }, 'progressing'],
    ['v1', 'Service', { type: 'LoadBalancer' }, { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } }, 'healthy'],
    ['v1', 'PersistentVolume', {}, { phase: 'Failed' }, 'failed'],
    ['policy/v1', 'PodDisruptionBudget', {}, conditions('DisruptionAllowed=False/InsufficientPods'), 'healthy'],
    [
      'autoscaling/v2',
      'HorizontalPodAutoscaler',
      {},
      conditions('ScalingActive=False/FailedGetResourceMetric'),
      'healthy',
    ],
  ])('%s %s with %j and %j is %s', async (apiVersion, kind, spec, status, state) => {
    expect((await read(of(apiVersion, kind, status, { spec }))).state).toBe(state);
  });

  test.each([
    ['CrashLoopBackOff', '', 2, 'Always', 'certain'],
    ['CrashLoopBackOff', '', 1, 'Always', 'likely'],
    ['CrashLoopBackOff', '', 5, 'OnFailure', 'progressing'],
    ['ErrImagePull', 'registry.test/app:2: not found', 0, 'Never', 'certain'],
    ['ImagePullBackOff', 'i/o timeout', 0, 'Always', 'likely'],
    ['InvalidImageName', '', 0, 'Always', 'certain'],
    ['CreateContainerConfigError', 'secret "db" not found', 0, 'Always', 'progressing'],
  ])(
    'a container in %s (%s) after %i restarts, restarted %s: %s',
    async (reason, message, restartCount, restartPolicy, expected) => {
      const containerStatuses = [{ name: 'app', restartCount, state: { waiting: { reason, message } } }];
      const { state, patience } = await read(of('v1', 'Pod', { containerStatuses }, { spec: { restartPolicy } }));
      expect(state === 'failed' ? (patience ? 'likely' : 'certain') : state).toBe(expected);
    },
  );
});
