import { groupBy } from '../../model/group-by.ts';
import { describe } from '../../model/object.ts';
import type { Step } from '../../model/plan.ts';
import { changesIn } from '../words.ts';
import { code, prose } from './escape.ts';
import type { Item } from './layout.ts';

/** A sentence for each declaration that changes, with the number of steps that it causes. */
export function purposeItems(steps: Step[]): Item[] {
  const caused = groupBy(
    steps.flatMap((step) => step.causedBy?.map((id) => ({ id, step })) ?? []),
    ({ id }) => id,
  );
  return steps.flatMap(({ id, target, purpose }) => {
    if (!purpose) return [];
    const changes = changesIn(caused.get(id)?.flatMap(({ step }) => (step.id === id ? [] : step)) ?? []);
    return { line: `${code(describe(target))}: ${prose(purpose)}${changes && ` (${changes})`}` };
  });
}
