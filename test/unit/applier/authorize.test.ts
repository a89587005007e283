import { describe, expect, test } from 'vitest';
import { nextAccepted } from '../../../src/applier/acceptance.ts';
import { authorize } from '../../../src/applier/authorize.ts';
import { planDigest } from '../../../src/model/plan-digest.ts';

const noon = Date.parse('2027-01-04T12:00:00Z');
const closed = [{ kind: 'deny', schedule: '0 11 * * *', duration: '2h' }];
const command = { by: 'someone', at: '2027-01-04T11:00:00Z' };

const step = (id: string, more: object = {}): any => ({
  id,
  digest: `digest of ${id}`,
  action: 'update',
  target: { apiVersion: 'v1', kind: 'ConfigMap', name: id },
  cause: 'repository',
  needs: [],
  heldBy: [],
  operation: { type: 'apply', entry: {} },
  ...more,
});
const needs = (...ids: string[]) => ({ needs: ids.map((id) => ({ step: id, gate: 'applied' })) });
const declaration = (kind: string, name: string, more: object = {}) =>
  step(`${kind}/${name}`, {
    target: { apiVersion: 'trimtab.dev/v1', kind, name },
    operation: { type: 'accept' },
    ...more,
  });
const task = (id: string, more: object = {}) => step(id, { module: 'nodes', operation: { type: 'task' }, ...more });
const independent = { operation: { type: 'task', independent: true } };
const verdict = (effect: string, id: string, policy = 'careful') => ({ effect, step: id, policy, message: '' });
const acceptedWith = (sync: object = {}, more: object = {}): any => ({
  revision: 'old',
  settings: { sync: { approval: 'auto', drift: 'correct', windows: [], ...sync } },
  policies: {},
  declarations: [],
  ...more,
});

function planOf(steps: any[], more: any = {}): any {
  const held = steps.map((one) => ({
    ...one,
    heldBy: (more.verdicts ?? [])
      .filter((its: any) => its.step === one.id && its.effect === 'hold')
      .map((its: any) => its.policy),
  }));
  const candidate = acceptedWith({}, { revision: 'new' });
  const digest = planDigest('test', held);
  return { installation: 'test', revision: 'new', digest, steps: held, verdicts: [], problems: [], candidate, ...more };
}

/** `run`, or the reason for waiting, for each step in turn. */
function decide(plan: any, { accepted = acceptedWith(), control = {}, inFlight = [] }: any = {}) {
  const { waits } = authorize(
    plan,
    accepted ?? undefined,
    { actor: 'agent', isHead: true, ...control },
    noon,
    inFlight,
  );
  return plan.steps.map(({ id }: any) => waits.get(id)?.reason ?? 'run').join(' ');
}

const causes = [step('commit'), step('repair', { cause: 'drift' }), step('renewal', { cause: 'upkeep' })];
const approvalOf = (plan: any, more: object = {}) => ({
  ...command,
  digest: plan.digest,
  revision: plan.revision,
  allow: [],
  ...more,
});

