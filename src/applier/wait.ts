import type { Obstacle } from '../state/status.ts';

/** Why a step, an App or a commit does not run. */
export interface Wait {
  reason:
    | Obstacle['type']
    | 'other-installations'
    | 'shadow'
    | 'not-head'
    | 'not-selected'
    | 'not-rolled-back'
    | 'in-flight'
    | 'terminating'
    | 'drift-reported'
    | 'backing-off';
  message: string;
  remedy?: string;
  /** The step that it waits for, where the reason is that step's. */
  behind?: string;
}
