import type { Json } from '../model/json.ts';
import type { KubeObject } from '../model/object.ts';
import type { Need, Step } from '../model/plan.ts';
import { formatPosition, type Position } from '../model/problem.ts';
import type { Admission } from './diff/admission.ts';
import type { StepDetails } from './module.ts';

/** What a step is without the rest of the plan. Its `needs` and `risks` are only those that it was declared with. */
export type Outline = Readonly<Omit<Step, 'awaits' | 'after' | 'heldBy' | 'digest' | 'diff'>>;

/** A change that the plan will make, with what it is made from. The rules read drafts; only steps leave the planner. */
export interface Draft {
  readonly step: Outline;
  readonly position?: Position;
  /** Computed when first called: a large apply shows few diffs. */
  readonly diff: () => string;
  /** What the digest covers besides the step's id, action and risks. */
  readonly covers: unknown;
  /** The target, if it is a Kubernetes object. */
  readonly before?: KubeObject;
  readonly after?: KubeObject;
  /** What policies see of any other target. */
  readonly values?: { before?: Json; after?: Json };
  readonly admission?: Admission;
  /** The needs that were inferred along with it. Unlike the step's own, they yield where they would close a cycle. */
  readonly prerequisites?: Need[];
  /** This deletion makes room for a successor, and so cannot wait for it. */
  readonly goesFirst?: true;
}

type Essentials = Pick<Outline, 'id' | 'action' | 'target' | 'cause'> & Partial<Outline>;

/** Joins what the planner found with what the manifest or the module says of the step. */
export function outline(essentials: Essentials, details: StepDetails): Outline {
  const { id, action, target, cause, needs = [], risks = [], ...rest } = essentials;
  return {
    id,
    action,
    target,
    cause: details.cause ?? cause,
    source: details.position && formatPosition({ ...details.position, column: undefined }),
    shapedBy: cause === 'repository' ? details.shapedBy?.() : undefined,
    causedBy: details.causedBy,
    app: details.app ?? details.position?.app,
    group: details.group,
    needs: [...(details.needs ?? []), ...needs],
    risks: [...risks, ...(details.risks ?? [])],
    ...rest,
    summary: details.summary ?? rest.summary,
  };
}

export function lazyDiff(compute: () => string): Draft['diff'] {
  let text: string | undefined;
  return () => {
    text ??= compute();
    return text;
  };
}

export function isDeletion({ step }: Draft): boolean {
  return step.action === 'delete';
}
