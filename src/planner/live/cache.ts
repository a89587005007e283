import { parseJson } from '../../model/json.ts';
import { type Desired, desiredDigest, hasOutputRefs } from '../desired/desired.ts';
import type { AdmissionRules } from '../diff/admission.ts';
import type { Planning } from '../planning.ts';
import type { Autoscalers } from './autoscalers.ts';
import type { Environment } from './environment.ts';

export interface CacheValidity {
  /** Managed objects whose live state is not as the server last answered. */
  changed: ReadonlySet<string>;
  /** Objects to dry-run in any case. */
  recheck?: ReadonlySet<string>;
  /** The caller watches for changes and makes a full plan from time to time, which asks the mutating webhooks again. */
  isPartial: boolean;
}

/** The inventory caches the server's last answer for each object. Gives the objects that need a new dry run. */
export async function cacheMisses(
  { state }: Planning,
  all: Desired[],
  { changed, recheck, isPartial }: CacheValidity,
  {
    environment,
    autoscalers,
    admission,
  }: { environment: Environment; autoscalers: Autoscalers; admission: AdmissionRules },
): Promise<Desired[]> {
  const resources = [...new Set(all.map(({ resource }) => resource))].filter((resource) => resource !== undefined);
  const kinds = new Map(
    await Promise.all(resources.map(async (resource) => [resource, await environment.of(resource)] as const)),
  );
  const phased = new Set(all.filter(({ phase }) => phase).map(({ entryKey }) => entryKey));

  const misses: Desired[] = [];
  for (const desired of all) {
    const { entryKey, resource, ref } = desired;
    const entry = state.inventory.get(entryKey);
    const kind = resource && kinds.get(resource);
    const isHit =
      entry?.answer !== undefined &&
      kind?.upholds(entry.environment) &&
      !changed.has(entryKey) &&
      !recheck?.has(entryKey) &&
      !phased.has(entryKey) &&
      !hasOutputRefs(desired) &&
      !admission.hasPendingFor(desired) &&
      entry.module === desired.module &&
      entry.app === desired.details.app &&
      entry.desired === desiredDigest(desired, state.key) &&
      (!entry.autoscaled || typeof (await autoscalers.of(ref).catch(() => 'none')) !== 'string') &&
      (isPartial ||
        kind.mutators.length === 0 ||
        !(await environment.isMutated(parseJson(desired.outline ?? desired.json), ref.namespace, kind.mutators)));
    if (!isHit) misses.push(desired);
  }
  return misses;
}
