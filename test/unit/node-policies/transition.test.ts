import fc from 'fast-check';
import { expect, test } from 'vitest';
import { priorityOf, ruleAt, statesAlong } from '../../../src/modules/node-policies/security-policies/calls.ts';
import {
  type Content,
  contentDigest,
  type PolicyRule,
} from '../../../src/modules/node-policies/security-policies/content.ts';
import { transition } from '../../../src/modules/node-policies/security-policies/transition.ts';
import { mistreated, policyPairs, verdictsOf } from '../../node-policies/packets.ts';

const runs = (count: number) => ({
  seed: Number(process.env.TRIMTAB_SEED ?? 1),
  numRuns: count * Number(process.env.TRIMTAB_FUZZ ?? 1),
});

/** Walks from `start` to `to`, and compares every state with what `from` and `to` agree on. */
function walk(from: Content, start: Content, to: Content) {
  const calls = transition(start, to);
  const states = statesAlong(start, calls);
  const [old, next] = [verdictsOf(from), verdictsOf(to)];
  for (const [index, call] of calls.entries()) {
    if (priorityOf(call) !== undefined) {
      expect(ruleAt(states[index]!, priorityOf(call)) === undefined).toBe(call.method === 'addRule');
      expect(priorityOf(call)! >= 0 && priorityOf(call)! < 2147483647).toBe(true);
    }
    expect(mistreated(old, verdictsOf(states[index + 1]!), next)).toEqual([]);
  }
  expect(contentDigest(states.at(-1)!)).toBe(contentDigest(to));
  return states;
}

test('no call drops what both policies allow, or lets in what both deny', () => {
  fc.assert(
    fc.property(policyPairs, ([from, to]) => void walk(from, from, to)),
    runs(1500),
  );
});

test('nor does any call after an interruption', () => {
  fc.assert(
    fc.property(policyPairs, fc.nat(), ([from, to], stop) => {
      const states = statesAlong(from, transition(from, to));
      walk(from, states[stop % states.length]!, to);
    }),
    runs(500),
  );
});

const allow = (priority: number, ...destPorts: string[]): PolicyRule => ({
  priority,
  action: 'allow',
  match: { destPorts },
});
const policy = (...rules: PolicyRule[]): Content => ({ defaultAction: 'deny', rules, userDefinedFields: [] });
const brief = (from: Content, to: Content) => transition(from, to).map((call) => `${call.method} ${priorityOf(call)}`);

test('an edit that touches no other one is a single call', () => {
  expect(brief(policy(allow(1, '80'), allow(2, '22')), policy(allow(1, '81'), allow(2, '23')))).toEqual([
    'patchRule 1',
    'patchRule 2',
  ]);
});

test('a port that moves to another rule is added there first', () => {
  expect(brief(policy(allow(1, '80', '443'), allow(2, '22')), policy(allow(1, '80'), allow(2, '22', '443')))).toEqual([
    'patchRule 2',
    'patchRule 1',
  ]);
});

test('two rules that trade places need temporary ones', () => {
  expect(brief(policy(allow(100, '80'), allow(200, '443')), policy(allow(100, '443'), allow(200, '80')))).toEqual([
    'addRule 101',
    'addRule 201',
    'patchRule 200',
    'removeRule 201',
    'patchRule 100',
    'removeRule 101',
  ]);
});

test('a full policy stays within the limit where its changes are independent', () => {
  const full = (start: number) =>
    policy(...Array.from({ length: 100 }, (_, index) => allow(start + index, `${start + index}`)));
  const sizes = statesAlong(full(1000), transition(full(1000), full(2000))).map(({ rules }) => rules.length);
  expect(Math.max(...sizes)).toBe(100);
});

test('another spelling of a rule is no change', () => {
  const spelled = (srcIpRanges: string[], ipProtocols: string[], destPorts: string[]) =>
    policy({ priority: 1, action: 'allow', match: { srcIpRanges, ipProtocols, destPorts } });
  const from = spelled(['192.0.2.7', '2001:DB8:0::/32'], ['TCP'], ['81', '80']);
  expect(transition(from, spelled(['2001:db8::/32', '192.0.2.7/32'], ['6'], ['80-81']))).toEqual([]);
});
