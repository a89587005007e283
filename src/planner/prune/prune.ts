import { asManaged, readAll } from '../../kube/read-many.ts';
import { labels } from '../../model/names.ts';
import { crdGroupKind, describe, groupKindOf, type KubeObject, keyOf, type ObjectRef } from '../../model/object.ts';
import type { InventoryEntry } from '../../model/operation.ts';
import type { Risk } from '../../model/plan.ts';
import { isPartialApply, splitInventoryKey } from '../../model/step-id.ts';
import { fingerprint } from '../../ssa/fingerprint.ts';
import { managerFor, ourFields, ownerOf } from '../../ssa/ownership.ts';
import { explain } from '../../ssa/refusal.ts';
import type { Desired } from '../desired/desired.ts';
import { isKept } from '../desired/directives.ts';
import { definedKind } from '../desired/kinds.ts';
import { scopeFilter } from '../desired/scope.ts';
import { type Draft, outline } from '../draft.ts';
import { refOfEntry } from '../live/changed-objects.ts';
import type { ModulePlan } from '../module.ts';
import type { Diagnostics, Planning } from '../planning.ts';
import { withTakeovers } from './takeovers.ts';
import { isRestoredByVelero } from './unrecorded.ts';

export interface Survivors {
  desired: Desired[];
  /** Inventory keys to leave as they are. */
  retained: ReadonlySet<string>;
  /** The UIDs of the live objects that are desired under a key which the inventory may not know. */
  uids: ReadonlySet<string>;
  removals: NonNullable<ModulePlan['removals']>;
  /** Objects that the inventory lacks: made after it gave up on them, found by their label, or inherited by a module. */
  late?: [string, InventoryEntry][];
  /** Objects that are still declared have new UIDs too. */
  isRestored?: boolean;
  /** Whether an object's App has it released. */
  releases?(entry: InventoryEntry): boolean;
}

export interface Pruning extends Required<Diagnostics> {
  drafts: Draft[];
  /** Entries whose objects are gone or no longer ours. */
  forget: string[];
}

/** An inventory entry that nothing declares any more. */
interface Orphan {
  id: string;
  ref: ObjectRef;
  entry: InventoryEntry;
}

/** Deletes or releases whatever the inventory records and nothing declares any more. */
export async function prune(planning: Planning, survivors: Survivors): Promise<Pruning> {
  const { state, settings, live } = planning;
  const staying = new Set([...survivors.desired.map(({ entryKey }) => entryKey), ...survivors.retained]);
  const orphans = [...state.inventory, ...(survivors.late ?? [])].flatMap(([id, entry]): Orphan[] =>
    staying.has(id) ? [] : [{ id, entry, ref: refOfEntry(id, entry) }],
  );
  const pruning: Pruning = { drafts: [], forget: [], problems: [], notices: [] };
  if (orphans.length === 0) return pruning;

  const [isInScope, wasInScope] = [scopeFilter(settings), scopeFilter(state.accepted?.settings ?? settings)];
  // A module may make objects outside the scope. It still removes those, unless the accepted scope covered them.
  const hasLeftScope = ({ ref, entry }: Orphan): boolean =>
    !isInScope(ref) &&
    (!entry.generated || (ref.namespace !== undefined && ref.namespace !== settings.namespace && wasInScope(ref)));
  const readable = orphans.filter((orphan) => !hasLeftScope(orphan) || wasInScope(orphan.ref));
  const observations = await readAll(
    live,
    new Map(readable.map(({ ref }) => [keyOf(ref), ref])).values(),
    asManaged(planning.installation, settings),
  );
  const keptUids = new Set([
    ...survivors.uids,
    ...[...staying].flatMap((id) => (isPartialApply(id) ? [] : (state.inventory.get(id)?.uid ?? []))),
  ]);

  for (const orphan of orphans) {
    const { id, ref } = orphan;
    const observation = observations.get(keyOf(ref));
    const object = observation?.object;
    const isOurs = object !== undefined && isStillOurs(planning, orphan, object, keptUids);
    if (!isOurs && !state.inventory.has(id)) continue;
    const details = survivors.removals[id] ?? {};
    if (hasLeftScope(orphan) && (isOurs || !observation || observation.error)) {
      pruning.drafts.push(removal(planning, orphan, object, { release: true, summary: 'it has left the scope' }));
    } else if (observation?.error) {
      const message = `${describe(ref)} is no longer declared, but could not be read: ${explain(observation.error, false)}`;
      pruning.problems.push({ type: 'unknown', message, target: id });
    } else if (!isOurs) {
      pruning.forget.push(id);
      if (object && !isPartialApply(id) && object.metadata.uid !== orphan.entry.uid) {
        pruning.notices.push({
          message: `${describe(ref)} is no longer declared. It stays, since it is not the one that trimtab made.`,
          target: id,
        });
      }
    } else {
      const release =
        details.release || orphan.entry.keep || survivors.releases?.(orphan.entry) || isKept(object.metadata);
      const risks = [...(details.risks ?? []), ...(release ? [] : doubtsAbout(orphan, object, survivors))];
      pruning.drafts.push(removal(planning, orphan, object, { ...details, release, risks }));
    }
  }
  const drafts = await withTakeovers(planning, pruning.drafts, survivors.desired);
  return { ...pruning, drafts: sparingContainers(planning, drafts, staying) };
}

