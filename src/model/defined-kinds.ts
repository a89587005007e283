import { objectsAt, parseJson, valueAt } from './json.ts';
import { crdGroupKind, groupKindOf, type KindRef } from './object.ts';
import type { Manifest } from './repository.ts';

export interface DefinedKind extends KindRef {
  plural: string;
  namespaced: boolean;
}

export function isDefinition(ref: KindRef): boolean {
  return ref.kind === 'CustomResourceDefinition' && groupKindOf(ref) === crdGroupKind;
}

/** One for each version that a CRD serves. A malformed one gives what it can: the planner reports it. */
export function kindsDefinedBy(definition: unknown): DefinedKind[] {
  const field = (...path: string[]): string => String(valueAt(definition, ['spec', ...path]));
  return objectsAt(definition, 'spec', 'versions')
    .filter(({ served }) => served)
    .map(({ name }) => ({
      apiVersion: `${field('group')}/${name}`,
      kind: field('names', 'kind'),
      plural: field('names', 'plural'),
      namespaced: field('scope') === 'Namespaced',
    }));
}

/** CRDs are large, and an agent plans the same manifests again and again. */
const known = new WeakMap<Manifest, DefinedKind[]>();

export function kindsDefinedIn(manifests: readonly Manifest[]): DefinedKind[] {
  return manifests.filter(isDefinition).flatMap((manifest) => {
    const kinds = known.get(manifest) ?? kindsDefinedBy(parseJson(manifest.json));
    known.set(manifest, kinds);
    return kinds;
  });
}
