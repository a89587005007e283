import { declarationId } from '../../model/plan.ts';
import type { ModulePlan, PlanContext } from '../../planner/module.ts';
import { planAttachments } from './attachments.ts';
import type { AttachmentTask } from './change.ts';
import type { Observed } from './observe.ts';
import { isNodePolicy } from './rule.ts';
import { afterTheirPolicies } from './security-policies/attachment-order.ts';
import { planDeclaration } from './security-policies/plan.ts';
import { planRemovals } from './security-policies/removals.ts';
import type { PolicyTask } from './security-policies/tasks.ts';

export function plan(context: PlanContext, observed: Observed): ModulePlan<AttachmentTask | PolicyTask> {
  const nodes = planAttachments(context, observed);
  if (observed.policies.size + observed.acceptedPolicies.length === 0) return nodes;

  // Left to the engine, an attachment would also wait with every SecurityPolicy that changes.
  const causedBy = changedNodePolicies(context);
  const attachments = (nodes.tasks ?? []).map((task) => (causedBy.length > 0 ? { ...task, causedBy } : task));
  const declared = context.declarations
    .filter((one) => !isNodePolicy(one))
    .map((one) => planDeclaration(one, context, observed));
  const removals = planRemovals(context, observed, attachments);
  const unplanned = [...declared, removals].flatMap((part) => part.unplanned);
  const isPlanned = (task: PolicyTask): boolean => !task.causedBy?.some((id) => unplanned.includes(id));
  const changes = declared.flatMap(({ tasks }) => tasks).filter(isPlanned);
  return {
    ...nodes,
    tasks: [...changes, ...afterTheirPolicies(attachments, changes, observed), ...removals.tasks.filter(isPlanned)],
    unplanned,
    declarations: removals.declarations,
    dropRecords: [nodes, removals].flatMap((part) => part.dropRecords ?? []),
    problems: [nodes, ...declared, removals].flatMap((part) => part.problems ?? []),
    notices: [nodes, ...declared].flatMap((part) => part.notices ?? []),
    health: [nodes, ...declared].flatMap((part) => part.health ?? []),
  };
}

function changedNodePolicies({ declarations, acceptedUnits, isAccepted }: PlanContext): string[] {
  const declared = declarations.filter(isNodePolicy);
  const removed = acceptedUnits.filter(
    (unit) => isNodePolicy(unit) && !declared.some(({ name }) => name === unit.name),
  );
  return [...declared.filter((one) => !isAccepted(one)), ...removed].map(declarationId);
}
