import type { Accepted, Plan } from '../../model/plan.ts';
import type { GitCredentials } from '../../source/git-credentials.ts';
import type { SyncSummary } from '../../state/history.ts';
import type { Context } from './context.ts';

export interface ReviewContext extends Context {
  gitCredentials(): GitCredentials;
  /** Has the loop judge the waiting plan again. */
  reconsider(): void;
}

/** Pull requests, as the leader's loop meets them. */
export class Reviews {
  readonly context: ReviewContext;

  constructor(context: ReviewContext) {
    this.context = context;
  }

  /** Resolves after `context.signal` is aborted. */
  async run(): Promise<void> {}

  /** A hook has come, the branch has moved, or live state has. */
  wake(): void {}

  /** Called in every pass. */
  update(_accepted: Accepted | undefined): void {}

  /** Why a plan must wait under `sync.approval: reviewed`; undefined lets it run. */
  async judge(_plan: Plan, _accepted: Accepted): Promise<string | undefined> {
    return 'No pull request has shown this plan.';
  }

  onSynced(_summary: SyncSummary, _plan: Plan): void {}
}
