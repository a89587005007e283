import { createColors } from 'picocolors';
import { describe, expect, test } from 'vitest';
import { totalsOf, type Verdict } from '../../../src/model/plan.ts';
import { Coverage } from '../../../src/modules/node-policies/coverage.ts';
import { nodeRows, policyRows } from '../../../src/modules/node-policies/view/rows.ts';
import { renderStatusText } from '../../../src/render/status-text.ts';
import { waitingOf } from '../../../src/render/waiting.ts';
import type { Overview } from '../../../src/state/overview.ts';
import type { Obstacle } from '../../../src/state/status.ts';
import { managedObjectsIn } from '../../../src/ui/managed-objects.ts';
import { entriesOf } from '../../../src/ui/page/plan/entries.ts';
import { troublesOf } from '../../../src/ui/page/views/troubles.ts';
import { largePlan } from '../../support/large-plan.ts';

const overview: Overview = { installation: 'shop', namespace: 'shop', leader: 'agent-0' };

describe('a plan that waits', () => {
  const base = largePlan(1);
  const hold: Verdict = { policy: 'data-loss', effect: 'hold', step: base.steps[0]!.id, message: '' };
  const denial: Verdict = { policy: 'no-fridays', effect: 'deny', step: base.steps[1]!.id, message: '' };
  const approve = ['approve', 'abababababab'];
  const approval = (allow: string[], more = {}) => ({ by: 'ann', at: '', digest: base.digest, allow, ...more });
  function said(type: Obstacle['type'], verdicts: Verdict[], more: Partial<Overview> = {}) {
    const pending = { digest: base.digest, obstacle: { type, message: 'Why.' }, totals: totalsOf([]), held: verdicts };
    return waitingOf({ ...overview, pending, ...more }, { ...base, verdicts });
  }

  test('has a command that names the policies, if one denies it', () => {
    expect(said('held', [hold])?.remedy).toEqual({ words: approve, needsReason: false });
    expect(said('denied', [hold, denial])?.remedy).toEqual({
      words: [...approve, '--allow=data-loss', '--allow=no-fridays'],
      needsReason: true,
    });
  });

  test('has the same command in the status, until it is approved', () => {
    const pending = {
      digest: base.digest,
      obstacle: { type: 'denied' as const, message: '' },
      totals: totalsOf([]),
      held: [],
    };
    const textOf = (more = {}) =>
      renderStatusText(
        { ...overview, pending, ...more },
        { ...base, verdicts: [denial] },
        ['--context=prod'],
        createColors(false),
      );
    expect(textOf()).toContain(
      'To override the denial, run: trimtab approve abababababab --allow=no-fridays --context=prod --reason TEXT',
    );
    expect(textOf({ approval: approval(['no-fridays'], { reason: 'urgent' }) })).not.toContain('trimtab approve');
  });

  test('lifts a denial again with its holds, but no denial that was left standing', () => {
    const lifted = { approval: approval(['no-fridays'], { reason: 'urgent' }) };
    expect(said('held', [hold, denial], lifted)?.remedy?.words).toContain('--allow=no-fridays');
    expect(said('held', [hold, denial])?.remedy?.words).toEqual(approve);
  });

  test.each(['approval', 'review', 'held'] as const)('no longer waits for %s once it is approved', (type) => {
    const waiting = said(type, [hold], { approval: approval(['data-loss']) });
    expect([waiting?.headline, waiting?.remedy]).toEqual(['The plan is approved', undefined]);
  });

  test('says what still stands in the way of an approved plan', () => {
    expect(said('approval', [hold], { approval: approval([]) })?.headline).toBe('The plan has held steps');
    expect(said('window', [], { approval: approval([]) })).toMatchObject({
      headline: 'The plan waits for a sync window',
      approval: { by: 'ann' },
    });
  });

  test("is not approved by another plan's approval", () => {
    expect(said('approval', [], { approval: approval([], { digest: 'cd' }) })).toMatchObject({
      headline: 'The plan waits for approval',
      approval: undefined,
    });
  });

  test('calls a step allowed, not held, once consent covers it', () => {
    const flags = (allow: string[]) => entriesOf({ ...base, verdicts: [hold] }, undefined, { allow })[0]!.flags;
    expect([flags([]), flags(['data-loss'])]).toEqual([['held'], ['allowed']]);
  });
});

test('an object that is unhealthy, waited for and drifted needs attention once', () => {
  const target = { kind: 'Deployment', namespace: 'shop', name: 'web' };
  const troubles = troublesOf({
    ...overview,
    unhealthy: [{ ...target, state: 'failed', reason: 'it crashes' }],
    reports: [{ ...target, state: 'progressing', reason: 'waiting' }],
    drift: [{ step: 'Deployment.apps/shop/web', target, by: ['kubectl'] }],
  });
  expect([...troubles.values()]).toMatchObject([{ health: { reason: 'it crashes' }, drift: { by: ['kubectl'] } }]);
});

test('an object of which several modules apply parts is listed once', () => {
  const inventory = new Map([
    ['ConfigMap/shop/config%keys', { apiVersion: 'v1', module: 'dogus' }],
    ['ConfigMap/shop/config%bundle', { apiVersion: 'v1', module: 'webhooks' }],
  ]);
  expect(managedObjectsIn(inventory)).toMatchObject([{ id: 'ConfigMap/shop/config', module: 'webhooks, dogus' }]);
});

describe('node policies', () => {
  const [games, admin] = ['games', 'admin'].map((name) => new Coverage(name, { file: 'nodes.yaml', line: 1 }));
  games!.add('a', 'protected', 'edge');
  games!.add('b', 'unknown', 'edge');
  games!.add('c', 'protected', 'edge');
  admin!.add('c', 'not-attached', 'strict');
  const facts = { 'node-policies': { games: games!.facts(), admin: admin!.facts() } };

  test('list each node once, the worst first', () => {
    expect(nodeRows({ ...overview, facts })).toMatchObject([
      { node: 'c', standing: 'unprotected', policies: ['edge', 'strict'], declarations: ['games', 'admin'] },
      { node: 'b', standing: 'unknown', policies: ['edge'] },
      { node: 'a', standing: 'protected', policies: ['edge'] },
    ]);
  });

  test('know nothing to be protected while no agent runs', () => {
    const stopped = { ...overview, facts, leader: undefined };
    expect(nodeRows(stopped).map(({ standing }) => standing)).toEqual(['unknown', 'unknown', 'unknown']);
    expect(policyRows(stopped)[0]).toMatchObject({ protected: 0, unknown: 3 });
  });

  test('do not count an unread cloud as 0 protected in the status', () => {
    const unread = new Coverage('games', { file: 'nodes.yaml', line: 1 });
    unread.add('a', 'unknown', 'edge');
    expect(unread.health()).toMatchObject({
      state: 'unknown',
      reason: expect.stringMatching(/^protection is unknown/),
    });
  });
});
