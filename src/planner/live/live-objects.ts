import { asManaged, type Observation, readAll } from '../../kube/read-many.ts';
import { groupKindOf, type ObjectRef } from '../../model/object.ts';
import type { Desired } from '../desired/desired.ts';
import { NewNamespaces } from '../diff/new-namespaces.ts';
import type { Planning } from '../planning.ts';

/** What the cluster has under the names of some desired objects. */
export interface LiveObjects {
  /** By key, for each object that was asked for. */
  observations: ReadonlyMap<string, Observation>;
  uids: ReadonlySet<string>;
  newNamespaces: NewNamespaces;
}

const absent: Observation = { object: undefined };

export async function readLiveObjects(
  planning: Planning,
  desired: Desired[],
  sampleCreations: boolean,
): Promise<LiveObjects> {
  const { live, discovery, installation, settings, state } = planning;
  // Any served version counts: the object may exist in another one than this plan's CRD brings.
  const served = desired.filter((one) => discovery.versionsOf(groupKindOf(one.ref)).length > 0);
  const readSome = (some: Desired[]): Promise<Map<string, Observation>> =>
    readAll(live, new Map(some.map(({ key, ref }) => [key, ref])).values(), {
      ...asManaged(installation, settings),
      getUpTo: (ofKind) => worthGetting(state, ofKind),
    });
  // Only new objects are likely to be in a namespace that does not exist, so a repair need not wait to hear of that.
  const early = served.every(({ entryKey }) => state.inventory.get(entryKey)?.uid) ? readSome(served) : undefined;
  const [newNamespaces] = await Promise.all([NewNamespaces.read(planning, desired, sampleCreations), early]);
  const read = await (early ?? readSome(served.filter((one) => !newNamespaces.contain(one))));
  for (const one of served) if (newNamespaces.contain(one)) read.delete(one.key);
  return {
    observations: new Map(desired.map(({ key }) => [key, read.get(key) ?? absent])),
    uids: new Set([...read.values()].flatMap(({ object }) => object?.metadata.uid ?? [])),
    newNamespaces,
  };
}

/** A list by label brings every managed object of the kind, and costs as much as getting a quarter of them by name. */
function worthGetting({ inventory }: Planning['state'], ofKind: ObjectRef[]): number {
  const [few, many] = [10, 100];
  if (ofKind.length <= few) return few;
  const prefix = `${groupKindOf(ofKind[0] as ObjectRef)}/`;
  const managed = [...inventory.keys()].filter((key) => key.startsWith(prefix)).length;
  // More than are managed are new, and a list by label would not find them.
  return ofKind.length > managed ? many : Math.min(managed / 4, many);
}
