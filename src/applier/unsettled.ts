import type { StepResult } from '../model/event.ts';
import type { Step } from '../model/plan.ts';
import { messageOf } from '../model/problem.ts';
import { refOfEntry } from '../planner/survey.ts';
import type { State } from '../state/state.ts';
import type { Run } from './run.ts';

/** The objects that an earlier apply waited for in vain, and that this plan leaves alone. A retry must not pass for success. */
export function unsettledIn({ inventory }: State, steps: Step[]): string[] {
  const planned = new Set(steps.map(({ id }) => id));
  return [...inventory].filter(([key, { unsettled }]) => unsettled && !planned.has(key)).map(([key]) => key);
}

export function markUnsettled(state: State, key: string, unsettled: boolean): void {
  const entry = state.inventory.get(key);
  if (entry) state.setEntry(key, { ...entry, unsettled: unsettled || undefined });
}

/** Gives a result for each that is still not healthy. */
export async function awaitUnsettled({ state, waiter }: Run, keys: string[]): Promise<StepResult[]> {
  const results = keys.map(async (key): Promise<StepResult[]> => {
    const entry = state.inventory.get(key);
    if (!entry) return [];
    try {
      await waiter.object({ target: refOfEntry(key, entry), gate: 'healthy', mayVanish: true });
      markUnsettled(state, key, false);
      return [];
    } catch (error) {
      return [{ step: key, outcome: 'unhealthy', message: messageOf(error) }];
    }
  });
  return (await Promise.all(results)).flat();
}
