import { controlled } from '../../health/built-in.ts';
import { ReferenceIndex } from '../../model/custom-references.ts';
import { groupBy } from '../../model/group-by.ts';
import { groupKindOf, isBuiltIn, type ObjectRef } from '../../model/object.ts';
import { type Desired, objectOf } from '../desired/desired.ts';
import type { Draft } from '../draft.ts';
import { usedByPods } from '../live/old-pods.ts';
import type { Planning } from '../planning.ts';

/** Up to this many names, searching a manifest's text for them costs less than parsing it. */
const fewNames = 20;

/** By step id, the keys of the running objects that a changed ConfigMap, Secret, account or claim can break. */
export function usersOfWrites({ state }: Planning, drafts: Draft[], desired: Desired[]): Map<string, string[]> {
  const writes = drafts.flatMap(({ step: { id, target, cause, operation } }) =>
    operation?.type === 'apply' && cause !== 'drift' && usedByPods.includes(target.kind)
      ? { id, ref: target as ObjectRef }
      : [],
  );
  if (writes.length === 0) return new Map();
  const index = new ReferenceIndex(writes);
  const byNamespace = groupBy(writes, ({ ref }) => ref.namespace ?? '');
  const mayUseOne = ({ ref, json }: Desired): boolean => {
    // A custom resource may refer to another namespace.
    const inReach = isBuiltIn(ref) ? byNamespace.get(ref.namespace ?? '') : writes;
    if (!inReach || !keepsRunning(ref)) return false;
    return inReach.length > fewNames || inReach.some((write) => json.includes(write.ref.name));
  };
  const uses = desired
    .filter((one) => one.id === one.key && state.inventory.get(one.key)?.uid && mayUseOne(one))
    .flatMap((user) =>
      index.usedBy(objectOf(user)).flatMap(({ item, isCertain }) => (isCertain ? { id: item.id, user: user.key } : [])),
    );
  return new Map(
    [...groupBy(uses, ({ id }) => id)].map(([id, its]) => [id, [...new Set(its.map(({ user }) => user))].sort()]),
  );
}

/** A Job has had its run, and no health of Kubernetes' other kinds depends on what they refer to. */
function keepsRunning(ref: ObjectRef): boolean {
  return !isBuiltIn(ref) || ref.kind === 'Pod' || groupKindOf(ref) in controlled;
}
