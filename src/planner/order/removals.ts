import { groupBy } from '../../model/group-by.ts';
import { crdGroupKind, groupKindOf, type KubeObject, keyOf, refOf } from '../../model/object.ts';
import { isAggregatedInto, referencesOf } from '../../model/references.ts';
import { definedKind } from '../desired/kinds.ts';
import { type Draft, isDeletion } from '../draft.ts';
import type { Planning } from '../planning.ts';
import { backendsOf, servicesBehind } from './backends.ts';
import { hard, type NeedEdge, type PreferenceEdge, preference, soft } from './edge.ts';

/** The objects that pruning deletes, by step id. */
export function prunedObjects(drafts: Draft[]): Map<string, KubeObject> {
  const pruned = drafts.filter((draft) => isDeletion(draft) && draft.step.operation?.type === 'remove');
  return new Map(pruned.flatMap(({ step, before }) => (before ? [[step.id, before]] : [])));
}

/** Removal runs in reverse: an object goes after whatever used it has gone, or has moved on to something else. */
export function usersGoFirst({ state }: Planning, drafts: Draft[], unplanned: KubeObject[]): NeedEdge[] {
  const pruned = prunedObjects(drafts);
  if (pruned.size === 0) return [];
  const objects = [...pruned.values()];
  const definitions = new Map(
    [...pruned].flatMap(([id, object]) => (groupKindOf(object) === crdGroupKind ? [[definedKind(object), id]] : [])),
  );
  const deletionsUsedBy = (id: string, user: KubeObject): string[] =>
    [
      ...referencesOf(user),
      ...(state.inventory.get(id)?.dependsOn ?? []),
      ...servicesBehind(user),
      ...(servicesBehind(user).length > 0 ? backendsOf(user, objects).map((backend) => keyOf(refOf(backend))) : []),
      ...(user.aggregationRule
        ? objects
            .filter((one) => isAggregatedInto(one, user))
            .map(refOf)
            .map(keyOf)
        : []),
      `Namespace/${user.metadata.namespace}`,
      definitions.get(groupKindOf(user)) ?? '',
    ].filter((used) => pruned.has(used) && used !== id);

  return [
    ...drafts.flatMap(({ step, before }) => {
      const gate = step.operation?.type === 'apply' ? 'healthy' : 'applied';
      return before ? deletionsUsedBy(step.id, before).map((used) => soft(used, step.id, gate)) : [];
    }),
    // An object that could not be planned stays as it is, and so must what it uses.
    ...unplanned.flatMap((object) => {
      const key = keyOf(refOf(object));
      return deletionsUsedBy(key, object).map((used) => hard(used, key));
    }),
  ];
}

/** A changed CRD may stop serving the version in which its objects are to be deleted. */
export function deletionsBeforeSchemaChanges(drafts: Draft[]): PreferenceEdge[] {
  const byKind = groupBy(prunedObjects(drafts), ([, object]) => groupKindOf(object));
  if (byKind.size === 0) return [];
  return drafts.flatMap(({ step, after }) =>
    after?.spec && groupKindOf(after) === crdGroupKind
      ? (byKind.get(definedKind(after)) ?? []).map(([id]) => preference(step.id, id))
      : [],
  );
}
