import type { KubeClient } from '../kube/client.ts';
import type { Gate } from '../model/health.ts';
import type { Json } from '../model/json.ts';
import type { ObjectRef } from '../model/object.ts';
import type { Outputs } from '../model/output.ts';
import type { Action, Target } from '../model/plan.ts';
import type { Settings } from '../model/settings.ts';
import type { StepDetails } from './module.ts';

/** A step of the module's own kind. `Work` and `Seen` must survive being stored as JSON. */
export interface Task<Work = Json, Seen = Json> extends StepDetails {
  /** Stable, and unique across modules: `Kind/name/what`. */
  id: string;
  action: Action;
  target: Target;
  /** Shown as the diff, and to policies. */
  before?: Json;
  after?: Json;
  /** What `execute` is to do. The digest covers it. */
  input: Work;
  /** What `check` and `execute` need to know of live state. The digest leaves it out. */
  observed?: Seen;
  /** Journalled: once finished it is left out of every plan, and once interrupted it is held. */
  once?: boolean;
  /** It runs only if one of the steps that it comes after has failed. */
  onFailure?: true;
  /** It does not run while one of these steps waits, although it does not need them. */
  waitsWith?: string[];
  /** It bears on its target alone, so it may start while other such tasks of the module run. */
  independent?: true;
  /** `input` holds secret values. */
  sensitive?: boolean;
}

export type AnyTask = Task<unknown, unknown>;

/** What a plan keeps of a task, for `check` and `execute`. */
export type PlannedTask<OwnTask extends AnyTask = Task> = Pick<
  OwnTask,
  'id' | 'action' | 'target' | 'input' | 'observed'
>;

/** A task failed, and it is known that running it again is safe. */
export class TaskFailed extends Error {}

/** A task has learned of more work, which must be shown before it runs. What needs the task waits for the next plan. */
export class PlanAgain extends TaskFailed {}

export interface ExecuteContext {
  installation: string;
  settings: Settings;
  client: KubeClient;
  outputs(task: string): Promise<Outputs | undefined>;
  records: ReadonlyMap<string, Json>;
  /** Stores a record, or with `undefined` drops it; resolves once that is durable. It holds no secret value. */
  record(key: string, value: Json | undefined): Promise<void>;
  /** Waits, within the step's timeout, and throws with what is stuck and why. */
  waitFor(target: ObjectRef, gate: Gate | 'gone'): Promise<void>;
  /** Gives up the task's place among those that run at once, for the length of a long wait. */
  idle<T>(wait: () => Promise<T>): Promise<T>;
  /** Throws if the task is no longer to run. Call it before the first write, if that comes after a wait. */
  confirm(): Promise<void>;
  /** From here on the task only waits, and the next plan can take it up again: the agent stops it for other work. */
  resumable(): void;
  progress(message: string): void;
  /** Aborted when the apply is to stop: start no more writes, and throw its reason. */
  stop: AbortSignal;
  /** Aborted when this process may no longer write. */
  signal: AbortSignal;
}
