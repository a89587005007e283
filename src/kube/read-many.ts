import pLimit from 'p-limit';
import { groupBy } from '../model/group-by.ts';
import { managedBy } from '../model/names.ts';
import { type KindRef, type KubeObject, keyOf, type ObjectRef, refOf } from '../model/object.ts';
import type { Scope } from '../model/settings.ts';
import type { LiveReader } from './client.ts';

/** Present, absent, or unknown. */
export type Observation =
  { object: KubeObject | undefined; error?: undefined } | { object?: undefined; error: unknown };

export interface ReadOptions {
  scope: Scope;
  /** A label selector that most of the objects match. It keeps a crowded cluster's other objects out of the lists. */
  likelyLabel?: string;
  metadataOnly?: boolean;
  /** Up to this many objects of a kind are read one by one, which is cheaper than a list of an unknown size. */
  getUpTo?: number | ((ofKind: ObjectRef[]) => number);
  /** Gets each object that a list by the label finds besides the wanted ones. */
  onOther?(object: KubeObject): void;
}

export function asManaged(installation: string, scope: Scope): ReadOptions {
  return { scope, likelyLabel: managedBy(installation) };
}

/** Few, so that one broken API does not delay the objects of other kinds. */
const retries = 2;

/** Reads objects in few requests. `visit` is called once for each, as it arrives, so that none need be kept. */
export async function readMany(
  live: LiveReader,
  refs: Iterable<ObjectRef>,
  options: ReadOptions,
  visit: (key: string, observation: Observation) => void,
): Promise<void> {
  const { scope, likelyLabel: labelSelector, metadataOnly, getUpTo = 100 } = options;
  const limit = pLimit(32);
  const unlabelled: ObjectRef[] = [];

  const get = async (ref: ObjectRef): Promise<void> => {
    const observation = await live.get(ref, { metadataOnly, retries }).then(
      (object) => ({ object }),
      (error: unknown) => ({ error }),
    );
    visit(keyOf(ref), observation);
  };

  const list = async (wanted: ObjectRef[], namespace: string | undefined): Promise<void> => {
    const missing = new Map(wanted.map((ref) => [keyOf(ref), ref]));
    let rest: Observation = { object: undefined };
    try {
      for await (const { items } of live.pages(wanted[0] as KindRef, {
        namespace,
        labelSelector,
        metadataOnly,
        retries,
      })) {
        for (const object of items) {
          const key = keyOf(refOf(object));
          if (missing.delete(key)) visit(key, { object });
          else options.onOther?.(object);
        }
      }
    } catch (error) {
      rest = { error };
    }
    for (const [key, ref] of missing) {
      if (labelSelector && !rest.error) unlabelled.push(ref);
      else visit(key, rest);
    }
  };

  const everywhere = scope.mode === 'AllNamespaces';
  const mayListAcross = everywhere && (labelSelector !== undefined || scope.excludeNamespaces.length === 0);
  const reads = [...groupBy(refs, (ref) => `${ref.apiVersion}/${ref.kind}`).values()].flatMap((ofKind) => {
    const byNamespace = groupBy(ofKind, (ref) => ref.namespace ?? '');
    const few = typeof getUpTo === 'number' ? getUpTo : getUpTo(ofKind);
    if (ofKind.length <= few || (byNamespace.has('') && !everywhere)) return ofKind.map((ref) => limit(get, ref));
    if (mayListAcross && byNamespace.size > 3) return limit(list, ofKind, undefined);
    return [...byNamespace].map(([namespace, wanted]) => limit(list, wanted, namespace || undefined));
  });
  await Promise.all(reads);
  if (unlabelled.length > 0) await readMany(live, unlabelled, { scope, metadataOnly }, visit);
}

/** As `readMany`, keeping everything, by key. */
export async function readAll(
  live: LiveReader,
  refs: Iterable<ObjectRef>,
  options: ReadOptions,
): Promise<Map<string, Observation>> {
  const observations = new Map<string, Observation>();
  await readMany(live, refs, options, (key, observation) => observations.set(key, observation));
  return observations;
}
