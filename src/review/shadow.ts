import { type Accepted, type Plan, withSteps } from '../model/plan.ts';
import { withoutPhase } from '../model/step-id.ts';
import { hooksModule } from '../planner/hooks/section.ts';
import type { SyncInput } from '../planner/hooks/sync-tasks.ts';
import type { ClusterView } from '../planner/live/cluster-view.ts';
import { plan } from '../planner/planner.ts';
import { State } from '../state/state.ts';
import type { Baseline } from './review.ts';
import type { UntrustedPlanOptions } from './untrusted/plan.ts';

/**
 * Under `sync.shadow` another tool applies the base branch, so there is no inventory to say what a pull request deletes.
 * This gives the view that there would be if trimtab had applied it. Its state is a copy that is never stored.
 */
export async function asIfApplied({ base, view, live, modules }: UntrustedPlanOptions): Promise<ClusterView> {
  const state = await State.read(live, view.state.installationRef);
  const planned = await plan({
    repository: base,
    view: { ...view, state },
    live,
    modules,
    scan: false,
    untrusted: true,
  });
  for (const [key, entry] of planned.housekeeping.entries) state.setEntry(key, entry);
  for (const { id, module, operation, precondition, risks } of planned.plan.steps) {
    if (operation?.type === 'apply' && precondition?.uid) {
      // What the other tool has put into the object may come from a Secret.
      const isSubstituted = risks.some(({ type }) => type === 'substituted-value');
      state.setEntry(withoutPhase(id), {
        ...operation.entry,
        uid: precondition.uid,
        ...(isSubstituted && { sensitive: true }),
      });
    }
    const input = module === hooksModule && operation?.type === 'task' ? (operation.input as SyncInput) : undefined;
    if (input?.type === 'start') state.setRecord(hooksModule, input.application, { ...input.record, adopted: true });
  }
  state.assume(planned.plan.candidate as Accepted);
  // Whatever differs from the base branch has no answer in the inventory, and so is compared again.
  return { ...view, state, listing: Promise.resolve({ changed: new Set() }) };
}

/** What the base branch would do as well is the other tool's business. */
export function withoutInherited(proposed: Plan, baseline: Baseline): Plan {
  return withSteps(proposed, ({ id, digest, cause }) => cause === 'repository' && baseline.get(id)?.digest !== digest);
}
