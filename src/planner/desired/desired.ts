import type { Resource } from '../../kube/discovery.ts';
import { digestText } from '../../model/digest.ts';
import { canonicalJson, type FieldPath, parseJson } from '../../model/json.ts';
import { labels } from '../../model/names.ts';
import { describe, isSecret, type KubeObject, keyOf, type ObjectRef, refOf } from '../../model/object.ts';
import type { InventoryEntry } from '../../model/operation.ts';
import type { PolicyRule } from '../../model/policy-rule.ts';
import { formatPosition, invalid, type Position, type Problem } from '../../model/problem.ts';
import type { Manifest } from '../../model/repository.ts';
import type { Settings } from '../../model/settings.ts';
import { inventoryKey, withPhase } from '../../model/step-id.ts';
import { normalizationVersion, normalize } from '../../ssa/normalize.ts';
import type { Secrecy } from '../diff/display.ts';
import type { DesiredObject, StepDetails } from '../module.ts';
import type { Planning } from '../planning.ts';
import { isGranted, isState, scopeFilter, scopeProblem, stateProblem } from './scope.ts';

/** An object that a manifest or a module asks for, in its namespace and inside the scope. */
export interface Desired {
  /** The id of its step. */
  id: string;
  /** The object's key. */
  key: string;
  /** Its key in the inventory. */
  entryKey: string;
  ref: ObjectRef;
  json: string;
  /** `json` without the schemas of a CRD, which saves parsing those. */
  outline?: string;
  secrecy: Secrecy;
  /** Narrows what a diff hides of a sensitive object. */
  secretFields?: string[];
  details: StepDetails;
  locate?(path: FieldPath): Position;
  module?: string;
  /** The rights of its module. A manifest, or what is treated as one, has none. */
  rights?: PolicyRule[];
  /** Names the fields that are applied to somebody else's object. The module contract calls it `share`. */
  partialApply?: string;
  phase?: string;
  /** Absent until the cluster serves the kind. */
  resource?: Resource;
  /** Kept by `desiredDigest`. */
  digest?: string;
}

/** A desired object before it is known whether its kind has namespaces. */
export type Unplaced = Omit<Desired, 'id' | 'key' | 'entryKey' | 'resource' | 'digest'>;

export function fromManifest(manifest: Manifest): Unplaced {
  const { apiVersion, kind, namespace, name, json, sensitive, secretFields, position, app, shapedBy } = manifest;
  const ref = { apiVersion, kind, namespace, name };
  return {
    ref,
    json,
    secrecy: secrecyOf(ref, sensitive),
    secretFields: secretFields && [...secretFields, ...(isSecret(ref) ? secretBody : [])],
    details: { position, app, shapedBy },
    locate: manifest.locate,
  };
}

const secretBody = ['/data', '/stringData', '/metadata/annotations'];

export function fromModule(module: string, rights: PolicyRule[], desired: DesiredObject): Unplaced {
  const {
    object,
    share,
    phase,
    sensitive,
    secretFields,
    asManifest,
    json = canonicalJson(object),
    ...details
  } = desired;
  const secrecy = secrecyOf(object, sensitive);
  const declared = {
    ref: refOf(object),
    json,
    outline: desired.json && canonicalJson(object),
    secrecy,
    secretFields: sensitive && secretFields ? [...secretFields, ...(isSecret(object) ? secretBody : [])] : undefined,
    details,
    module,
    partialApply: share,
    phase,
    rights: asManifest ? undefined : rights,
  };
  // What a task made may be a secret, wherever it lands.
  const mayBeSecret = secrecy === 'none' && sensitive !== false && hasOutputRefs(declared);
  return mayBeSecret ? { ...declared, secrecy: 'everything' } : declared;
}

function secrecyOf(ref: Pick<ObjectRef, 'apiVersion' | 'kind'>, sensitive: boolean | undefined): Secrecy {
  if (sensitive) return 'everything';
  return isSecret(ref) ? 'secret' : 'none';
}

export function hasOutputRefs({ module, json, outline = json }: Unplaced): boolean {
  return module !== undefined && outline.includes('{"$output":');
}

/** What is known of a kind. A problem rules its object out. */
export type KindLookup = (declared: Unplaced) => { namespaced?: boolean; resource?: Resource; problem?: Problem };

export interface Placement {
  desired: Desired[];
  problems: Problem[];
  /** The inventory keys that the objects with problems could have. Nothing unknown is pruned. */
  unplaced: string[];
}

/**
 * Gives each object its namespace, and refuses what is out of scope or declared twice. Of two Apps that declare one
 * object, the one that has it in `inventory` keeps it. The other is at fault, unless both declare the very same.
 */
