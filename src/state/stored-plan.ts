import type { LiveReader } from '../kube/client.ts';
import type { Plan, Step } from '../model/plan.ts';
import { encodeRecord, type RecordObject, readRecord } from './record.ts';
import type { Home } from './stored.ts';

/** A plan to read, not to apply: it has no operations, and so no secret values. */
export interface StoredPlan extends Plan {
  /** Set when it had to be shortened to fit in one object. A notice says how. */
  shortened?: true;
}

/** The answer to `Control.preview`. */
export interface Preview {
  id: string;
  plan?: StoredPlan;
  error?: string;
}

/** A ConfigMap holds 1 MiB, which is a third more in base64. */
const sizeLimit = 1_200_000;

/** Encodes `wrap(plan)`. If that is too large the diffs go, from the last step backwards, and then the steps. */
export function encodeWithPlan(
  home: Home,
  part: string,
  plan: Plan,
  wrap: (stored: StoredPlan) => unknown = (stored) => stored,
): RecordObject {
  const steps = plan.steps.map(({ operation: _, precondition: __, ...step }): Step => step);
  let stored: StoredPlan = {
    ...plan,
    candidate: plan.candidate && { ...plan.candidate, declarations: [] },
    steps,
    facts: {},
    health: [],
  };
  for (let diffs = steps.length, kept = Math.max(steps.length, plan.problems.length, plan.verdicts.length); ; ) {
    const object = encodeRecord(home, part, wrap(stored));
    if ((object.binaryData?.['json.gz']?.length ?? 0) <= sizeLimit || kept === 0) return object;
    if (diffs > 0) diffs >>= 2;
    else kept >>= 1;
    const message = `Of ${steps.length} steps, ${Math.min(kept, steps.length)} could be stored, ${diffs} with their diff.`;
    stored = {
      ...stored,
      shortened: true,
      steps: steps.slice(0, kept).map((step, index) => (index < diffs ? step : { ...step, diff: '' })),
      verdicts: plan.verdicts.slice(0, kept),
      problems: plan.problems.slice(0, kept),
      notices: [{ message: `${message} "trimtab plan" shows them all.` }],
    };
  }
}

/** The plan that `Status.pending` speaks of. */
export function readPendingPlan(live: LiveReader, home: Home): Promise<StoredPlan | undefined> {
  return readRecord(live, home, 'pending');
}