describe('the agent, for a commit, a repair and upkeep', () => {
  const plan = planOf(causes);
  const approval = approvalOf(plan);
  const pinned = { ...command, revision: 'new' };
  test.each<[string, object, object, string]>([
    ['by default', {}, {}, 'run run run'],
    ['under manual approval', { approval: 'manual' }, {}, 'approval run run'],
    ['once approved', { approval: 'manual' }, { approval }, 'run run run'],
    [
      'with the approval of another plan',
      { approval: 'manual' },
      { approval: { ...approval, digest: 'x' } },
      'approval run run',
    ],
    ['unreviewed', { approval: 'reviewed' }, { unreviewed: 'Not shown.' }, 'review run run'],
    ['reviewed', { approval: 'reviewed' }, {}, 'run run run'],
    ['unreviewed but approved', { approval: 'reviewed' }, { unreviewed: 'Not shown.', approval }, 'run run run'],
    ['unreviewed where no review is asked for', {}, { unreviewed: 'Not shown.' }, 'run run run'],
    ['where drift is only reported', { drift: 'report' }, {}, 'run drift-reported run'],
    ['outside the windows', { windows: closed }, {}, 'window window run'],
    ['approved, outside the windows', { windows: closed }, { approval }, 'window window run'],
    ['rolled back, outside the windows', { windows: closed }, { pinned }, 'run run run'],
    ['suspended', {}, { suspended: command }, 'suspended suspended run'],
    [
      'suspended, though approved and rolled back',
      {},
      { suspended: command, approval, pinned },
      'suspended suspended run',
    ],
    ['for a plan that is not of the head', {}, { isHead: false }, 'not-head run run'],
    ['approved, but not of the head', {}, { isHead: false, approval }, 'not-head run run'],
    ['unsigned, though approved', {}, { isUnsigned: true, approval }, 'unsigned run run'],
    ['in a fight', {}, { backingOff: new Set(['repair']) }, 'run backing-off run'],
  ])('%s', (_, sync, control, expected) => {
    expect(decide(plan, { accepted: acceptedWith(sync), control })).toBe(expected);
  });

  test.each<[string, object, string]>([
    ['an invalid repository', { problems: [{ type: 'invalid' }] }, 'invalid run run'],
    ['something unknown', { problems: [{ type: 'unknown' }] }, 'run run run'],
    ['missing rights', { unverified: true }, 'rights run run'],
    ['a denied commit', { verdicts: [verdict('deny', 'commit')] }, 'denied run run'],
    ['a denied repair', { verdicts: [verdict('deny', 'repair')] }, 'run denied run'],
    ['held upkeep', { verdicts: [verdict('hold', 'renewal')] }, 'run run held'],
    ['a warning', { verdicts: [verdict('warn', 'commit')] }, 'run run run'],
  ])('with %s', (_, more, expected) => {
    expect(decide(planOf(causes, more))).toBe(expected);
  });

  test('a commit does not choose its own gate, unless it is the first', () => {
    const loosening = planOf(causes, { candidate: acceptedWith({ approval: 'auto' }) });
    expect(decide(loosening, { accepted: acceptedWith({ approval: 'manual' }) })).toBe('approval run run');
    const first = planOf([step('commit')], { candidate: acceptedWith({ approval: 'manual' }) });
    expect(decide(first, { accepted: null })).toBe('approval');
  });

  test('a commit without steps is accepted with no approval and no window, but not while suspended', () => {
    const accepted = acceptedWith({ approval: 'manual', windows: closed });
    const accepts = (control: object) =>
      authorize(planOf([]), accepted, { actor: 'agent', isHead: true, ...control }, noon, []).acceptsRevision;
    expect([accepts({}), accepts({ suspended: command }), accepts({ isHead: false })]).toEqual([true, false, false]);
  });

  test('a deletion is not repeated while its object terminates, and what needs it waits', () => {
    const stuck = step('stuck', { cause: 'upkeep', operation: { type: 'remove', terminating: true } });
    expect(decide(planOf([stuck, step('after', needs('stuck')), step('other')]))).toBe('terminating terminating run');
  });
});

