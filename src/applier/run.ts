import type { HealthChecker } from '../health/checker.ts';
import type { KubeClient } from '../kube/client.ts';
import type { ApplyEvent } from '../model/event.ts';
import type { KubeObject } from '../model/object.ts';
import type { Accepted, Step } from '../model/plan.ts';
import { TrimtabError } from '../model/problem.ts';
import type { Settings } from '../model/settings.ts';
import type { Module } from '../planner/module.ts';
import type { State } from '../state/state.ts';
import type { Waiter } from './waiter.ts';

/** What the steps of one batch share. */
export interface Run {
  installation: string;
  settings: Settings;
  /** What the plan's declaration steps accept. */
  candidate: Accepted;
  state: State;
  /** Sends nothing once the lock is lost. */
  client: KubeClient;
  signal: AbortSignal;
  stop: AbortSignal;
  waiter: Waiter;
  /** How long each wait may take, in milliseconds. */
  timeout: number;
  checker: HealthChecker;
  /** The server's last answer for each object that several steps write. It is the next one's precondition. */
  written: Map<string, KubeObject | undefined>;
  moduleOf(name: string | undefined): Promise<Module>;
  /** Throws if the step is no longer to run. Asked as it starts, and again if it has waited before its first write. */
  confirm(step: Step): Promise<void>;
  emit(event: ApplyEvent): void;
}

/** Frees a step's place among those that run at once while it waits. */
export type Idle = <T>(wait: () => Promise<T>) => Promise<T>;

/** The plan no longer describes the cluster. Nothing of it has been written. */
export class StalePlan extends TrimtabError {
  constructor(reason: string) {
    super(`The plan is stale: ${reason}.`, 'Plan again.');
  }
}

/** A step's target is not as the plan saw it, so the step did not run. */
export class PreconditionFailed extends TrimtabError {}
