import pLimit from 'p-limit';
import { groupBy } from '../model/group-by.ts';
import { type KindRef, type KubeObject, keyOf, type ObjectRef, refOf } from '../model/object.ts';
import type { Scope } from '../model/settings.ts';
import type { LiveReader } from './client.ts';

/** Present, absent, or unknown. */
export type Observation =
  { object: KubeObject | undefined; error?: undefined } | { object?: undefined; error: unknown };

export interface ReadOptions {
  scope: Scope;
  /** Narrows lists. An object that lacks the label is then reported absent. */
  labelSelector?: string;
  /** Up to this many objects of a kind are read one by one, which is cheaper than a list of an unknown size. */
  getUpTo: number;
}

/** A broken API is reported soon, so that the rest can go on. */
const retries = 2;

/** Reads objects in few requests. `visit` hears of each exactly once, as it arrives, so that none need be kept. */
export async function readMany(
  live: LiveReader,
  refs: Iterable<ObjectRef>,
  { scope, labelSelector, getUpTo }: ReadOptions,
  visit: (key: string, observation: Observation) => void,
): Promise<void> {
  const limit = pLimit(32);

  const get = async (ref: ObjectRef): Promise<void> => {
    const observation = await live.get(ref, { retries }).then(
      (object) => ({ object }),
      (error: unknown) => ({ error }),
    );
    visit(keyOf(ref), observation);
  };

  const list = async (wanted: ObjectRef[], namespace: string | undefined): Promise<void> => {
    const missing = new Set(wanted.map(keyOf));
    let rest: Observation = { object: undefined };
    try {
      for await (const { items } of live.pages(wanted[0] as KindRef, { namespace, labelSelector, retries })) {
        for (const object of items) {
          const key = keyOf(refOf(object));
          if (missing.delete(key)) visit(key, { object });
        }
      }
    } catch (error) {
      rest = { error };
    }
    for (const key of missing) visit(key, rest);
  };

  const everywhere = scope.mode === 'AllNamespaces';
  const mayListAcross = everywhere && (labelSelector !== undefined || scope.excludeNamespaces.length === 0);
  const reads = [...groupBy(refs, (ref) => `${ref.apiVersion}/${ref.kind}`).values()].flatMap((ofKind) => {
    const byNamespace = groupBy(ofKind, (ref) => ref.namespace ?? '');
    if (ofKind.length <= getUpTo || (byNamespace.has('') && !everywhere)) return ofKind.map((ref) => limit(get, ref));
    if (mayListAcross && byNamespace.size > 3) return limit(list, ofKind, undefined);
    return [...byNamespace].map(([namespace, wanted]) => limit(list, wanted, namespace || undefined));
  });
  await Promise.all(reads);
}

/** As `readMany`, keeping everything, by key. */
export async function readAll(
  live: LiveReader,
  refs: Iterable<ObjectRef>,
  scope: Scope,
): Promise<Map<string, Observation>> {
  const observations = new Map<string, Observation>();
  await readMany(live, refs, { scope, getUpTo: 100 }, (key, observation) => observations.set(key, observation));
  return observations;
}