export function place(
  all: Unplaced[],
  settings: Settings,
  lookUp: KindLookup,
  inventory?: ReadonlyMap<string, InventoryEntry>,
): Placement {
  const isInScope = scopeFilter(settings);
  const fallback = settings.defaultNamespace ?? (settings.mode === 'AllNamespaces' ? 'default' : undefined);
  const byId = new Map<string, Desired>();
  const problems: Problem[] = [];
  const unplaced: string[] = [];

  const problemWith = (desired: Desired, namespaced: boolean | undefined): Problem | undefined => {
    const { ref, rights, resource, details } = desired;
    const at = (...path: string[]): Position | undefined => desired.locate?.(path) ?? details.position;
    if (namespaced && !ref.namespace) {
      return invalid(
        `${describe(ref)} has no namespace.`,
        at('metadata'),
        'Give it one, or set defaultNamespace in the Installation.',
      );
    }
    if (isState(ref)) return stateProblem(ref, at('metadata', 'name'));
    const mayBeInScope = namespaced === undefined && (!ref.namespace || settings.mode === 'AllNamespaces');
    if (!isInScope(ref) && !mayBeInScope && !isGranted(ref, resource?.plural, rights ?? [], settings)) {
      return scopeProblem(ref, settings, ref.namespace ? at('metadata', 'namespace') : details.position);
    }
    const first = byId.get(desired.id);
    return first && first.details.app === details.app ? duplicateProblem(first, desired) : undefined;
  };

  for (const declared of all) {
    const { namespaced, resource, problem: unserved } = lookUp(declared);
    const namespace = namespaced === false ? undefined : declared.ref.namespace || fallback;
    const ref = { ...declared.ref, namespace };
    const key = keyOf(ref);
    const entryKey = inventoryKey(key, declared.partialApply);
    const id = withPhase(entryKey, declared.phase);
    // V8 gives each object a hidden class of its own if it starts with a spread and then gains a field.
    const desired = { id, key, entryKey, resource, digest: undefined, ...declared, ref };
    const problem = unserved ?? problemWith(desired, namespaced);
    const rival = byId.get(id);
    if (problem) {
      problems.push({ ...problem, target: key, app: declared.details.app });
      unplaced.push(...possibleKeysOf(desired));
    } else if (rival) {
      const entry = inventory?.get(entryKey);
      const [owner, other] = entry && entry.app === desired.details.app ? [desired, rival] : [rival, desired];
      byId.set(id, owner);
      if (owner.json !== other.json) problems.push({ ...duplicateProblem(owner, other), app: other.details.app });
    } else byId.set(id, desired);
  }
  return { desired: [...byId.values()], problems, unplaced };
}

function duplicateProblem({ details: { position }, module }: Desired, { ref, details }: Desired): Problem {
  const where = position ? `at ${formatPosition(position)}` : `by the module ${module}`;
  const whose = position?.app && position.app !== details.app ? `, in the App ${position.app}` : '';
  return invalid(`${describe(ref)} is already declared ${where}${whose}.`, details.position, 'Remove one of the two.');
}

/** The inventory keys that an object could have, when it is not known whether its kind has namespaces. */
export function possibleKeysOf({ entryKey, ref, partialApply }: Desired): string[] {
  return [entryKey, inventoryKey(keyOf({ ...ref, namespace: undefined }), partialApply)];
}

export function desiredDigest(desired: Pick<Desired, 'ref' | 'json' | 'secrecy' | 'digest'>, key: Uint8Array): string {
  const text = (): string => `${normalizationVersion} ${desired.ref.namespace} ${desired.json}`;
  if (desired.secrecy !== 'none') return digestText(text(), key);
  desired.digest ??= digestText(text());
  return desired.digest;
}

/** Whether this is the manifest that was last applied. */
export function isApplied({ state }: Pick<Planning, 'state'>, desired: Desired): boolean {
  return state.inventory.get(desired.entryKey)?.desired === desiredDigest(desired, state.key);
}

/**
 * Whether `maker` may yet bring about what `wanted` lacks. One that has been applied and seen healthy has had its chance,
 * unless an earlier apply already set out to make `wanted`.
 */
export function isAtWorkFor(planning: Pick<Planning, 'state'>, maker: Desired, wanted: Desired): boolean {
  const { inventory } = planning.state;
  return inventory.has(wanted.entryKey) || !isApplied(planning, maker) || !!inventory.get(maker.entryKey)?.unsettled;
}

/** As declared, in its namespace. */
export function objectOf({ json, ref }: Desired): KubeObject {
  const object = parseJson<KubeObject>(json);
  return { ...object, metadata: { ...object.metadata, namespace: ref.namespace } };
}

/** The object to apply, and the fields in it that are ignored. Throws if it cannot be normalized. */
export function bodyOf(
  { json, ref, partialApply }: Desired,
  installation: string,
): { object: KubeObject; ignoredFields: string[] } {
  const object = parseJson<KubeObject>(json);
  const ignoredFields = normalize(object);
  if (ref.namespace) object.metadata.namespace = ref.namespace;
  else delete object.metadata.namespace;
  if (!partialApply) object.metadata.labels = { ...object.metadata.labels, [labels.installation]: installation };
  return { object, ignoredFields };
}
