import type { Need } from '../../../model/plan.ts';
import type { Problem } from '../../../model/problem.ts';
import type { DeclarationDetails, PlanContext } from '../../../planner/module.ts';
import type { AttachmentTask } from '../change.ts';
import { ComputeError } from '../compute/compute-error.ts';
import type { Observed } from '../observe.ts';
import { isRecent } from '../records.ts';
import { nodePolicyNamed } from '../rule.ts';
import { parseSecurityPolicy } from '../security-policy.ts';
import { contentDigest } from './content.ts';
import type { PolicyReading } from './observe.ts';
import { isOurs } from './ownership.ts';
import { unreadable } from './plan.ts';
import { type PolicyTask, policyTask } from './tasks.ts';

export interface Removals {
  tasks: PolicyTask[];
  problems: Problem[];
  dropRecords: string[];
  unplanned: string[];
  declarations: Record<string, DeclarationDetails>;
}

/** Deals with the policies that this installation owns and no longer declares. */
export function planRemovals(context: PlanContext, observed: Observed, attachments: AttachmentTask[]): Removals {
  const removals: Removals = { tasks: [], problems: [], dropRecords: [], unplanned: [], declarations: {} };
  const declared = new Set(observed.declared.flatMap(({ policies }) => policies.map(({ path }) => path)));

  for (const [path, ownership] of observed.ownerships) {
    if (declared.has(path)) continue;
    const policy = parseSecurityPolicy(path);
    const id = `SecurityPolicy/${policy.name}`;
    const accepted = observed.acceptedPolicies.find(({ policies }) => policies.some((one) => one.path === path));
    const reading = observed.policies.get(path) as PolicyReading | ComputeError;
    if (reading instanceof ComputeError) {
      removals.problems.push(unreadable(path, reading));
      if (accepted) removals.unplanned.push(id);
      continue;
    }
    const { live } = reading;
    if (!live || !isOurs(live, ownership)) {
      // The creation of a run that was killed may yet take effect.
      if (ownership.id || !isRecent({ since: ownership.touched }, context.now)) removals.dropRecords.push(path);
      continue;
    }

    const add = (task: PolicyTask, needs: Need[] = []): void =>
      void removals.tasks.push({
        ...task,
        needs,
        cause: accepted ? 'repository' : 'upkeep',
        causedBy: accepted && [id],
      });
    if (accepted?.isKept || observed.declared.some(({ name, isKept }) => name === policy.name && isKept)) {
      const description = { what: 'release', action: 'release', summary: 'leave it as it is' } as const;
      const release = policyTask(policy, { method: 'release' }, { id: live.id }, description);
      add(release);
      // Once the declaration is gone, nothing says that the policy is to be kept.
      const needs = removals.declarations[id]?.needs ?? [];
      removals.declarations[id] = { needs: [...needs, { step: release.id, gate: 'applied' }] };
      continue;
    }

    const user = observed.rules.find(({ policies }) => policies.get(policy.region)?.path === path);
    if (user) {
      removals.problems.push({
        type: accepted ? 'invalid' : 'unknown',
        message: `NodePolicy ${user.name} names ${path}, which is no longer declared and would be deleted.`,
        position: nodePolicyNamed(context.declarations, user.name).locate(['spec', 'securityPolicy']),
        remedy:
          'Name another policy, or declare this one again. With "onRemoval: keep" applied, it can leave git and stay.',
      });
      continue;
    }
    const risks = [{ type: 'security-policy-deletion', detail: `${path} is deleted, with its rules` }];
    const description = { what: 'delete', action: 'delete', before: live.content, risks } as const;
    // A policy that a VM carries cannot be deleted.
    const detachments = attachments.filter(({ input }) => input.from.includes(path));
    add(
      policyTask(policy, { method: 'delete' }, { id: live.id, before: contentDigest(live.content) }, description),
      detachments.map((task) => ({ step: task.id, gate: 'applied' })),
    );
  }
  return removals;
}
