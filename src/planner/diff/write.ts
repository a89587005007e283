import { valueAt } from '../../model/json.ts';
import { annotations } from '../../model/names.ts';
import { groupKindOf, type KubeObject } from '../../model/object.ts';
import type { InventoryEntry } from '../../model/operation.ts';
import { type Outputs, outputValue, replaceOutputRefs } from '../../model/output.ts';
import type { Cause } from '../../model/plan.ts';
import { TrimtabError } from '../../model/problem.ts';
import { isPartialApply, objectKeyOf } from '../../model/step-id.ts';
import { fingerprint } from '../../ssa/fingerprint.ts';
import { keepIgnoredFields } from '../../ssa/ignored-fields.ts';
import { ownerOf } from '../../ssa/ownership.ts';
import { readOutputs } from '../../state/outputs.ts';
import { bodyOf, type Desired, desiredDigest, hasOutputRefs } from '../desired/desired.ts';
import type { Layout } from '../desired/layout.ts';
import type { Autoscalers } from '../live/autoscalers.ts';
import type { Environment } from '../live/environment.ts';
import type { Planning } from '../planning.ts';
import { stepRecord } from '../policy/step-records.ts';

/** What would be sent for one desired object, and what would be recorded. */
export interface Write {
  desired: Desired;
  /** What the step would write. It may hold references to outputs. */
  object: KubeObject;
  /** `object` as it would be sent now: with the outputs that are known, and with ignored fields as they are live. */
  sent: KubeObject;
  ignoredFields: string[];
  current: KubeObject | undefined;
  /** The live object, if it is being deleted. `current` is then undefined. */
  terminating?: KubeObject;
  /** The ids that its annotation or its module names as needs. */
  explicitNeeds: string[];
  entry: InventoryEntry;
  cause: Cause;
}

/** What decides a write, besides the desired and the live object. */
export interface WriteInputs {
  layout: Pick<Layout, 'desired' | 'directives' | 'ids'>;
  environment: Environment;
  autoscalers: Autoscalers;
  /** By step id, the replica count that a renamed workload starts with. */
  inheritedReplicas: ReadonlyMap<string, number>;
  /** The ids of the plan's tasks, whose outputs are not known yet. */
  tasks: ReadonlySet<string>;
}

/** A fault of the repository that is found in one object. */
export class ManifestError extends TrimtabError {}

export function causeOf({ state }: Planning, desired: Desired, current: KubeObject | undefined): Cause {
  const known = state.inventory.get(desired.entryKey);
  if (known?.desired !== desiredDigest(desired, state.key)) return 'repository';
  if (!desired.module && known.app !== desired.details.app) return 'repository';
  // A later manifest may have been applied, which this one would take back.
  const { sent = known.desired } = stepRecord(state, desired.entryKey) ?? {};
  if (sent !== known.desired) return 'repository';
  // Nobody has edited it, so what differs is what the server now makes of the manifest: a changed CRD or webhook.
  const isUntouched = current && known.answer === fingerprint(current, known.sensitive && state.key);
  return isUntouched && !known.autoscaled ? 'repository' : 'drift';
}

