// All that the oracle is told. Times are those of `Date.now()`, which the API server shares.
import type { Tree } from './units.ts';

export type Approval = 'auto' | 'manual' | 'reviewed';

/** It took effect at some moment of this span. */
export interface Span {
  from: number;
  until: number;
}

export interface Commit extends Span {
  revision: string;
  tree: Tree;
  /** When staging began to report it as healthy. */
  promotedAt?: number;
}

/** A new version of a unit that changes without a commit. */
export interface Input extends Span {
  unit: string;
  version: string;
}

/** `trimtab rollback`, and the command that ended it. */
export interface Pin {
  revision: string;
  begin: Span;
  end: Span;
}

/** A step as a person saw it. */
export interface ShownStep {
  target: string;
  diff: string;
  /** It was shown as held, and the person let it through. */
  isLifted?: boolean;
}

/** An approval, a `resume`, a `rollback`, or the merge of a pull request, with what had been shown for it. */
export interface Consent {
  at: number;
  /** When the command had ended, if it first had the agent make the plan. */
  givenBy?: number;
  revision: string;
  steps: ShownStep[];
}

export interface Write {
  at: number;
  object: string;
  /** A mark, or `absent`. Undefined where the request does not say which version it is for. */
  content?: string;
  isDeletion?: boolean;
  hasSucceeded: boolean;
}

export interface HistoryEntry extends Span {
  /** Of the steps that it does not report as held. */
  targets: string[];
}

export interface Timeline {
  approval: Approval;

  // What the test did.
  commits: Commit[];
  inputs: Input[];
  pins: Pin[];
  consents: Consent[];
  /** From the end of `trimtab suspend` to the start of `trimtab resume`. */
  suspensions: Span[];
  closedWindows: Span[];
  handEdits: (Span & { object: string })[];
  joins: { at: number; object: string }[];
  /** When the record of what is accepted was deleted while no agent ran. */
  losses: number[];
  /** While an injected fault kept a write, or the news of a command, on its way. */
  stalls: Span[];
  /** When each process of the agent was started, or was left to take over from a frozen one. */
  starts: number[];
  /** From a SIGTERM to the end of that process. */
  shutdowns: Span[];

  // What the agent did, by the logs of the API server and the stand-ins.
  writes: Write[];
  /** The writes that a frozen leader sent when it woke, after another had taken over. */
  lateWrites: { at: number; request: string }[];
  /** The marks that its Defaults filled into the test's dry runs. */
  answers: { at: number; mark: string }[];
  history: HistoryEntry[];
  /** Its status. That can only make the oracle allow less: it ends a race, a consent, or an older version's time. */
  reports: { at: number; head?: string; synced?: string }[];
}
