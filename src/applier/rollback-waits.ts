import { acceptsSafeguard, type Plan, type Step } from '../model/plan.ts';
import type { Wait } from './wait.ts';

const stays: Wait = { reason: 'not-rolled-back', message: 'Only what has failed is rolled back.' };

/** An App whose own declaration changes cannot go back without the App that declares it. */
export function rollbackUnits({ steps, apps = [] }: Pick<Plan, 'steps' | 'apps'>, failed: string[]): Set<string> {
  const changed = new Set(steps.flatMap(({ id, action }) => (action === 'run' ? [] : id)));
  const units = new Set(failed);
  // A Set's iterator also visits what is added meanwhile.
  for (const unit of units) {
    const parent = changed.has(`App/${unit}`) && apps.find(({ name }) => name === unit)?.parent;
    if (parent) units.add(parent);
  }
  return units;
}

/**
 * The part of `authorize` for the plan of an earlier revision, to which only the failed units go back. All others wait,
 * and so stay at their accepted revision, as do the Installation and the Policies.
 */
export function rollbackWaits(
  plan: Plan,
  failed: string[],
): { ofStep(step: Step): Wait | undefined; ofApps: Map<string, Wait> } {
  const units = rollbackUnits(plan, failed);
  const goesBack = (step: Step): boolean => units.has(step.app ?? '') && !acceptsSafeguard(step);
  return {
    ofStep: (step) => (step.cause !== 'repository' || goesBack(step) ? undefined : stays),
    ofApps: new Map(plan.apps?.flatMap(({ name }) => (units.has(name) ? [] : [[name, stays] as const]))),
  };
}
