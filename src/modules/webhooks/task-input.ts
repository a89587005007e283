import type { ObjectRef } from '../../model/object.ts';
import type { Task } from '../../planner/module-task.ts';
import type { ServiceRef } from './registration.ts';

/** What the module's tasks do. `id` is that of a certificate. */
export type TaskInput =
  | { type: 'issue'; id: string; namespace: string; name: string; hosts: string[]; validity: number; overlap: number }
  | { type: 'read-ca'; id: string; namespace: string; name: string; caKey: string }
  | { type: 'settle' }
  | { type: 'restart'; id: string; since: string; workloads: ObjectRef[] }
  | { type: 'end-conversion'; crd: string }
  | AwaitInput;

export type InputOf<Type> = Extract<TaskInput, { type: Type }>;

interface AwaitInput {
  type: 'await';
  /** Of the registration. */
  id: string;
  service?: ServiceRef;
  /** The configuration that cert-manager must have given a CA. */
  injected?: ObjectRef;
  /** What every replica of the agent must serve. `certificate` is the id of one. */
  rule?: { name: string; digest: string; certificate: string };
}

/** The objects that a task has to know of, as the plan found them. */
interface Affected {
  /** The configurations that trust a certificate. */
  consumers?: ObjectRef[];
}

export type WebhookTask = Task<TaskInput, Affected>;
