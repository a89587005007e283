import type { LiveReader } from '../kube/client.ts';
import type { Plan, Step } from '../model/plan.ts';
import { encodeRecord, type RecordObject, readRecord } from './record.ts';
import type { InstallationRef } from './stored.ts';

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
  installationRef: InstallationRef,
  part: string,
  plan: Plan,
  wrap: (stored: StoredPlan) => unknown = (stored) => stored,
): RecordObject {
  const steps = plan.steps.map(({ operation: _, precondition: __, shapedBy: ___, ...step }): Step => step);
  let stored: StoredPlan = {
    ...plan,
    candidate: plan.candidate && { ...plan.candidate, declarations: [] },
    steps,
    facts: {},
    health: [],
  };
  let diffs = steps.findLastIndex(({ diff }) => diff !== '') + 1;
  for (let kept = Math.max(steps.length, plan.problems.length, plan.verdicts.length); ; ) {
    const object = encodeRecord(installationRef, part, wrap(stored));
    const share = sizeLimit / (object.binaryData?.['json.gz']?.length ?? 0);
    if (share >= 1 || kept === 0) return object;
    // Each attempt compresses the whole plan, so they aim well below the limit.
    if (diffs > 0) diffs = Math.floor((diffs * share) / 4);
    else kept = Math.floor(kept * share * 0.8);
    const message = `Of ${steps.length} steps, ${Math.min(kept, steps.length)} could be stored, ${diffs} with their diff.`;
    stored = {
      ...stored,
      shortened: true,
      waiting: {},
      steps: steps.slice(0, kept).map((step, index) => (index < diffs ? step : { ...step, diff: '' })),
      verdicts: plan.verdicts.slice(0, kept),
      problems: plan.problems.slice(0, kept),
      notices: [{ message: `${message} "trimtab plan" shows them all.` }],
    };
  }
}

/** The plan that `Status.pending` speaks of. */
export function readPendingPlan(live: LiveReader, installationRef: InstallationRef): Promise<StoredPlan | undefined> {
  return readRecord(live, installationRef, 'pending');
}
