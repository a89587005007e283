import { ApiError } from '../../kube/api-error.ts';
import { digestOf } from '../../model/digest.ts';
import { sameJson } from '../../model/json.ts';
import type { KubeObject } from '../../model/object.ts';
import type { InventoryEntry } from '../../model/operation.ts';
import type { Risk } from '../../model/plan.ts';
import { type DryRun, dryRunApply } from '../../ssa/dry-run.ts';
import { fingerprint } from '../../ssa/fingerprint.ts';
import { managerFor, ourFields, ownerOf } from '../../ssa/ownership.ts';
import { hasOutputRefs, isApplied } from '../desired/desired.ts';
import type { Draft } from '../draft.ts';
import type { CompetingControllers } from '../live/competing-controllers.ts';
import type { Environment } from '../live/environment.ts';
import type { SlowDryRuns } from '../live/slow-dry-runs.ts';
import type { Planning } from '../planning.ts';
import type { AdmissionRules } from './admission.ts';
import type { NewNamespaces } from './new-namespaces.ts';
import { objectDraft, type Preview, reclaimsFields } from './object-draft.ts';
import { isManifestChange, recordDraft } from './record-draft.ts';
import { tasksReferredTo, type Write } from './write.ts';

/** What is read once for all the objects of a plan. */
export interface Readers {
  newNamespaces: NewNamespaces;
  competitors: CompetingControllers;
  environment: Environment;
  admission: AdmissionRules;
  slowDryRuns?: SlowDryRuns;
}

interface Options {
  /** An earlier phase writes the object first. The server has not seen that write, so it cannot dry-run this one. */
  followsWrite: boolean;
  onWarning(warning: string): void;
}

/** In milliseconds. A plan can do without an unchanged manifest's dry run, but has to be made again for a changed one's. */
const patience = { unchanged: 500, changed: 2000 };

/** A draft if the write changes the object. Otherwise the inventory entry to refresh, if it is out of date. */
export async function compareWrite(
  planning: Planning,
  write: Write,
  readers: Readers,
  { followsWrite, onWarning }: Options,
): Promise<{ draft?: Draft; entry?: InventoryEntry }> {
  const { desired, current, entry } = write;
  const known = planning.state.inventory.get(desired.entryKey);
  const isSameManifest = known?.desired === entry.desired;
  // A Job that deletes itself runs again only for a new manifest: https://github.com/argoproj/argo-cd/issues/8586
  const hasRun = !current && isSameManifest && known?.selfDeleting && known.uid;
  if (hasRun && !known.unsettled) return {};

  const preview = followsWrite ? 'unvalidated' : await previewOf(planning, write, readers, onWarning);
  if (preview === 'unverified' && isSameManifest && known?.answer && known.answer === answerOf(planning, write))
    return {};

  // A partial apply that changes nothing still has to be written once, or its fields would not be ours to give up.
  const isNewShare = desired.partialApply !== undefined && !known;
  const force = followsWrite || !desired.resource || isNewShare || reclaimsFields(write, known);
  const admission = await readers.admission.of(planning, write, preview);
  const draft = objectDraft(planning, write, preview, { force, admission });
  if (!draft) {
    const refreshed = typeof preview === 'string' ? undefined : refreshedEntry(planning, write, preview);
    if (!isManifestChange(planning, write, preview)) return { entry: refreshed };
    return { draft: recordDraft(planning, write, refreshed ?? entry, preview) };
  }

  const isAdoption = current && !followsWrite && !desired.partialApply && (!known?.uid || !ownerOf(current));
  const risks: Risk[] = [
    ...(isAdoption && !planning.settings.sync.shadow ? await readers.competitors.risksOf(current) : []),
    ...(hasRun ? [{ type: 'unknown-outcome', detail: 'it has run, and was not seen to succeed' }] : []),
  ];
  if (risks.length === 0) return { draft };
  return { draft: { ...draft, step: { ...draft.step, risks: [...draft.step.risks, ...risks] } } };
}

async function previewOf(
  planning: Planning,
  { desired, sent, current, terminating }: Write,
  { newNamespaces, environment, slowDryRuns }: Readers,
  onWarning: Options['onWarning'],
): Promise<Preview> {
  const awaitsOutputs = hasOutputRefs(desired) && tasksReferredTo(sent).length > 0;
  if (!desired.resource || awaitsOutputs || terminating || (desired.partialApply && !current)) return 'unvalidated';
  try {
    if (newNamespaces.contain(desired)) {
      await newNamespaces.check(sent);
      return 'unvalidated';
    }
    const manager = managerFor(planning.installation, desired.partialApply);
    const dryRun = (): Promise<DryRun> => dryRunApply(planning.live, { object: sent, current, manager, onWarning });
    if (!slowDryRuns || !(await environment.of(desired.resource)).mayHang) return await dryRun();
    const question = (): string => digestOf([sent, current && fingerprint(current)]);
    return await slowDryRuns.ask(
      desired.id,
      question,
      dryRun,
      isApplied(planning, desired) ? patience.unchanged : patience.changed,
    );
  } catch (error) {
    if (error instanceof ApiError && error.isUnauthorized) return 'unverified';
    throw error;
  }
}

/** The live object's fingerprint. A partial apply has none, since the rest of its object is not ours. */
function answerOf({ state }: Planning, { desired, current, entry }: Write): string | undefined {
  return current && !desired.partialApply ? fingerprint(current, entry.sensitive && state.key) : undefined;
}

/** The entry of an object that the dry run showed to be unchanged, unless the inventory already has just that. */
function refreshedEntry(planning: Planning, write: Write, { applied }: DryRun): InventoryEntry | undefined {
  const { desired, current, entry } = write;
  if (desired.phase) return undefined;
  const known = planning.state.inventory.get(desired.entryKey);
  // A fingerprint covers only the labels and annotations that we own. If the manifest names others, drift in those
  // would go unseen, so the answer is not cached.
  const ownedMetadata = (object?: KubeObject): unknown => object && ourFields(object)?.['f:metadata'];
  const refreshed = {
    ...entry,
    unsettled: known?.unsettled,
    uid: current?.metadata.uid,
    answer: sameJson(ownedMetadata(current), ownedMetadata(applied)) ? answerOf(planning, write) : undefined,
  };
  return sameJson(refreshed, known) ? undefined : refreshed;
}
