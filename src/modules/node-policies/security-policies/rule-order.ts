// Cloud Armor changes one rule in a call, and enforces every state on the way. A state is safe if it has all of the
// old rules and the first few of the new, or the other way round: the first rule that a packet matches is then its
// first match among the old rules or among the new. So new rules come from the top down, then the default action
// changes, and then old rules go from the bottom up.
import { type PolicyCall, priorityOf } from './calls.ts';
import { type Content, defaultPriority, type PolicyRule, ruleKey } from './content.ts';
import { covers } from './match.ts';

/** Gives the calls from one policy's rules and default action to another's. */
export function safeOrder(from: Content, to: Content): PolicyCall[] {
  const old = new Map(from.rules.map((rule) => [rule.priority, rule]));
  const places = placesFor(to.rules, old);
  const calls: PolicyCall[] = [];
  for (const [rule, priority] of places) {
    const before = old.get(priority);
    if (priority !== rule.priority) calls.push({ method: 'addRule', rule: { ...rule, priority }, isTemporary: true });
    else if (!before) calls.push({ method: 'addRule', rule });
    else if (!includes(before, rule)) calls.push({ method: 'patchRule', rule });
  }

  if (from.defaultAction !== to.defaultAction) calls.push({ method: 'setDefaultAction', action: to.defaultAction });

  const inPlace = new Map([...places].flatMap(([rule, at]) => (at === rule.priority ? [[at, rule]] : [])));
  for (const before of from.rules.toReversed()) {
    const rule = inPlace.get(before.priority);
    if (!rule) calls.push({ method: 'removeRule', priority: before.priority });
    else if (includes(before, rule) && ruleKey(before) !== ruleKey(rule)) calls.push({ method: 'patchRule', rule });
    old.delete(before.priority);
    calls.push(...moveHome(places, old));
  }
  return withPatches(calls);
}

/** Whether `wide` does all that `narrow` does, so that one priority can stand for both. */
function includes(wide: PolicyRule, narrow: PolicyRule): boolean {
  return !!narrow.preview || (!wide.preview && wide.action === narrow.action && covers(wide.match, narrow.match));
}

/** A priority for each new rule while the old ones are still there, in the same order. Most get their own. */
function placesFor(rules: PolicyRule[], old: Map<number, PolicyRule>): Map<PolicyRule, number> {
  const fits = (rule: PolicyRule, priority: number): boolean => {
    const before = old.get(priority);
    return !before || (priority === rule.priority && (includes(before, rule) || includes(rule, before)));
  };
  const shift = (ordered: PolicyRule[], step: 1 | -1): [PolicyRule, number][] => {
    let last = step * Number.NEGATIVE_INFINITY;
    return ordered.map((rule) => {
      last = (rule.priority - last) * step > 0 ? rule.priority : last + step;
      while (!fits(rule, last)) last += step;
      return [rule, last];
    });
  };
  // Rules give way towards the widest gap, since there is no room before 0 or after the default rule.
  const gap = startOfWidestGap([...old.keys(), ...rules.map(({ priority }) => priority)]);
  const [above, below] = [rules.filter((one) => one.priority <= gap), rules.filter((one) => one.priority > gap)];
  return new Map([...shift(above, 1), ...shift(below.reverse(), -1).reverse()]);
}

function startOfWidestGap(priorities: number[]): number {
  const sorted = [-1, ...priorities].sort((left, right) => left - right);
  const widths = sorted.map((priority, index) => (sorted[index + 1] ?? defaultPriority) - priority);
  return sorted[widths.indexOf(Math.max(...widths))] as number;
}

/** Moves each new rule to its own priority as soon as that is free, and no other new rule is in between. */
function moveHome(places: Map<PolicyRule, number>, old: Map<number, PolicyRule>): PolicyCall[] {
  const isBlocked = (home: number, place: number): boolean =>
    old.has(home) || [...places.values()].some((other) => other === home || (other - home) * (other - place) < 0);
  const next = [...places].find(([{ priority }, place]) => priority !== place && !isBlocked(priority, place));
  if (!next) return [];
  const [rule, place] = next;
  places.set(rule, rule.priority);
  return [
    { method: 'addRule', rule },
    { method: 'removeRule', priority: place, isTemporary: true },
    ...moveHome(places, old),
  ];
}

/** A removal and an addition at one priority, in a row, are one patch. */
function withPatches(calls: PolicyCall[]): PolicyCall[] {
  const result: PolicyCall[] = [];
  for (const call of calls) {
    const last = result.at(-1);
    const replaces = call.method === 'addRule' && last?.method === 'removeRule' && last.priority === priorityOf(call);
    if (replaces) result.splice(-1, 1, { method: 'patchRule', rule: call.rule });
    else result.push(call);
  }
  return result;
}
