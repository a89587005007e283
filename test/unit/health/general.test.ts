import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { HealthChecker } from '../../../src/health/checker.ts';
import { withoutQuotes } from '../../../src/health/states.ts';
import { definition } from '../../support/manifests.ts';
import { conditions, thing } from './objects.ts';

const stateOf = async (object: any, definitions: any[] = []) =>
  (await new HealthChecker({ definitions }).healthOf(object)).state;

describe('a kind that has no rule', () => {
  test.each([
    ['Ready=True', 'healthy'],
    ['Ready=False/Creating', 'progressing'],
    ['Ready=False/ReconcileError', 'failed'],
    ['Ready=Unknown/RevisionMissing', 'progressing'],
    ['Ready=True Synced=False/ReconcileError', 'failed'],
    ['Ready=True Synced=False/ReconcilePaused', 'suspended'],
    ['Ready=True Degraded=True', 'failed'],
    ['Ready=True HasErrors=False NoWarnings=False', 'healthy'],
    ['Ready=True Reconciling=True', 'progressing'],
    ['Ready=True BackupReady=False/Waiting', 'healthy'],
    ['Ready=True BackupsSuspended=True', 'healthy'],
    ['Configured=True Deployed=False/Waiting', 'progressing'],
    ['Deployed=True MetricsReady=False/Disabled UpdateAvailable=False', 'healthy'],
    ['NotReady=True/TimeoutException', 'failed'],
    ['Failed=True Failed=False Ready=True', 'healthy'],
    ['Created=True Running=False Succeeded=True', 'healthy'],
    ['ErrorPagesReady=True', 'healthy'],
    ['RepositoryFound=True BackendSecretFound=False', 'progressing'],
    ['Scanned=True VulnerabilitiesFound=False', 'healthy'],
    ['Available=True Progressing=True/NewReplicaSetAvailable', 'healthy'],
    ['Available=True Progressing=True/ReplicaSetUpdated', 'progressing'],
    ['Available=True Progressing=False/ProgressDeadlineExceeded', 'failed'],
    ['Ready=False Paused=True', 'suspended'],
  ])('with the conditions %s is %s', async (text, state) => {
    expect(await stateOf(thing(conditions(text)))).toBe(state);
  });

  test.each([
    [{ phase: 'Running' }, 'healthy'],
    [{ phase: 'Bootstrapping' }, 'progressing'],
    [{ phase: 'ScalingDown' }, 'progressing'],
    [{ phase: 'Down' }, 'failed'],
    [
      {
        observedGeneration: -1,
        conditions: [{ type: 'Ready', status: 'False', reason: 'BuildFailed', observedGeneration: 2 }],
      },
      'failed',
    ],
    [{ phase: 'Successful', ...conditions('Scaling=True') }, 'healthy'],
    [{ phase: 'Running', ...conditions('Scaling=True') }, 'progressing'],
    [{ phase: 'NotReady' }, 'progressing'],
    [{ phase: 'Mauve' }, 'progressing'],
    [{ state: 'UPDATE_FAILED' }, 'failed'],
    [{ phase: 'Ready', storage: { health: 'HEALTH_ERR' } }, 'failed'],
    [{ phase: 'Ready', lastRun: { state: 'Failed' }, history: [{ phase: 'Failed' }] }, 'healthy'],
    [{ job: { state: 'FAILED' } }, 'failed'],
    [{ ready: false }, 'progressing'],
    [{ error: { message: 'no disk' } }, 'failed'],
    [{ parents: [conditions('Accepted=True'), conditions('Accepted=False/BackendNotFound')] }, 'failed'],
    [{ conditions: { ready: { status: false } } }, 'progressing'],
    [{ replicas: 3, readyReplicas: 2 }, 'progressing'],
    [{ racks: { a: { members: 3, readyMembers: 3 } } }, 'healthy'],
    [{ scale: { readyPods: '1/3' } }, 'progressing'],
    [{ phase: 'Failed', observedGeneration: '1' }, 'progressing'],
    [{ phase: 'Running', observedGeneration: '1abc' }, 'healthy'],
    [{ conditions: [{ type: 'Ready', status: 'True', observedGeneration: 1 }] }, 'progressing'],
  ])('with the status %j is %s', async (status, state) => {
    expect(await stateOf(thing(status))).toBe(state);
  });

  test('is healthy when it is scaled to zero, though it is not available', async () => {
    const status = { replicas: 0, ...conditions('Available=False') };
    const states = [0, 1].map((replicas) => stateOf(thing(status, { spec: { replicas } })));
    expect(await Promise.all(states)).toEqual(['healthy', 'progressing']);
  });

  test('is suspended by its spec at once, and by its status only if that is current', async () => {
    expect(await stateOf(thing({ observedGeneration: 1 }, { spec: { suspend: true } }))).toBe('suspended');
    expect(await stateOf(thing({ observedGeneration: 1, phase: 'Paused' }))).toBe('progressing');
    expect(await stateOf(thing({ podStatus: 'Missing' }, { spec: { job: { state: 'suspended' } } }))).toBe('suspended');
  });

  test("overlooks the entry that a controller has left behind, and waits for another controller's", async () => {
    const entry = (controllerName: string, status: string, observedGeneration: number) => ({
      controllerName,
      conditions: [{ type: 'Accepted', status, observedGeneration }],
    });
    const states = ['a', 'b'].map((by) => stateOf(thing({ parents: [entry(by, 'False', 1), entry('a', 'True', 2)] })));
    expect(await Promise.all(states)).toEqual(['healthy', 'progressing']);
  });

  test('has some state whatever its status holds', async () => {
    const key = fc.constantFrom(
      'conditions',
      'type',
      'status',
      'reason',
      'message',
      'phase',
      'ready',
      'errors',
      'parts',
    );
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom('Ready', 'True', 'False', 'Failed', null, 0, true),
        fc.array(tie('value'), { maxLength: 3 }),
        fc.dictionary(key, tie('value')),
      ),
    }));
    const checker = new HealthChecker();
    const property = fc.asyncProperty(value, async (status) => {
      const { state, reason = '' } = await checker.healthOf(thing(status));
      expect(['healthy', 'progressing', 'failed', 'suspended']).toContain(state);
      expect(reason).toBeTypeOf('string');
    });
    await fc.assert(property, { numRuns: 3000, seed: 1 });
  });

  test('does not quote its status if it was made from secret values', async () => {
    const health = await new HealthChecker().healthOf(thing({ phase: 'swordfish' }));
    expect(health.reason).toContain('swordfish');
    expect(withoutQuotes(health).reason).not.toContain('swordfish');
  });
});

