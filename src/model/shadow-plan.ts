import { type Plan, type Step, withSteps } from './plan.ts';

const isBookkeeping = ({ action, operation }: Step): boolean =>
  operation?.type === 'accept' || (action === 'run' && operation?.type === 'task');

/**
 * Under `sync.shadow`, people plan to see how the cluster differs from git. Steps that would only enter declarations and
 * revisions in trimtab's state are no such difference, and would keep the plan from ever being empty.
 */
export function differencesIfShadow(plan: Plan): Plan {
  if (!plan.candidate?.settings.sync.shadow) return plan;
  const judged = new Set(plan.verdicts.map(({ step }) => step));
  return withSteps(plan, (step) => judged.has(step.id) || !isBookkeeping(step));
}
