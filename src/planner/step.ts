import { digestOf } from '../model/digest.ts';
import { groupBy } from '../model/group-by.ts';
import type { Findings, Risk, Step, Verdict } from '../model/plan.ts';
import type { State } from '../state/state.ts';
import type { Draft } from './draft.ts';
import type { Prerequisites } from './order/resolver.ts';
import { type Destruction, preciousIn } from './risks/destruction.ts';
import { attributionsIn } from './units/attribution.ts';

/** A draft with all of its risks and findings, and so with its digest. Policies are evaluated on this. */
export type Assessed = Draft & { readonly digest: string };

/** What the rules have found out about the steps, each by step id. */
interface Assessments {
  risks?: ReadonlyMap<string, Risk[]>;
  findings?: ReadonlyMap<string, Findings>;
  destruction?: ReadonlyMap<string, Destruction>;
  users?: ReadonlyMap<string, string[]>;
}

export function assess(state: State, drafts: Draft[], assessments: Assessments = {}): Assessed[] {
  const { risks, findings, destruction, users } = assessments;
  const attributionOf = attributionsIn(state, drafts);
  return drafts.map((draft) => {
    const { step } = draft;
    const [added, found, usedBy] = [risks?.get(step.id), findings?.get(step.id), users?.get(step.id)];
    const alsoDeletes = destruction?.get(step.id)?.alsoDeletes;
    const allRisks = added ? [...step.risks, ...added] : step.risks;
    const digest = stepDigest(draft, allRisks, preciousIn(alsoDeletes));
    const { cause, causedBy } = attributionOf(draft, digest);
    const isAmended = added || found || alsoDeletes || usedBy || cause !== step.cause || causedBy !== step.causedBy;
    return {
      digest,
      ...draft,
      step: isAmended ? { ...step, cause, causedBy, risks: allRisks, findings: found, alsoDeletes, usedBy } : step,
    };
  });
}

/**
 * The digest leaves out the risk of a restart: that depends on drift, which must not void an approval. It covers the
 * data that goes along with a deletion, and not the pods.
 */
function stepDigest({ step, covers }: Draft, risks: Risk[], precious: string[]): string {
  const types = new Set(risks.map(({ type }) => type).filter((type) => type !== 'restart'));
  return digestOf([step.id, step.action, [...types].sort(), covers, ...precious]);
}

/** The only place that makes a `Step`. Spreading one computes its diff, so avoid that. */
export function buildSteps(
  drafts: Assessed[],
  verdicts: Verdict[],
  prerequisites?: ReadonlyMap<string, Prerequisites>,
): Step[] {
  const holds = groupBy(
    verdicts.filter(({ effect }) => effect === 'hold'),
    ({ step }) => step,
  );
  return drafts.map(({ step, digest, diff }) => {
    const { id, action, target, cause, source, group, needs: declared, risks, ...rest } = step;
    const { needs = declared, awaits, after } = prerequisites?.get(id) ?? {};
    return {
      id,
      action,
      target,
      cause,
      source,
      group,
      needs,
      risks,
      heldBy: holds.get(id)?.map(({ policy }) => policy) ?? [],
      digest,
      get diff(): string {
        return diff();
      },
      ...rest,
      awaits,
      after,
    };
  });
}