describe('consent', () => {
  const steps = [step('a'), step('b'), step('c', needs('b'))];
  const held = planOf(steps, { verdicts: [verdict('hold', 'a', 'first'), verdict('hold', 'b', 'second')] });
  const denied = planOf(steps, { verdicts: [verdict('deny', 'b')] });
  test.each<[string, any, object | undefined, string]>([
    ['none', held, undefined, 'held held held'],
    ['by policy', held, { allow: ['second'] }, 'held run run'],
    ['by step', held, { allow: ['a'] }, 'run held held'],
    ['by digest', held, { allow: ['digest of b'] }, 'held run run'],
    ['to a denial, without a reason', denied, { allow: ['careful'] }, 'denied denied denied'],
    ['to a denial, with one', denied, { allow: ['careful'], reason: 'checked' }, 'run run run'],
  ])('%s', (_, plan, consent, expected) => {
    expect(decide(plan, { control: { approval: consent && approvalOf(plan, consent) } })).toBe(expected);
    expect(decide(plan, { control: { actor: 'person', consent } })).toBe(expected);
  });

  test('covers what remains of its plan, and no step or commit beyond that', () => {
    const accepted = acceptedWith({ approval: 'manual' });
    const approval = approvalOf(planOf(steps), { started: steps.map(({ digest }) => digest) });
    const rest = (more: object, ...ids: string[]) =>
      decide(
        planOf(
          ids.map((id) => step(id)),
          more,
        ),
        { accepted, control: { approval } },
      );
    expect(rest({}, 'b')).toBe('run');
    expect(rest({}, 'b', 'd')).toBe('approval approval');
    expect(rest({ revision: 'newer' }, 'b')).toBe('approval');
  });

  test('to one commit does not cover the next, which adds a declaration that causes nothing yet', () => {
    const approval = approvalOf(planOf([step('a')]));
    const next = planOf([declaration('NodePolicy', 'edge'), step('a')], { revision: 'newer' });
    expect(decide(next, { accepted: acceptedWith({ approval: 'manual' }), control: { approval } })).toBe(
      'approval approval',
    );
  });
});

describe('a declaration', () => {
  const causedBy = (id: string) => ({ causedBy: [id], ...needs(id) });
  const steps = [
    declaration('NodePolicy', 'edge'),
    task('one', causedBy('NodePolicy/edge')),
    task('two', causedBy('NodePolicy/edge')),
    declaration('HelmChart', 'shop'),
    step('web', causedBy('HelmChart/shop')),
    step('loose'),
  ];
  const units = (digest: string) => [
    { kind: 'NodePolicy', name: 'edge', digest },
    { kind: 'HelmChart', name: 'shop', digest },
  ];
  const candidate = acceptedWith({}, { revision: 'new', declarations: units('new') });

  test.each([
    ['nothing', 'run run run run run run'],
    ['two', 'held held held run run run'],
    ['NodePolicy/edge', 'held held held run run run'],
    ['web', 'run run run held held run'],
    ['loose', 'run run run run run held'],
  ])('waits together with what it causes, where a policy holds %s', (id, expected) => {
    expect(decide(planOf(steps, { verdicts: [verdict('hold', id)] }))).toBe(expected);
  });

  test('waits for a held step that one of its own needs', () => {
    const needing = [
      step('loose'),
      ...steps.slice(3, 4),
      step('web', { causedBy: ['HelmChart/shop'], ...needs('loose') }),
    ];
    expect(decide(planOf(needing, { verdicts: [verdict('hold', 'loose')] }))).toBe('held held held');
  });

  const acceptedAfter = (plan: any, before: any, control: object = {}) =>
    nextAccepted(before, plan, authorize(plan, before, { actor: 'agent', isHead: true, ...control }, noon, []));

  test('stays in force at its own revision while the others move on', () => {
    const plan = planOf(steps, { candidate, verdicts: [verdict('hold', 'two')] });
    expect(acceptedAfter(plan, acceptedWith({}, { declarations: units('old') }))).toMatchObject({
      revision: 'new',
      declarations: [
        { name: 'edge', digest: 'old', revision: 'old' },
        { name: 'shop', digest: 'new', revision: undefined },
      ],
    });
    expect(acceptedAfter(plan, acceptedWith()).declarations).toMatchObject([{ name: 'shop' }]);
  });

  test('keeps its files while a step that they cause is held', () => {
    const plan = planOf([step('web', { causedBy: ['HelmChart/shop'] })], {
      candidate,
      verdicts: [verdict('hold', 'web')],
    });
    const { declarations } = acceptedAfter(plan, acceptedWith({}, { declarations: units('new') }));
    expect(declarations.map(({ revision }) => revision)).toEqual([undefined, 'old']);
  });

  test('changes through no plan that is not of the head', () => {
    const before = acceptedWith({}, { declarations: units('old') });
    expect(acceptedAfter(planOf(steps, { candidate }), before, { isHead: false })).toEqual(before);
  });
});

