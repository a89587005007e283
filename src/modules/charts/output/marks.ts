import { annotations } from '../../../model/names.ts';
import { isSecret, type KubeObject } from '../../../model/object.ts';
import { selectorOf } from '../../../model/patch-target.ts';
import { listIn } from '../../../ssa/normalize.ts';
import type { Release } from '../release.ts';
import { movesValues, patchesOf } from './patches.ts';

/** Gives a function that writes `spec.ignore` onto an object, as the annotation that a manifest would have. */
export function ignoreMarker({ spec, namespace }: Release): (object: KubeObject) => void {
  const rules = (spec.ignore ?? []).map(({ target, fields }) => ({ selects: selectorOf(target, namespace), fields }));
  return (object) => {
    const fields = rules.flatMap(({ selects, fields }) => (selects(object) ? fields : []));
    if (fields.length === 0) return;
    const all = new Set([...listIn(object.metadata.annotations?.[annotations.ignore]), ...fields]);
    object.metadata.annotations = { ...object.metadata.annotations, [annotations.ignore]: [...all].join(', ') };
  };
}

/** Gives a test of whether a patch may have put a secret value where a plan would show it. */
export function secretPatchTest(release: Release): (object: KubeObject) => boolean {
  const patches = patchesOf(release);
  // A patch may change the very label that selected its object, so the target is no help here.
  const { images, commonMetadata } = release.spec;
  if (release.declaration.sensitive) return () => patches.length > 0 || !!images?.length || !!commonMetadata;
  return (object) => isSecret(object) && patches.some(movesValues);
}
