import { union } from '../../kube/field-set.ts';
import { type Json, sameJson } from '../../model/json.ts';
import type { KubeObject } from '../../model/object.ts';
import type { ApplyOperation, InventoryEntry } from '../../model/operation.ts';
import { knownAfterApply, replaceOutputRefs } from '../../model/output.ts';
import type { Step } from '../../model/plan.ts';
import type { DryRun } from '../../ssa/dry-run.ts';
import { fingerprint } from '../../ssa/fingerprint.ts';
import { carryOver, preconditionFingerprint } from '../../ssa/ignored-fields.ts';
import {
  isHeldByRestorer,
  managerFor,
  managersOverruled,
  othersFields,
  ourFields,
  ownerOf,
  takenFields,
} from '../../ssa/ownership.ts';
import { hasOutputRefs } from '../desired/desired.ts';
import { type Draft, lazyDiff, outline } from '../draft.ts';
import type { Planning } from '../planning.ts';
import { updateRisks } from '../risks/update-risks.ts';
import type { Admission } from './admission.ts';
import { withoutAdoption } from './adoption.ts';
import { diffOf } from './diff.ts';
import { comparablePart, content, type Secrecy, shown, withoutMadeUpValues, withoutOutputs } from './display.ts';
import type { Write } from './write.ts';

/**
 * The server's dry run of a write, or why there is none: `unvalidated` if other steps must run first, `unverified` if
 * the credentials may not dry-run it. The diff is then worked out locally.
 */
export type Preview = DryRun | 'unvalidated' | 'unverified';

interface DraftOptions {
  /** Gives a draft even if nothing differs. */
  force?: boolean;
  admission?: Admission;
}

/** The two sides to compare. */
function sidesOf(
  { desired, sent, current, ignoredFields }: Write,
  dryRun: DryRun | undefined,
  installation: string,
): [KubeObject | undefined, KubeObject] {
  const shownAsSent = hasOutputRefs(desired) ? replaceOutputRefs(sent, () => knownAfterApply) : sent;
  if (!current) return [undefined, shownAsSent];
  const result = dryRun?.result;
  if (result) return [content(current), content(withoutMadeUpValues(result, current, sent))];
  const isReplaced = dryRun !== undefined;
  const { 'f:metadata': _, ...lostInReplacing } = isReplaced ? othersFields(current) : {};
  const changing = union([
    ourFields(current, managerFor(installation, desired.partialApply)),
    desired.partialApply ? undefined : takenFields(current),
    lostInReplacing,
  ]);
  const next = isReplaced ? carryOver(shownAsSent, current, ignoredFields) : shownAsSent;
  const old = comparablePart(content(current) as Json, next as Json, changing) as KubeObject;
  return [{ ...old, apiVersion: next.apiVersion }, next];
}