describe('beside steps in flight', () => {
  const routine = { cause: 'upkeep' };
  const generated = { type: 'apply', entry: { generated: true } };
  test.each<[string, any, any, string]>([
    ['another object is repaired', step('a'), step('b', { cause: 'drift' }), 'run'],
    ['the same object is left to its step', step('a'), step('a', { cause: 'drift' }), 'in-flight'],
    ['a newer commit waits for an older one', step('a'), step('b'), 'in-flight'],
    ['a commit does not wait for a repair', step('a', { cause: 'drift' }), step('b'), 'run'],
    ['a module in a task starts no other', task('a', routine), task('b', routine), 'in-flight'],
    ['nor writes what it generates', task('a'), task('b', { ...routine, operation: generated }), 'in-flight'],
    ["but its chart's objects are repaired", task('a'), step('b', { cause: 'drift', module: 'nodes' }), 'run'],
    ['independent tasks run side by side', task('a', independent), task('b', { ...routine, ...independent }), 'run'],
    ['but not beside any other', task('a'), task('b', { ...routine, ...independent }), 'in-flight'],
    ["nor does a commit's", task('a', { ...routine, ...independent }), task('b', independent), 'in-flight'],
    ['another module goes on', task('a'), task('b', { ...routine, module: 'certificates' }), 'run'],
  ])('%s', (_, running, planned, expected) => {
    expect(decide(planOf([planned]), { inFlight: [running] })).toBe(expected);
  });
});

describe('a person', () => {
  const person = (control: object = {}) => ({
    accepted: acceptedWith({ approval: 'manual', drift: 'report', windows: closed }),
    control: { actor: 'person', ...control },
  });

  test('needs no approval and no window', () => {
    expect(decide(planOf(causes), person())).toBe('run run run');
  });

  test('runs nothing of an invalid repository, or in a cluster of other installations', () => {
    expect(decide(planOf(causes, { problems: [{ type: 'invalid' }] }), person())).toBe('invalid invalid invalid');
    const beside = planOf([step('a')], { otherInstallations: ['other'] });
    expect([decide(beside, person()), decide(beside, person({ isNew: true }))]).toEqual(['other-installations', 'run']);
  });

  test('may pick steps, with what they need', () => {
    const plan = planOf([step('a'), step('b', needs('a')), step('c')]);
    expect(decide(plan, person({ only: ({ id }: any) => id === 'b' }))).toBe('run run not-selected');
  });
});

describe('lost state', () => {
  const lost = (lostState: string) =>
    planOf([declaration('Installation', 'test'), step('a', needs('Installation/test'))], {
      lostState,
      verdicts: [verdict('hold', 'Installation/test', 'lost-state')],
    });
  test.each<[string, string, any, boolean]>([
    ['the agent', 'records', { actor: 'agent', isHead: true }, false],
    ['the agent, with only objects left', 'objects', { actor: 'agent', isHead: true }, false],
    [
      'the agent, once approved',
      'records',
      { actor: 'agent', isHead: true, approval: approvalOf(lost('records'), { allow: ['lost-state'] }) },
      true,
    ],
    ['a person with --new', 'records', { actor: 'person', isNew: true }, false],
    ['a person with --new, after forgetting the installation', 'objects', { actor: 'person', isNew: true }, true],
  ])('%s', (_, traces, control, goesOn) => {
    const { run, acceptsRevision } = authorize(lost(traces), undefined, control, noon, []);
    expect([run.length, acceptsRevision]).toEqual([goesOn ? 2 : 0, goesOn]);
  });
});
