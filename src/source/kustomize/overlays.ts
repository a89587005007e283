import { isJsonObject, objectsAt } from '../../model/json.ts';
import type { OverlayEntry } from '../../model/repository.ts';
import type { Job } from './job.ts';
import type { Kustomization } from './kustomization.ts';

/** The `images` and targeted `patches` of the kustomizations above a file. They never see what a declaration in it makes. */
export function overlaysAbove(file: string, job: Job): OverlayEntry[] {
  const listing = job.kustomizations.filter(({ inputs }) => inputs.some((input) => input.file === file));
  return withIncluders(listing, job).flatMap(entriesOf);
}

/** These kustomizations, and all that act on their objects. */
export function withIncluders(listing: Kustomization[], { kustomizations }: Job): Kustomization[] {
  const above = new Set(listing);
  for (const { file: inner } of above) for (const one of kustomizations) if (one.bases.includes(inner)) above.add(one);
  // A component acts on all that the kustomization which includes it has gathered.
  for (const { bases } of above)
    for (const one of kustomizations) if (one.content.kind === 'Component' && bases.includes(one.file)) above.add(one);
  return [...above];
}

function entriesOf({ content, locate }: Kustomization): OverlayEntry[] {
  return (['images', 'patches', 'patchesJson6902'] as const).flatMap((key) =>
    objectsAt(content, key).flatMap((entry, index): OverlayEntry[] => {
      const at = () => locate([key, index]);
      if (key === 'images') return [{ field: key, value: entry, locate: at }];
      return isJsonObject(entry.target) ? [{ field: 'patches', value: { target: entry.target }, locate: at }] : [];
    }),
  );
}