/** Works out what would be sent for an object, and what would be recorded. */
export async function writeFor(
  planning: Planning,
  desired: Desired,
  found: KubeObject | undefined,
  inputs: WriteInputs,
): Promise<Write> {
  const { installation, state } = planning;
  const directives = inputs.layout.directives.get(desired.id);
  const owner = found && !desired.partialApply ? ownerOf(found) : undefined;
  if (owner && owner !== installation && directives?.adoptFrom !== owner) {
    const remedy = `Remove it here, or take it over with the annotation "${annotations.adoptFrom}: ${owner}".`;
    throw new ManifestError(`it belongs to the installation "${owner}".`, remedy);
  }

  const terminating = found?.metadata.deletionTimestamp && !desired.partialApply ? found : undefined;
  const current = terminating ? undefined : found;
  const { object: declared, ignoredFields: ignored } = normalized(desired, installation);
  const replicas = current || desired.partialApply ? undefined : inputs.inheritedReplicas.get(desired.id);
  const object = replicas ? { ...declared, spec: { ...(declared.spec as object), replicas } } : declared;
  const autoscaled = current !== undefined && (await inputs.autoscalers.keepsCount(object, current));
  const ignoredFields = autoscaled ? [...ignored, 'spec.replicas'] : ignored;
  const resolved = hasOutputRefs(desired) ? await withKnownOutputs(planning, object, inputs.tasks) : object;

  const known = state.inventory.get(desired.entryKey);
  const explicitNeeds = [...(directives?.dependsOn ?? []), ...(desired.details.needs ?? []).map(({ step }) => step)];
  const entry: InventoryEntry = {
    apiVersion: desired.ref.apiVersion,
    desired: desiredDigest(desired, state.key),
    environment: desired.resource && (await inputs.environment.of(desired.resource)).digest,
    file: desired.details.position?.file,
    changedIn: known?.changedIn,
    app: desired.details.app,
    module: desired.module,
    declaredBy: desired.details.causedBy,
    generated: desired.rights && true,
    sensitive: desired.secrecy === 'none' ? undefined : true,
    secretFields: desired.secretFields && [...new Set([...(known?.secretFields ?? []), ...desired.secretFields])],
    wasSensitive: desired.secrecy === 'none' ? (known?.sensitive ?? known?.wasSensitive) : undefined,
    autoscaled: autoscaled || replicas ? true : undefined,
    keep: directives?.keep,
    selfDeleting: isSelfDeleting(object) || undefined,
    dependsOn: deletionOrder(planning, explicitNeeds, inputs.layout),
  };
  const sent = keepIgnoredFields(resolved, current, ignoredFields);
  const takesCountBack = current !== undefined && (await inputs.autoscalers.givesCountBack(object, current));
  const cause = takesCountBack ? 'repository' : causeOf(planning, desired, current);
  return { desired, object, sent, ignoredFields, current, terminating, explicitNeeds, entry, cause };
}

function normalized(desired: Desired, installation: string): ReturnType<typeof bodyOf> {
  try {
    return bodyOf(desired, installation);
  } catch (error) {
    throw error instanceof TrimtabError ? new ManifestError(error.message, error.remedy) : error;
  }
}

/**
 * An entry keeps the needs that order deletion, and so only those on whole objects that the installation manages.
 * No deletion has the id of a task, a phase or a partial apply, and a module can need very many of those.
 */
function deletionOrder({ state }: Planning, needs: string[], { ids }: WriteInputs['layout']): string[] | undefined {
  const objects = needs.filter((id) =>
    state.inventory.has(id) ? !isPartialApply(id) : ids().has(id) && id === objectKeyOf(id),
  );
  return objects.length > 0 ? [...new Set(objects)] : undefined;
}

function isSelfDeleting(object: KubeObject): boolean {
  return groupKindOf(object) === 'Job.batch' && valueAt(object, ['spec', 'ttlSecondsAfterFinished']) !== undefined;
}

export function tasksReferredTo(object: KubeObject): string[] {
  const tasks = new Set<string>();
  replaceOutputRefs(object, ({ step }) => tasks.add(step));
  return [...tasks];
}

async function withKnownOutputs(
  { live, state }: Planning,
  object: KubeObject,
  planned: ReadonlySet<string>,
): Promise<KubeObject> {
  const outputs = new Map<string, Outputs | undefined>();
  for (const task of tasksReferredTo(object)) {
    if (!planned.has(task)) outputs.set(task, await readOutputs(live, state.installationRef, task));
  }
  return replaceOutputRefs(object, (ref) => {
    const value = planned.has(ref.step) ? { $output: ref } : outputValue(ref, outputs.get(ref.step));
    if (value === undefined) throw new TrimtabError(`the output "${ref.name}" of ${ref.step} is gone.`);
    return value;
  });
}
