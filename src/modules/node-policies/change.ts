import type { Cause, Risk } from '../../model/plan.ts';
import type { Position } from '../../model/problem.ts';
import type { PlannedTask, Task } from '../../planner/module-task.ts';
import { type AddressPolicies, carriesOnly, interfaceKey, policiesIn, type VmLocation } from './vm.ts';

/** A task's input: attach, change or detach the policy of one interface. */
export type Change = { node: string; vm: VmLocation; nic: string; from: AddressPolicies; to: string | null };

/** What must still be true when the task runs. */
export type Precondition = {
  instanceId: string;
  /** The node's value for each label that a selector names; null where it lacks the label. */
  labels: Record<string, string | null>;
  /** The detach counts towards a mass detach for a while. */
  isCounted?: boolean;
};

export type AttachmentTask = Task<Change, Precondition> & { observed: Precondition };

export function changeOf({ input, observed }: PlannedTask<AttachmentTask>): Change & Precondition {
  return { ...input, ...observed };
}

/** `key` is an `interfaceKey`. */
export const taskId = (key: string): string => `NodePolicy/${key}`;

export function taskFor(
  change: Change,
  precondition: Precondition,
  details: { cause: Cause; risks: Risk[]; rule?: string; position?: Position },
): AttachmentTask {
  const { node, vm, nic, from, to } = change;
  const before = policiesIn(from).join(' and ');
  const { action, summary } = describeChange(change, before);
  return {
    id: taskId(interfaceKey(vm, nic)),
    action,
    target: { kind: 'NodePolicyAttachment', name: `${node}/${nic}` },
    summary,
    group: details.rule && `NodePolicy ${details.rule}`,
    position: details.position,
    cause: details.cause,
    risks: details.risks,
    before: before && action !== 'create' ? { securityPolicy: before } : undefined,
    after: to ? { securityPolicy: to } : undefined,
    independent: true,
    input: change,
    observed: precondition,
  };
}

function describeChange({ from, to }: Change, before: string): Pick<Task, 'action' | 'summary'> {
  const nameOf = (policy: string): string => policy.slice(policy.lastIndexOf('/') + 1);
  if (carriesOnly(from, to)) return { action: 'run', summary: 'confirm an operation that was left running' };
  if (!to) return { action: 'delete', summary: `detach ${nameOf(before)}` };
  if (before && before !== to) return { action: 'update', summary: `change ${nameOf(before)} to ${nameOf(to)}` };
  return { action: 'create', summary: `attach ${nameOf(to)}` };
}

export function selectedLabels(keys: string[], labels: Record<string, string> = {}): Precondition['labels'] {
  return Object.fromEntries(keys.map((key) => [key, Object.hasOwn(labels, key) ? (labels[key] as string) : null]));
}
