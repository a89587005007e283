import type { Outputs } from '../../model/output.ts';
import type { HookRun } from '../../planner/hooks/hook.ts';
import type { Task } from '../../planner/module-task.ts';
import type { LookupsInput, LookupsObserved } from './lookup/task.ts';
import type { Revision } from './revision.ts';

/** Records a revision of a release, before any of it runs. */
export interface RevisionInput {
  type: 'revision';
  revision: Revision;
}

export interface HookInput extends HookRun {
  type: 'hook';
  /** The release's id, which also names the task whose outputs the object may refer to. */
  release: string;
}

/** A revision observes the outputs that it is to store, and a hook the UID of the object that now has its name. */
export type ChartTask = Task<RevisionInput | HookInput | LookupsInput, Outputs | string | LookupsObserved>;