describe("a kind's CRD", () => {
  const crd = (status: object | undefined, ...columns: [name: string, jsonPath: string][]) => [
    definition('example.test', [
      {
        name: 'v1',
        served: true,
        schema: { openAPIV3Schema: { properties: { status: status && { properties: status } } } },
        additionalPrinterColumns: columns.map(([name, jsonPath]) => ({ name, jsonPath })),
      } as any,
    ]),
  ];

  test('says whether a status is to be expected', async () => {
    expect(await stateOf(thing(undefined), crd(undefined))).toBe('healthy');
    expect(await stateOf(thing(undefined), crd({ lastRun: {} }))).toBe('healthy');
    expect(await stateOf(thing(undefined), crd({ conditions: {} }))).toBe('progressing');
    expect(await stateOf(thing({ id: 'a' }), crd({ phase: {} }))).toBe('progressing');
  });

  test('names the condition and the field that stand for readiness', async () => {
    const byCondition = crd({}, ['Ready', '.status.conditions[?(@.type=="Brewed")].status']);
    expect(await stateOf(thing(conditions('Brewed=False')))).toBe('healthy');
    expect(await stateOf(thing(conditions('Brewed=False')), byCondition)).toBe('progressing');
    expect(await stateOf(thing(conditions('Synced=True')), byCondition)).toBe('progressing');
    expect(await stateOf(thing(conditions('Brewed=True')), byCondition)).toBe('healthy');
    expect(await stateOf(thing({ verdict: 'Broken' }), crd({}, ['Status', '.status.verdict']))).toBe('failed');
  });

  test('tells a count of zero from no count', async () => {
    const scaling = thing({ replicas: 2 }, { spec: { replicas: 2 } });
    expect(await stateOf(scaling)).toBe('healthy');
    expect(await stateOf(scaling, crd({ replicas: {}, readyReplicas: {} }))).toBe('progressing');
  });
});
