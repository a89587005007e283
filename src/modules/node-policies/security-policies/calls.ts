import { byPriority, type Content, type PolicyRule, type PolicySettings } from './content.ts';

/** One request that changes a policy. */
export type PolicyCall =
  | { method: 'addRule' | 'patchRule'; rule: PolicyRule; isTemporary?: boolean }
  | { method: 'removeRule'; priority: number; isTemporary?: boolean }
  | { method: 'setDefaultAction'; action: string }
  | { method: 'patch'; settings: PolicySettings };

/** The priority of the rule that it is about. */
export function priorityOf(call: PolicyCall): number | undefined {
  if (call.method === 'removeRule') return call.priority;
  return 'rule' in call ? call.rule.priority : undefined;
}

export function ruleAt({ rules }: Content, priority: number | undefined): PolicyRule | undefined {
  return rules.find((rule) => rule.priority === priority);
}

export function afterCall(content: Content, call: PolicyCall): Content {
  if (call.method === 'setDefaultAction') return { ...content, defaultAction: call.action };
  if (call.method === 'patch') return { ...content, description: undefined, ...call.settings };
  const others = content.rules.filter(({ priority }) => priority !== priorityOf(call));
  return { ...content, rules: call.method === 'removeRule' ? others : [...others, call.rule].sort(byPriority) };
}

/** The policy before the first call, and after each. */
export function statesAlong(content: Content, calls: PolicyCall[]): Content[] {
  const states = [content];
  for (const call of calls) states.push(afterCall(states.at(-1) as Content, call));
  return states;
}
