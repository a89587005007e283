import { healthOf } from '../../health/health.ts';
import { ApiError } from '../../kube/api-error.ts';
import { isDefinition } from '../../model/defined-kinds.ts';
import type { JsonObject } from '../../model/json.ts';
import { labels } from '../../model/names.ts';
import { describe, type KubeObject, type ObjectRef, refOf } from '../../model/object.ts';
import { outputValue, replaceOutputRefs } from '../../model/output.ts';
import { messageOf, TrimtabError } from '../../model/problem.ts';
import { type HookRun, isForeign, hookManager as manager, runsToCompletion } from '../../planner/hooks/hook.ts';
import { type ExecuteContext, TaskFailed } from '../../planner/module-task.ts';
import { isAboutImmutability } from '../../ssa/refusal.ts';

/** On a hook's Job or Pod: which run it is, so that a second attempt waits for it and does not start another. */
const runAnnotation = 'trimtab.dev/hook-run';
const holdsData = new Set(['CustomResourceDefinition', 'Namespace', 'PersistentVolume', 'PersistentVolumeClaim']);

interface Occasion {
  /** Tells this run from every other. */
  run: string;
  /** The UID of the object that the plan found in the hook's place. */
  seen: unknown;
  /** The task whose outputs the object may refer to. */
  outputsOf?: string;
  /** Argo CD waits for the health of any hook, and Helm only for what runs to completion. */
  awaitHealth?: boolean;
}

export async function runHook(
  input: HookRun,
  { run, seen, outputsOf, awaitHealth }: Occasion,
  context: ExecuteContext,
): Promise<void> {
  const ref = refOf(input.object);
  try {
    const outputs = outputsOf ? await context.outputs(outputsOf) : undefined;
    const object = outputsOf ? replaceOutputRefs(input.object, (output) => outputValue(output, outputs)) : input.object;
    const live = await context.client.get(ref);
    if (isManaged(live))
      throw new TrimtabError(`${describe(ref)} is managed as a manifest, so no hook may replace it.`);
    if (live && isForeign(live.metadata) && live.metadata.uid !== seen) {
      throw new TrimtabError(`Somebody created ${describe(ref)} after the plan was made.`, 'Plan again.');
    }
    if (runsToCompletion(object)) await complete(object, live, run, context);
    else await put(object, context);
    if (awaitHealth) await context.waitFor(ref, 'healthy');
    for (const spent of input.thenDelete) await removeHook(spent, context);
  } catch (error) {
    if (input.deleteOnFailure && (await hasFailed(ref, context))) await removeHook(ref, context);
    // The server's refusal may quote the object.
    const reason =
      input.sensitive && error instanceof ApiError ? `The API server answered ${error.code}.` : messageOf(error);
    throw new TaskFailed(reason, { cause: input.sensitive ? undefined : error });
  }
}

async function complete(
  object: KubeObject,
  live: KubeObject | undefined,
  run: string,
  context: ExecuteContext,
): Promise<void> {
  const ref = refOf(object);
  // A Job that deletes itself when done might be gone before we have seen how it ended.
  const { ttlSecondsAfterFinished, ...spec } = (object.spec ?? {}) as JsonObject;
  if (live?.metadata.annotations?.[runAnnotation] !== run || healthOf(live).state === 'failed') {
    await removeHook(ref, context);
    const annotations = { ...object.metadata.annotations, [runAnnotation]: run };
    const fresh = { ...object, metadata: { ...object.metadata, annotations }, spec };
    // Helm takes a variable that is listed twice, and server-side apply does not.
    await context.client.apply(fresh, { manager }).catch((error) => {
      if (!(error instanceof ApiError && error.isUnmergeable)) throw error;
      return context.client.create(fresh, { manager });
    });
  }
  await context.waitFor(ref, 'healthy');
  if (typeof ttlSecondsAfterFinished !== 'number') return;
  await context.client.patch(ref, { spec: { ttlSecondsAfterFinished } }, { manager });
}

/** Helm deletes and recreates. An update gives the same object without a moment in which it is missing. */
async function put(object: KubeObject, context: ExecuteContext): Promise<void> {
  const ref = refOf(object);
  await context.client.apply(object, { manager }).catch(async (error) => {
    if (!(error instanceof ApiError && isAboutImmutability(error))) throw error;
    await removeHook(ref, context);
    await context.client.apply(object, { manager });
  });
  if (isDefinition(object)) await context.waitFor(ref, 'healthy');
}

export async function removeHook(ref: ObjectRef, { client, waitFor }: ExecuteContext): Promise<void> {
  const live = holdsData.has(ref.kind) ? undefined : await client.get(ref, { metadataOnly: true });
  if (live && !isManaged(live) && (await client.delete(ref, { uid: live.metadata.uid }))) await waitFor(ref, 'gone');
}

async function hasFailed(ref: ObjectRef, { client }: ExecuteContext): Promise<boolean> {
  const live = await client.get(ref).catch(() => undefined);
  return live !== undefined && !isForeign(live.metadata) && healthOf(live).state === 'failed';
}

function isManaged(live: KubeObject | undefined): boolean {
  return live?.metadata.labels?.[labels.installation] !== undefined;
}
