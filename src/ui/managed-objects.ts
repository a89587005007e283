import { groupBy } from '../model/group-by.ts';
import type { InventoryEntry } from '../model/operation.ts';
import { objectKeyOf } from '../model/step-id.ts';
import { refOfEntry } from '../planner/live/changed-objects.ts';
import type { ManagedObject } from './sections.ts';

/** Each object once, though the inventory has an entry for each partial apply of it. */
export function managedObjectsIn(inventory: ReadonlyMap<string, InventoryEntry>): ManagedObject[] {
  const sorted = [...inventory].sort(([left], [right]) => (left < right ? -1 : 1));
  return [...groupBy(sorted, ([key]) => objectKeyOf(key))].map(([id, entries]) => {
    const all = (pick: (entry: InventoryEntry) => string | string[] | undefined): string | undefined =>
      [...new Set(entries.flatMap(([, entry]) => pick(entry) ?? []))].join(', ') || undefined;
    return {
      id,
      ...refOfEntry(...(entries[0] as [string, InventoryEntry])),
      file: all(({ file }) => file),
      module: all(({ module }) => module),
      app: all(({ app }) => app),
      declaredBy: all(({ declaredBy }) => declaredBy),
    };
  });
}
