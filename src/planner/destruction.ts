import pLimit from 'p-limit';
import { asManaged, readMany } from '../kube/read-many.ts';
import { crdGroupKind, describe, groupKindOf, isBuiltIn, type KubeObject, refOf } from '../model/object.ts';
import type { Step } from '../model/plan.ts';
import { messageOf } from '../model/problem.ts';
import { installationsAt } from '../state/neighbours.ts';
import type { Draft, Planning } from './draft.ts';
import { recordedHold } from './holds.ts';
import { addLockOutRisks } from './own-rights.ts';
import { scopeFilter } from './scope.ts';
import { refOfEntry } from './survey.ts';
import { lostKeys } from './update-risks.ts';

const dataBearing: Record<string, string> = {
  PersistentVolumeClaim: 'its volume may be deleted with it',
  PersistentVolume: 'its storage may be deleted with it',
  Namespace: 'everything in it is deleted with it',
  [crdGroupKind]: 'every object of its kind is deleted with it',
  'VolumeSnapshot.snapshot.storage.k8s.io': 'the snapshot may be deleted with it',
  'VolumeSnapshotContent.snapshot.storage.k8s.io': 'the snapshot may be deleted with it',
};

/** Marks the steps that destroy data, and those that are part of a mass deletion. */
export async function addDestructionRisks(
  planning: Planning,
  drafts: Draft[],
  gone: ReadonlySet<string>,
): Promise<void> {
  const destroying = drafts.filter(
    ({ step, before }) =>
      before && !before.metadata.deletionTimestamp && (step.action === 'delete' || step.action === 'replace'),
  );
  await addLockOutRisks(planning, destroying);
  const claims = new ClaimOwners(planning);
  const dependents = await keptDependents(planning, drafts, destroying);
  const isDeletedManifest = ({ id, action }: Step): boolean =>
    action === 'delete' && !planning.state.inventory.get(id)?.generated;
  await pLimit(16).map(destroying, async ({ step, before }) => {
    const object = before as KubeObject;
    const detail =
      (await installationsIn(planning, object)) ??
      dataBearing[groupKindOf(object)] ??
      dependents.get(object.metadata.uid) ??
      (isDeletedManifest(step) ? lostKeys(object, undefined) : undefined) ??
      (await claims
        .lostWith(object)
        .catch((error) => `whether it owns a claim could not be read: ${messageOf(error)}`));
    if (detail) step.risks.push({ type: 'data-loss', detail });
  });
  markMassDeletion(planning, drafts, gone);
}

function markMassDeletion({ state }: Planning, drafts: Draft[], gone: ReadonlySet<string>): void {
  const { inventory } = state;
  // Only what git declares counts, so that a module's objects cannot hide an empty render.
  const leaving = drafts.filter(({ step }) => step.operation?.type === 'remove' && !inventory.get(step.id)?.generated);
  const leavers = new Set([...gone, ...leaving.map(({ step }) => step.id)]);
  // An apply that was killed leaves entries of objects that it never made.
  const staying = [...inventory].filter(([id, { generated, uid }]) => !generated && uid && !leavers.has(id));
  const declared = leaving.length + staying.length;
  const deletions = leaving.filter(
    ({ step, before }) => step.action === 'delete' && !before?.metadata.deletionTimestamp,
  );
  const isMass = staying.length === 0 || (deletions.length > 10 && deletions.length > declared / 4);
  for (const { step } of deletions) {
    const detail = isMass
      ? `${deletions.length} of ${declared} managed objects are deleted`
      : recordedHold(state, step.id)?.massDeletion;
    if (detail) step.risks.push({ type: 'mass-deletion', detail });
  }
}

async function installationsIn({ live }: Planning, object: KubeObject): Promise<string | undefined> {
  if (groupKindOf(object) !== 'Namespace') return undefined;
  const homes = await installationsAt(live, object.metadata.name).catch(() => []);
  const names = homes.map(({ installation }) => installation).join(', ');
  return names ? `everything in it is deleted with it, the state of the installation ${names} too` : undefined;
}

/**
 * By an owner's UID, a managed object that is meant to stay, and that the garbage collector would take along. Operators
 * make themselves the owners of objects that they find, such as a certificate's Secret.
 */
async function keptDependents(
  { live, state, settings, installation }: Planning,
  drafts: Draft[],
  destroying: Draft[],
): Promise<Map<string | undefined, string>> {
  const dependents = new Map<string | undefined, string>();
  // Kubernetes' own controllers adopt only pods and ReplicaSets, and most plans need no reads for those.
  const owners = destroying.filter(({ before }) => !isBuiltIn(before as KubeObject));
  if (owners.length === 0) return dependents;
  const namespaces = new Set(owners.map(({ step }) => step.target.namespace));
  const going = new Set(drafts.filter(({ step }) => step.action === 'delete').map(({ step }) => step.id));
  const isInScope = scopeFilter(settings);
  const kept = [...state.inventory]
    .flatMap(([key, entry]) => (going.has(key) || !entry.uid ? [] : refOfEntry(key, entry)))
    .filter((ref) => isInScope(ref) && (namespaces.has(undefined) || namespaces.has(ref.namespace)));
  await readMany(
    live,
    kept,
    { ...asManaged(installation, settings), metadataOnly: true, getUpTo: 2 },
    (_, { object }) => {
      const [only, ...others] = object?.metadata.ownerReferences ?? [];
      if (!object || !only || others.length > 0) return;
      const detail = `${describe(refOf(object))} is meant to stay, but is deleted with it`;
      // Answers come in any order; the plan must not.
      dependents.set(only.uid, [detail, dependents.get(only.uid) ?? detail].sort()[0] as string);
    },
  );
  return dependents;
}

/** Follows owner references upwards from the claims of a namespace. */
class ClaimOwners {
  readonly #planning: Planning;
  readonly #byNamespace = new Map<string | undefined, Promise<Map<string, string>>>();

  constructor(planning: Planning) {
    this.#planning = planning;
  }

  async lostWith(object: KubeObject): Promise<string | undefined> {
    const { namespace, uid = '' } = object.metadata;
    const { mode, targetNamespaces } = this.#planning.settings;
    // Outside AllNamespaces, a built-in object of the cluster is a module's own, and other namespaces are not ours to read.
    const reach = namespace || mode === 'AllNamespaces' ? [namespace] : isBuiltIn(object) ? [] : targetNamespaces;
    for (const where of reach) {
      const owners = this.#byNamespace.get(where) ?? this.#ownersIn(where);
      this.#byNamespace.set(where, owners);
      const claim = (await owners).get(uid);
      if (claim) return `${claim} is deleted with it`;
    }
    return undefined;
  }

  /** The claim that each owner would take along, by the owner's UID. */
  async #ownersIn(namespace: string | undefined): Promise<Map<string, string>> {
    const { live } = this.#planning;
    const owners = new Map<string, string>();
    const climb = async (object: KubeObject, claim: string): Promise<void> => {
      for (const { uid, apiVersion, kind, name } of object.metadata.ownerReferences ?? []) {
        if (owners.has(uid)) continue;
        owners.set(uid, claim);
        const owner = await live.get(
          { apiVersion, kind, name, namespace: object.metadata.namespace },
          { metadataOnly: true, retries: 1 },
        );
        if (owner?.metadata.uid === uid) await climb(owner, claim);
      }
    };
    const claims = await live.list(
      { apiVersion: 'v1', kind: 'PersistentVolumeClaim' },
      { namespace, metadataOnly: true },
    );
    await pLimit(16).map(claims, (claim) => climb(claim, describe(refOf(claim))));
    return owners;
  }
}
