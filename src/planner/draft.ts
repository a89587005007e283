import type { LiveReader } from '../kube/client.ts';
import type { Discovery } from '../kube/discovery.ts';
import { digestOf } from '../model/digest.ts';
import type { Json } from '../model/json.ts';
import type { KubeObject } from '../model/object.ts';
import type { Step } from '../model/plan.ts';
import { formatPosition, type Notice, type Position, type Problem } from '../model/problem.ts';
import type { Settings } from '../model/settings.ts';
import type { State } from '../state/state.ts';
import type { StepDetails } from './module.ts';

/** What the stages of one plan share. */
export interface Planning {
  installation: string;
  settings: Settings;
  state: State;
  live: LiveReader;
  discovery: Discovery;
  problems: Problem[];
  notices: Notice[];
}

/** A step while it is being planned, with what it is made from. Only the step leaves the planner. */
export interface Draft {
  step: Step;
  position?: Position;
  /** What the digest covers besides the step's id, action and risks. */
  covers: unknown;
  /** The target, if it is a Kubernetes object. */
  before?: KubeObject;
  after?: KubeObject;
  /** What policies see of any other target. */
  values?: { before?: Json; after?: Json };
}

type Essentials = Pick<Step, 'id' | 'action' | 'target' | 'cause'> & Partial<Step>;

/** `diff` is called when the diff is first read: a large apply shows few of them. */
export function newStep(essentials: Essentials, details: StepDetails, diff: () => string): Step {
  const { id, action, target, cause, risks = [], ...rest } = essentials;
  let text: string | undefined;
  return {
    id,
    action,
    target,
    cause: details.cause ?? cause,
    source: details.position && formatPosition({ ...details.position, column: undefined }),
    group: details.group,
    needs: [...(details.needs ?? [])],
    risks: [...risks, ...(details.risks ?? [])],
    heldBy: [],
    digest: '',
    get diff(): string {
      text ??= diff();
      return text;
    },
    ...rest,
    summary: details.summary ?? rest.summary,
  };
}

/** A restart depends on drift, which must not void an approval. */
export function stepDigest({ step, covers }: Draft): string {
  const risks = new Set(step.risks.map(({ type }) => type).filter((type) => type !== 'restart'));
  return digestOf([step.id, step.action, [...risks].sort(), covers]);
}
