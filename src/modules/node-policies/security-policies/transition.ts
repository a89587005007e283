import { closure } from '../../../model/graph.ts';
import { afterCall, type PolicyCall, priorityOf, ruleAt } from './calls.ts';
import { type Content, definitionKey, type FieldDefinition, type PolicyRule, ruleKey, settingsKey } from './content.ts';
import { fieldNamesIn, mayOverlap } from './match.ts';
import { safeOrder } from './rule-order.ts';

/** The calls from one policy to another. After each, a packet that both treat alike is still treated so. */
export function transition(from: Content, to: Content): PolicyCall[] {
  const calls: PolicyCall[] = [];
  let current = from;
  const make = (call: PolicyCall): void => {
    calls.push(call);
    current = afterCall(current, call);
  };
  const define = (userDefinedFields: FieldDefinition[]): void => {
    const settings = { description: to.description, userDefinedFields };
    if (settingsKey(settings) !== settingsKey(current)) make({ method: 'patch', settings });
  };

  // A field is defined before a rule uses it, and redefined only while none does.
  const aliased = withAliases(from, to);
  const added = aliased.userDefinedFields.filter(({ name }) => !definitionOf(from, name));
  if (added.length > 0) define([...from.userDefinedFields, ...added]);
  for (const group of independentGroups(current, aliased)) callsFor(group, current).forEach(make);
  if (aliased !== to) {
    define([...to.userDefinedFields, ...aliased.userDefinedFields.filter(({ name }) => !definitionOf(to, name))]);
    for (const call of directCalls(current, to)) make(call);
  }
  define(to.userDefinedFields);
  return calls;
}

function definitionOf({ userDefinedFields }: Content, name: string): FieldDefinition | undefined {
  return userDefinedFields.find((field) => field.name === name);
}

/** The new policy, with a temporary name for each field that its rules use and the old one defines otherwise. */
function withAliases(from: Content, to: Content): Content {
  const used = new Set(to.rules.flatMap(({ match }) => fieldNamesIn(match)));
  const aliases = new Map<string, string>();
  for (const field of to.userDefinedFields) {
    const clashes = (name: string): boolean => {
      const before = definitionOf(from, name);
      return !!before && definitionKey(before) !== definitionKey({ ...field, name });
    };
    if (!clashes(field.name) || !used.has(field.name)) continue;
    let round = 1;
    while (clashes(`${field.name}_${round}`) || definitionOf(to, `${field.name}_${round}`)) round++;
    aliases.set(field.name, `${field.name}_${round}`);
  }
  if (aliases.size === 0) return to;
  const rename = <Named extends { name: string }>(one: Named): Named => ({
    ...one,
    name: aliases.get(one.name) ?? one.name,
  });
  const rules = to.rules.map((rule) => {
    const fields = rule.match.userDefinedFields;
    return fields ? { ...rule, match: { ...rule.match, userDefinedFields: fields.map(rename) } } : rule;
  });
  return { ...to, rules, userDefinedFields: to.userDefinedFields.map(rename) };
}

/** One call for each difference, in no safe order. */
function directCalls(from: Content, to: Content): PolicyCall[] {
  const removals = from.rules
    .filter(({ priority }) => !ruleAt(to, priority))
    .map(({ priority }): PolicyCall => ({ method: 'removeRule', priority }));
  const writes = to.rules.flatMap((rule): PolicyCall[] => {
    const before = ruleAt(from, rule.priority);
    return before && ruleKey(before) === ruleKey(rule) ? [] : [{ method: before ? 'patchRule' : 'addRule', rule }];
  });
  const isSame = from.defaultAction === to.defaultAction;
  return [
    ...removals,
    ...writes,
    ...(isSame ? [] : [{ method: 'setDefaultAction', action: to.defaultAction } as const]),
  ];
}

/** No packet is touched by two groups, so they can run in any order. Those that make room come first. */
function independentGroups(from: Content, to: Content): PolicyCall[][] {
  const calls = directCalls(from, to);
  const matchesOf = (call: PolicyCall): PolicyRule['match'][] =>
    call.method === 'setDefaultAction'
      ? [{}]
      : [from, to]
          .flatMap((content) => ruleAt(content, priorityOf(call)) ?? [])
          .flatMap((rule) => (rule.preview ? [] : rule.match));
  const touched = new Map(calls.map((call) => [call, matchesOf(call)]));
  const interact = (left: PolicyCall, right: PolicyCall): boolean =>
    !!touched.get(left)?.some((match) => touched.get(right)?.some((other) => mayOverlap(match, other)));

  const groups: PolicyCall[][] = [];
  for (const call of calls) {
    if (groups.some((group) => group.includes(call))) continue;
    groups.push([...closure([call], (member) => calls.filter((other) => interact(member, other)))]);
  }
  const growth = (group: PolicyCall[]): number =>
    group.reduce((sum, { method }) => sum + Number(method === 'addRule') - Number(method === 'removeRule'), 0);
  return groups.sort((left, right) => growth(left) - growth(right));
}

/** A single call is atomic, and so is safe whatever it does. */
function callsFor(group: PolicyCall[], current: Content): PolicyCall[] {
  return group.length === 1 ? group : safeOrder(current, group.reduce(afterCall, current));
}
