import type { InventoryEntry } from '../model/operation.ts';
import type { Step } from '../model/plan.ts';
import type { Memo } from '../state/memos.ts';
import type { ModuleRun } from './desired/run-modules.ts';
import type { PlannedObjects } from './objects.ts';
import type { Planning } from './planning.ts';
import { lapsedRecords } from './policy/step-records.ts';

/** Changes to the state that touch nothing else, and so are no steps. Any apply of the plan makes them. */
export interface Housekeeping {
  entries: Map<string, InventoryEntry | undefined>;
  tasks: { module: string; id: string }[];
  records: { module: string; key: string }[];
  memos?: Memo[];
}

export function housekeepingFor(
  { state }: Planning,
  {
    runs,
    objects,
    steps,
    syncs,
    hasProblems,
  }: {
    runs: ModuleRun[];
    objects: PlannedObjects;
    steps: Step[];
    syncs?: Pick<Housekeeping, 'tasks' | 'records'> & { forget: string[] };
    hasProblems: boolean;
  },
): Housekeeping {
  const planned = runs.filter(({ failed }) => !failed);
  // A problem can hide a step, whose record must not lapse.
  const isComplete = !hasProblems && objects.unchecked.size === 0 && planned.length === runs.length;
  return {
    entries: new Map([
      ...objects.entries,
      ...[...objects.forget, ...(syncs?.forget ?? [])].map((key) => [key, undefined] as const),
    ]),
    tasks: planned
      .flatMap(({ name, context, result }) => {
        const journal = state.journal(name);
        const isGone =
          context.declarations.length + context.inventory.size + context.records.size + (result.tasks?.length ?? 0) ===
          0;
        const ids = isGone ? [...journal.keys()] : (result.forget ?? []).filter((id) => journal.has(id));
        return ids.map((id) => ({ module: name, id }));
      })
      .concat(syncs?.tasks ?? []),
    memos: planned.flatMap(({ name, result }) => (result.memos ?? []).map((memo) => ({ ...memo, module: name }))),
    records: [
      ...planned.flatMap(({ name, result }) =>
        (result.dropRecords ?? []).filter((key) => state.records(name).has(key)).map((key) => ({ module: name, key })),
      ),
      ...(syncs?.records ?? []),
      ...(isComplete ? lapsedRecords(state, steps) : []),
    ],
  };
}
