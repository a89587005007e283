import type { StepResult } from '../model/event.ts';
import { type Consent, type Plan, standingVerdicts } from '../model/plan.ts';

export const exitStatus = { done: 0, error: 1, steps: 2, held: 3, denied: 4 } as const;

/** Of a plan, and of its results if it was applied. */
export function exitStatusOf(plan: Plan, results: StepResult[] = [], consent?: Consent): number {
  if (plan.problems.length > 0 || results.some(({ outcome }) => outcome !== 'done' && outcome !== 'held'))
    return exitStatus.error;
  if (standingVerdicts(plan, 'deny', consent).length > 0) return exitStatus.denied;
  return results.some(({ outcome }) => outcome === 'held') ? exitStatus.held : exitStatus.done;
}