function isStillOurs(
  { installation }: Planning,
  { id, entry }: Orphan,
  object: KubeObject,
  keptUids: Set<string>,
): boolean {
  const { share } = splitInventoryKey(id);
  if (share) return ourFields(object, managerFor(installation, share)) !== undefined;
  const { uid = '' } = object.metadata;
  // One object can be served under two API groups: https://github.com/fluxcd/kustomize-controller/issues/510
  if (keptUids.has(uid)) return false;
  const owner = ownerOf(object);
  if (entry.uid === uid) return (owner ?? installation) === installation;
  if (owner || !entry.uid) return owner === installation;
  // A restore gives an object a new UID. A controller, though, may merely have copied the label.
  const isControlled = object.metadata.ownerReferences?.some(({ controller }) => controller);
  return object.metadata.labels?.[labels.installation] === installation && !isControlled;
}

/** Why a person should confirm that the object is ours to delete. */
function doubtsAbout({ id, entry }: Orphan, object: KubeObject, { isRestored }: Survivors): Risk[] {
  if (entry.unrecorded) return [unrecorded];
  if (isPartialApply(id) || !entry.uid || entry.uid === object.metadata.uid || isRestored) return [];
  // Creating an object gives its fields to the creator, so one restored object looks just like somebody's copy.
  return ourFields(object) || isRestoredByVelero(object) ? [] : [madeAgain];
}

const unrecorded = {
  type: 'unrecorded',
  detail: 'this installation has applied it, but neither the repository nor the inventory has it',
};
const madeAgain = {
  type: 'data-loss',
  detail: 'it was made again since trimtab applied it, by a restore or by somebody else',
};

function removal(
  { state }: Planning,
  { id, ref, entry }: Orphan,
  object: KubeObject | undefined,
  details: Survivors['removals'][string],
): Draft {
  const { share } = splitInventoryKey(id);
  const { uid, resourceVersion } = object?.metadata ?? {};
  const step = outline(
    {
      id,
      action: share ? 'update' : details.release ? 'release' : 'delete',
      target: ref,
      cause: 'repository',
      module: entry.module,
      summary: share
        ? `give up the fields of ${share}`
        : object?.metadata.deletionTimestamp && 'it is already terminating',
      precondition: {
        uid,
        resourceVersion,
        fingerprint: object && !share ? fingerprint(object, entry.sensitive && state.key) : undefined,
      },
      operation: {
        type: 'remove',
        share,
        forgetOnly: !object || (share && details.release) ? true : undefined,
        terminating: object?.metadata.deletionTimestamp && !share && !details.release ? true : undefined,
      },
    },
    {
      position: entry.file ? { file: entry.file } : undefined,
      app: entry.app,
      ...details,
      causedBy: details.causedBy ?? entry.declaredBy,
    },
  );
  return { step, diff: () => '', covers: null, before: object };
}

/** Deleting a Namespace or a CRD takes everything in it along, so one that holds something which stays is released. */
function sparingContainers({ settings }: Planning, drafts: Draft[], staying: Set<string>): Draft[] {
  const remaining = [...staying, ...drafts.filter(({ step }) => step.action === 'release').map(({ step }) => step.id)];
  const namespaces = new Set(
    remaining.map((id) => id.split('/')).flatMap((parts) => (parts.length > 2 ? parts[1] : [])),
  );
  const kinds = new Set(remaining.map((id) => id.split('/', 1)[0]));
  const reasonToKeep = (id: string, object: KubeObject): string | undefined => {
    const isNamespace = groupKindOf(object) === 'Namespace';
    if (isNamespace && object.metadata.name === settings.namespace) return "it holds trimtab's state";
    if (isPartOfTheCluster(id, object)) return 'Kubernetes needs it';
    if (isNamespace && namespaces.has(object.metadata.name)) return 'objects in it stay';
    return groupKindOf(object) === crdGroupKind && kinds.has(definedKind(object))
      ? 'objects of its kind stay'
      : undefined;
  };
  return drafts.map((draft) => {
    const { step, before } = draft;
    const summary = step.action === 'delete' && before && reasonToKeep(step.id, before);
    if (!summary) return draft;
    const risks = step.risks.filter((risk) => risk !== unrecorded && risk !== madeAgain);
    return { ...draft, step: { ...step, action: 'release', summary, risks, operation: { type: 'remove' } } };
  });
}

/** A manifest for one of these only ever added to what Kubernetes had made. */
function isPartOfTheCluster(key: string, { metadata }: KubeObject): boolean {
  const builtIn =
    /^(Node\/|Namespace\/(default|kube-(system|public|node-lease))$|Service\/default\/kubernetes$|ServiceAccount\/[^/]+\/default$|\w+(\.apps)?\/kube-system\/(coredns|kube-dns|kube-proxy|aws-auth)$)/;
  return builtIn.test(key) || metadata.labels?.['kubernetes.io/bootstrapping'] !== undefined;
}
