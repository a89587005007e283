import type { Step } from '../model/plan.ts';
import type { ReviewRecord } from './record.ts';

export interface Merged {
  record: ReviewRecord;
  /** The cluster has accepted a revision that contains it, so some of its steps may have run. */
  hasStarted: boolean;
}

export type Compared = Pick<Step, 'id' | 'action' | 'cause' | 'digest' | 'operation'>;

const differencesNamed = 8;

/** Why the plan is not what these pull requests showed, if it is not. They come in the order of their merges. */
export function whyUnreviewed(plan: { steps: Compared[] }, merged: Merged[]): string | undefined {
  const expected = new Map<string, { digest: string; carriesUnshown: boolean } & Merged>();
  for (const one of merged) {
    const { undone, steps, carried } = one.record;
    for (const id of undone) expected.delete(id);
    for (const [id, digest] of Object.entries(steps)) {
      const [below, earlier] = [carried?.[id], expected.get(id)];
      const carriesUnshown = !!below && (earlier?.digest !== below || earlier.carriesUnshown);
      expected.set(id, { digest, carriesUnshown, ...one });
    }
  }
  const steps = plan.steps.filter(({ cause }) => cause === 'repository');
  const stepless = new Set(merged.flatMap(({ record }) => record.declarations ?? []));
  const differences = steps.flatMap(({ id, action, digest, operation }) => {
    const shown = expected.get(id);
    if (!shown && stepless.has(id) && (operation?.type === 'accept' || operation?.type === 'record')) return [];
    if (!shown) return `${action} ${id} was not shown`;
    if (shown.carriesUnshown) return `${action} ${id} also holds a change that no pull request made`;
    return shown.digest === digest
      ? []
      : `${action} ${id} differs from what pull request ${shown.record.number} showed`;
  });
  // A missing step is a difference too: a Deployment without its NetworkPolicy is not what was reviewed.
  const planned = new Set(steps.map(({ id }) => id));
  for (const [id, { record, hasStarted }] of expected) {
    if (!hasStarted && !planned.has(id))
      differences.push(`${id} was shown on pull request ${record.number}, and is no longer planned`);
  }
  if (differences.length === 0) return undefined;

  const rest = differences.length - differencesNamed;
  const named = [...differences.slice(0, differencesNamed), ...(rest > 0 ? [`and ${rest} more`] : [])].join('; ');
  const lead = merged.length > 0 ? 'The plan is not what was reviewed' : 'No pull request has shown this plan';
  return `${lead}: ${named}.`;
}