/** The draft that makes an object as desired, or undefined if it already is. */
export function objectDraft(
  planning: Planning,
  write: Write,
  preview: Preview,
  { force, admission }: DraftOptions,
): Draft | undefined {
  const { installation, state } = planning;
  const { desired, object, sent, current, terminating, entry } = write;
  const cause = admission?.isOnlyCause ? 'upkeep' : write.cause;
  const pending = admission?.pending;
  const dryRun = typeof preview === 'string' ? undefined : { ...preview, result: pending?.result ?? preview.result };
  const isShadow = planning.settings.sync.shadow;
  const sides = sidesOf(write, dryRun, installation);
  const [old, next] = isShadow && sides[0] ? withoutAdoption(sides[0], sides[1]) : sides;
  if (old && !force && dryRun?.method !== 'replace' && sameJson(old, next)) return undefined;

  const known = state.inventory.get(desired.entryKey);
  // What was decrypted when it was applied is still a secret now that git has it in the clear.
  const mayHoldOldSecret =
    known?.sensitive || (known?.wasSensitive && current && known.answer !== fingerprint(current));
  const secrecy: Secrecy = desired.secrecy === 'none' && mayHoldOldSecret ? 'everything' : desired.secrecy;
  const key = secrecy === 'none' ? undefined : state.key;
  // The live object may still hold what an earlier manifest had anywhere.
  const secretFields = mayHoldOldSecret && !known?.secretFields ? undefined : entry.secretFields;
  const only = secretFields && { secretFields, annotations: object.metadata.annotations };
  const side = (name: 'old' | 'new', value: KubeObject | undefined, other: KubeObject | undefined): Json | undefined =>
    withoutOutputs(
      shown(name, value, other, secrecy, only),
      other as Json,
      secrecy === 'none' ? (object as Json) : undefined,
      name,
    );
  const diff = lazyDiff(() => diffOf(side('old', old, next), side('new', next, old)));
  const target = current ?? terminating;
  const operation: ApplyOperation = {
    type: 'apply',
    object,
    share: desired.partialApply,
    references: hasOutputRefs(desired) || undefined,
    takeOver: (dryRun?.otherwise ?? dryRun?.method) === 'take-over' || undefined,
    keepDependents: dryRun?.otherwise && true,
    overwrite: dryRun?.method === 'overwrite' ? { clashing: dryRun.clashing } : undefined,
    awaitGone: terminating && true,
    leave: write.ignoredFields.length > 0 ? write.ignoredFields : undefined,
    admitted: pending?.filled,
    entry,
  };
  // A module looks after what it finds under the names of its own objects.
  const isFirstWrite = !known?.desired && !entry.generated && !!current && !ourFields(current);
  const after = dryRun?.result ?? pending?.result ?? sent;
  const step = outline(
    {
      id: desired.id,
      action: actionOf(write, dryRun),
      target: desired.ref,
      cause,
      driftBy:
        cause === 'drift' && current && dryRun?.applied ? managersOverruled(current, dryRun.applied, after) : undefined,
      module: desired.module,
      summary: isShadow ? undefined : summaryOf(write, known, installation),
      risks: current && old ? updateRisks({ ...old, metadata: current.metadata }, next, dryRun, isFirstWrite) : [],
      ...(typeof preview === 'string' && { [preview]: true }),
      ...(pending && { unvalidated: true }),
      sensitive: secrecy === 'none' ? undefined : true,
      precondition: {
        uid: target?.metadata.uid,
        resourceVersion: current?.metadata.resourceVersion,
        fingerprint:
          current && !desired.partialApply ? preconditionFingerprint(current, write.ignoredFields, key) : undefined,
      },
      operation,
    },
    desired.details,
  );
  // Until the key is stored, a digest made with it would differ from run to run; the masked diff names the changed keys.
  const covers = desired.secrecy === 'none' || state.keyStatus === 'stored' ? entry.desired : diff();
  // If the manifest is the same, a person consents to the rules that change its object, or else to the diff.
  const isSameManifest = current !== undefined && known?.desired === entry.desired;
  const isByServer = isSameManifest && step.cause === 'repository';
  const reason = isByServer ? diff() : isSameManifest && admission?.digests;
  return {
    step,
    position: desired.details.position,
    diff,
    covers: reason ? [covers, reason] : covers,
    admission,
    before: current,
    after,
  };
}

function actionOf({ current, desired }: Write, dryRun: DryRun | undefined): Step['action'] {
  if (dryRun?.method === 'replace') return 'replace';
  return current || desired.partialApply ? 'update' : 'create';
}

/** A restored object is written even if nothing differs, so that its fields are ours again. */
export function reclaimsFields({ desired, current }: Write, known: InventoryEntry | undefined): boolean {
  return !!current && !desired.partialApply && known?.uid !== current.metadata.uid && isHeldByRestorer(current);
}

function summaryOf(write: Write, known: InventoryEntry | undefined, installation: string): string | undefined {
  const { desired, current, terminating, entry } = write;
  if (terminating) return 'once the one that is being deleted has gone';
  if (known?.uid && reclaimsFields(write, known))
    return `take its fields back after a restore${known.desired === entry.desired ? '' : '; any that git has dropped since stay'}`;
  if (!current || known || desired.partialApply) return undefined;
  const owner = ownerOf(current);
  if (owner === installation) return undefined;
  const maker = current.metadata.managedFields?.find(
    ({ subresource, manager }) => !subresource && !manager.startsWith('kube-'),
  )?.manager;
  return owner ? `adopt from the installation ${owner}` : `adopt${maker ? ` from ${maker}` : ''}`;
}
