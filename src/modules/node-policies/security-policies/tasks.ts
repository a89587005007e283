import type { Json } from '../../../model/json.ts';
import type { Risk } from '../../../model/plan.ts';
import type { Task } from '../../../planner/module-task.ts';
import type { SecurityPolicy } from '../security-policy.ts';
import { afterCall, type PolicyCall, priorityOf, ruleAt } from './calls.ts';
import { type Content, contentDigest } from './content.ts';

export const policyKind = 'CloudArmorPolicy';

/** `claim` makes a policy this installation's, and `release` gives it up. */
export type Work = PolicyCall | { method: 'insert'; content: Content } | { method: 'claim' | 'release' | 'delete' };

/** The policy as a task must find it, and as it leaves it, by `contentDigest`. Without `id` there is none yet. */
export type Expected = {
  id?: string;
  before?: string;
  after?: string;
  /** Of a `claim`: whose label it may replace. */
  owner?: string;
  /** An earlier step of the plan changes the policy, so this cannot be checked in advance. */
  follows?: boolean;
};

export type PolicyTask = Task<{ policy: string; work: Work }, Expected> & { observed: Expected };

type Description = Pick<Task, 'action' | 'summary' | 'before' | 'after' | 'risks'> & { what: string };

/** All steps of one policy have one target, so the agent never starts a second series beside the first. */
export function policyTask(
  policy: SecurityPolicy,
  work: Work,
  observed: Expected,
  description: Description,
): PolicyTask {
  const { what, ...details } = description;
  return {
    id: `SecurityPolicy/${policy.project}/${policy.region}/${policy.name}/${what}`,
    target: { kind: policyKind, name: `${policy.region}/${policy.name}` },
    group: `SecurityPolicy ${policy.name}`,
    independent: true,
    input: { policy: policy.path, work },
    observed,
    ...details,
  };
}

export function callTasks(policy: SecurityPolicy, id: string, from: Content, calls: PolicyCall[]): PolicyTask[] {
  let content = from;
  const seen: string[] = [];
  return calls.map((call, index) => {
    const before = content;
    content = afterCall(before, call);
    const expected = { id, before: contentDigest(before), after: contentDigest(content), follows: index > 0 };
    const { what, ...description } = describeCall(call, before, content);
    const repeats = seen.filter((earlier) => earlier === what).length;
    seen.push(what);
    return policyTask(policy, call, expected, { ...description, what: repeats > 0 ? `${what}-${repeats + 1}` : what });
  });
}

function describeCall(call: PolicyCall, before: Content, after: Content): Description {
  if (call.method === 'patch') {
    const settingsOf = ({ description, userDefinedFields }: Content): Json => ({ description, userDefinedFields });
    const summary = 'change the description or the user-defined fields';
    return { what: 'settings', action: 'update', summary, before: settingsOf(before), after: settingsOf(after) };
  }
  if (call.method === 'setDefaultAction') {
    const risk: Risk = { type: 'default-action', detail: `from ${before.defaultAction} to ${call.action}` };
    return {
      what: 'default-action',
      action: 'update',
      summary: `${call.action} what no rule matches`,
      before: { defaultAction: before.defaultAction },
      after: { defaultAction: call.action },
      risks: [risk],
    };
  }
  const priority = priorityOf(call);
  const verb = { addRule: 'add', patchRule: 'change', removeRule: 'remove' }[call.method];
  const [old, next] = [before, after].map((content) => ruleAt(content, priority));
  return {
    what: `${verb}-rule-${priority}`,
    // The target is the policy, which a `delete` would be taken to remove.
    action: 'update',
    summary: `${verb} ${call.isTemporary ? 'temporary ' : ''}rule ${priority}`,
    before: old && { rule: old },
    after: next && { rule: next },
  };
}

/** Each needs the one before it, so whatever stops the series leaves a state that was meant to be passed through. */
export function inSeries(tasks: PolicyTask[]): PolicyTask[] {
  return tasks.map((task, index) => {
    const previous = tasks[index - 1];
    return previous ? { ...task, needs: [{ step: previous.id, gate: 'applied' }] } : task;
  });
}
