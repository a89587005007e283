import type { Gate } from './health.ts';
import type { Step } from './plan.ts';

export type StepOutcome =
  | 'done'
  | 'failed'
  /** Written, but not healthy in time. */
  | 'unhealthy'
  /** It was not authorized to run, or it deletes what a suspended rollout still uses. */
  | 'held'
  /** It needs a step that failed, or the run was stopped first. */
  | 'skipped';

export interface StepResult {
  step: string;
  outcome: StepOutcome;
  /** For `done`: that its object is suspended, or what was assumed of its health. */
  message?: string;
}

export type ApplyEvent =
  | { type: 'started' | 'resumable'; step: Step }
  /** `isHealthy`: the server's answer to the write was, so there is nothing to wait for. */
  | { type: 'applied'; step: Step; isHealthy?: boolean }
  | { type: 'waiting'; step: Step; gate: Gate; reason: string }
  /** Of an object that uses the step's, by its key. Without a reason, the wait for it is over. */
  | { type: 'watching'; step: Step; user: string; reason?: string }
  | { type: 'progress'; step: Step; message: string }
  | { type: 'finished'; step: Step; outcome: StepOutcome; message?: string };
