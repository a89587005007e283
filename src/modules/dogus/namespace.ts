import { parseJson, sameJson, valueAt } from '../../model/json.ts';
import { keyOf, parseKey } from '../../model/object.ts';
import type { Need } from '../../model/plan.ts';
import type { Problem } from '../../model/problem.ts';
import type { Manifest } from '../../model/repository.ts';
import type { Declared, PlanContext } from '../../planner/module.ts';
import { ourFields } from '../../ssa/ownership.ts';
import type { DeclaredComponent } from './components/dependencies.ts';
import type { Dogu, DoguSet, Driver } from './dogu-set.ts';
import { contentsOf, type DataObject, type Ecosystem } from './ecosystem.ts';
import { keyTo, specName } from './names.ts';
import { dogusInRecords } from './records.ts';
import type { Served } from './routing/router.ts';

/** A namespace with dogus: what is live there, and what the installation has put there. */
export interface DoguNamespace {
  namespace: string;
  driver: Driver;
  live: Ecosystem;
  served: Served;
  components: DeclaredComponent[];
  context: PlanContext & { untrusted?: boolean };
  /** Every dogu that the installation has installed here and not purged, with the driver that did it. */
  owned: ReadonlyMap<string, Driver>;
  /** Absent once the declaration is gone. */
  set?: DoguSet;
  /** The namespace's DoguSet, under its declared and its accepted name. Absent when neither is known. */
  causedBy?: string[];
  /** While the operator's Dogu resources are being taken over, every other step waits for this. */
  handedOver?: Need[];
  /** The members whose descriptors were found. */
  dogus: Dogu[];
  problems: Problem[];
}

export type DeclaredNamespace = DoguNamespace & { set: DoguSet };

/** By namespace. */
export function ownedDogus({ inventory, records }: PlanContext): Map<string, Map<string, Driver>> {
  const owned = new Map<string, Map<string, Driver>>();
  const add = (namespace: string, name: string, driver: Driver): unknown =>
    owned.set(namespace, new Map(owned.get(namespace)).set(name, driver));
  for (const { namespace, name } of dogusInRecords(records)) add(namespace, name, 'builtin');
  for (const key of inventory) {
    const { namespace = '', name } = parseKey(key);
    const registered = name.slice(specName('').length);
    // After a handover, the entry of a Dogu may outlast it.
    if (key === keyTo('dogu', namespace, name) && !owned.get(namespace)?.has(name)) add(namespace, name, 'operator');
    if (key === keyTo('configMap', namespace, specName(registered))) add(namespace, registered, 'builtin');
  }
  return owned;
}

const indexes = new WeakMap<readonly Manifest[], Map<string, Manifest>>();

export function manifestAt({ manifests, settings }: Declared, key: string): Manifest | undefined {
  const keyed = (manifest: Manifest): [string, Manifest] => {
    const namespace = manifest.kind === 'Namespace' ? undefined : (manifest.namespace ?? settings.defaultNamespace);
    return [keyOf({ ...manifest, namespace }), manifest];
  };
  const index = indexes.get(manifests) ?? new Map(manifests.map(keyed));
  indexes.set(manifests, index);
  return index.get(key);
}

/** A need for each of these objects that the repository declares. */
export function whenDeclared(declared: Declared, ...keys: string[]): Need[] {
  return keys.filter((key) => manifestAt(declared, key)).map((step) => ({ step, gate: 'applied' }));
}

/** A ConfigMap or Secret as it will be once the plan has run. */
export interface Source {
  contents: Map<string, string>;
  sensitive: boolean;
  /** Set while the repository has other contents than the cluster. */
  needs: Need[];
}

export function sourceOf(
  { context, live, namespace }: Pick<DoguNamespace, 'context' | 'live' | 'namespace'>,
  kind: 'configMap' | 'secret',
  name: string,
): Source | undefined {
  const key = keyTo(kind, namespace, name);
  const manifest = manifestAt(context, key);
  const existing = live[kind].get(name);
  if (!manifest && !existing) return undefined;
  const now = contentsOf(existing);
  const contents = manifest ? contentsAfter(manifest, existing) : now;
  const isCurrent = existing && sameJson(Object.fromEntries(now), Object.fromEntries(contents));
  return {
    contents,
    sensitive: kind === 'secret' || manifest?.sensitive === true,
    needs: isCurrent ? [] : whenDeclared(context, key),
  };
}

/** An apply removes the keys that have left the manifest, and keeps those that others have added. */
function contentsAfter(manifest: Manifest, existing: DataObject | undefined): Map<string, string> {
  const ours = existing && ourFields(existing);
  const isOurs = (key: string): boolean => ['f:data', 'f:binaryData'].some((map) => valueAt(ours, [map, `f:${key}`]));
  const kept = [...contentsOf(existing)].filter(([key]) => !isOurs(key));
  return new Map([...kept, ...contentsOf(parseJson<DataObject>(manifest.json))]);
}

/** A pull request's plan shows live values only of managed dogus. Without `dogu`, this is about the shared objects. */
export function mayShowLive({ context, owned }: DoguNamespace, dogu?: string): boolean {
  return !context.untrusted || (dogu === undefined ? owned.size > 0 : owned.has(dogu));
}

export function isAccepted({ context, set }: DoguNamespace): boolean {
  return set !== undefined && context.isAccepted(set.declaration);
}
