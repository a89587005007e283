import type { ModulePlan, PlanContext } from '../../planner/module.ts';
import { attachTask } from './attach.ts';
import type { AttachmentTask } from './change.ts';
import { Coverage } from './coverage.ts';
import { planDetachments } from './detach.ts';
import type { Observed } from './observe.ts';
import { Problems } from './problems.ts';
import { protectionOf } from './protection.ts';
import { isNodePolicy } from './rule.ts';

/** The part of the plan that NodePolicies call for. */
export function planAttachments(context: PlanContext, observed: Observed): ModulePlan<AttachmentTask> {
  const coverage = new Map(
    context.declarations.filter(isNodePolicy).map(({ name, position }) => [name, new Coverage(name, position)]),
  );
  const problems = new Problems(context);
  problems.addCloudReadings(observed);
  for (const { rule, node } of observed.claims.unlocated) {
    coverage.get(rule.name)?.add(node.name, node.providerId ? 'not-compute-engine' : 'no-provider-id');
  }

  const attachments: AttachmentTask[] = [];
  for (const [key, claims] of observed.claims.byInterface) {
    const protection = protectionOf(key, claims, observed, context.now);
    const decisive = claims.find(({ policy }) => policy) ?? claims[0];
    for (const { rule, node, policy } of claims) coverage.get(rule.name)?.add(node.name, protection, policy);
    if (protection === 'not-attached') attachments.push(attachTask(key, decisive, context, observed));
    if (protection === 'conflict') problems.addConflict(claims, decisive.nic);
    if (protection === 'wrong-region') for (const claim of claims) problems.addWrongRegion(claim);
  }

  const { tasks: detachments, dropRecords } = planDetachments(observed, context);
  const reports = [...coverage.values()];
  return {
    tasks: [...attachments, ...detachments],
    dropRecords,
    problems: problems.all(),
    notices: reports.flatMap((report) => report.notices()),
    health: reports.map((report) => report.health()),
    gauges: reports.flatMap((report) => report.gauges()),
    facts: Object.fromEntries([...coverage].map(([name, report]) => [name, report.facts()])),
  };
}
