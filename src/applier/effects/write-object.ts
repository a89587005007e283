import pRetry from 'p-retry';
import { ApiError } from '../../kube/api-error.ts';
import { commitMark } from '../../model/commit.ts';
import { sameJson } from '../../model/json.ts';
import { type KubeObject, keyOf, type ObjectRef } from '../../model/object.ts';
import type { ApplyOperation, Precondition } from '../../model/operation.ts';
import { type Outputs, outputValue, replaceOutputRefs } from '../../model/output.ts';
import type { Step } from '../../model/plan.ts';
import { TrimtabError } from '../../model/problem.ts';
import { inventoryKey } from '../../model/step-id.ts';
import { content } from '../../planner/diff/display.ts';
import { tasksReferredTo } from '../../planner/diff/write.ts';
import { fingerprint } from '../../ssa/fingerprint.ts';
import { carryOver, keepIgnoredFields } from '../../ssa/ignored-fields.ts';
import { overwriting } from '../../ssa/overwrite.ts';
import { managedFieldsAfterTakeOver, managerFor, ownerOf } from '../../ssa/ownership.ts';
import { readOutputs } from '../../state/outputs.ts';
import { guarded, preconditionOf } from '../precondition.ts';
import { type Idle, PreconditionFailed, type Run } from '../run.ts';
import { awaitAdmission } from './await-admission.ts';
import { recreateAroundPods } from './recreate-stateful-set.ts';
import { deleteObject } from './remove-object.ts';

/** Creates, updates or replaces, records the server's answer, and gives it back. */
export async function writeObject(run: Run, step: Step, operation: ApplyOperation, idle: Idle): Promise<KubeObject> {
  const { state, written } = run;
  const target = step.target as ObjectRef;
  const key = keyOf(target);
  let object = operation.references ? await withOutputs(run, operation.object) : operation.object;
  if (operation.admitted) {
    await idle(() => awaitAdmission(run, step, { ...operation, object }));
    await run.confirm(step);
  }
  const earlier = written.get(key);
  let expected = earlier ? preconditionOf(earlier, step, state) : (step.precondition ?? {});

  if (operation.keepDependents) {
    expected = preconditionOf(await recreateAroundPods(run, step, { object, expected, idle }), step, state);
  } else if (step.action === 'replace' || operation.awaitGone) {
    if (step.action === 'replace' && operation.leave)
      object = carryOver(object, await run.client.get(target), operation.leave);
    const isTerminating = operation.awaitGone || (await deleteObject(run, step, expected));
    if (isTerminating) await idle(() => run.waiter.object({ target, gate: 'gone', uid: expected.uid }));
    expected = {};
  }
  const write = (): Promise<KubeObject> =>
    operation.share
      ? writeShare(run, step, operation, object)
      : writeWhole(run, step, { ...operation, object }, expected);
  // The server learns of a new schema, class or rule a moment after the step that brought it has finished.
  const answer = await (step.unvalidated
    ? pRetry(write, { retries: 5, minTimeout: 100, shouldRetry: ({ error }) => mayBeLag(error, step) })
    : write());

  if (written.has(key)) written.set(key, answer);
  const { entry, share } = operation;
  const remembered = share ? undefined : fingerprint(answer, entry.sensitive && state.key);
  const known = state.inventory.get(inventoryKey(key, share));
  // A repair leaves the manifest as it was, so the commit that holds it is still the same one.
  const revision = known?.desired === entry.desired ? known?.revision : undefined;
  const changedIn = step.cause === 'repository' ? commitMark(run.candidate) : known?.changedIn;
  // With a spread, V8 would give each entry a hidden class of its own, which the agent keeps for good.
  state.setEntry(
    inventoryKey(key, share),
    Object.assign({}, entry, { uid: answer.metadata.uid, answer: remembered, revision, changedIn }),
  );
  if (entry.selfDeleting) await state.save(run.client.as(undefined));
  return answer;
}

/** Admission and schemas work from caches, and each plug-in has its own words for what it has not seen yet. */
function mayBeLag(error: Error, { serviceAccount }: Step): boolean {
  return error instanceof ApiError && !error.isTransient && (!error.isUnauthorized || !!serviceAccount);
}

async function writeWhole(run: Run, step: Step, operation: ApplyOperation, planned: Precondition): Promise<KubeObject> {
  const { client, state } = run;
  const { object, leave, overwrite, takeOver } = operation;
  const target = step.target as ObjectRef;
  let expected = planned;
  const advance = async (write: (live: KubeObject) => Promise<KubeObject>): Promise<void> => {
    expected = preconditionOf(
      await guarded(run, step, expected, (_, live) => write(live as KubeObject), true),
      step,
      state,
    );
  };

  try {
    if (overwrite)
      await advance((live) =>
        client.update(overwriting(keepIgnoredFields(object, live, leave), live, overwrite.clashing)),
      );
    if (overwrite || takeOver) {
      await advance((live) => {
        const { resourceVersion } = live.metadata;
        return client.patch(target, { metadata: { resourceVersion, managedFields: managedFieldsAfterTakeOver(live) } });
      });
    }
    const apply = (version: object, live?: KubeObject): Promise<KubeObject> => {
      const sent = keepIgnoredFields(object, live, leave);
      return client.apply({ ...sent, metadata: { ...sent.metadata, ...version } });
    };
    const writeUnmerged = (_: object, live?: KubeObject): Promise<KubeObject> =>
      live ? client.update(overwriting(keepIgnoredFields(object, live, leave), live)) : client.create(object);
    return await guarded(run, step, expected, apply, leave !== undefined && expected.uid !== undefined).catch(
      (error) => {
        if (!(error instanceof ApiError && error.isUnmergeable)) throw error;
        return guarded(run, step, expected, writeUnmerged, true);
      },
    );
  } catch (error) {
    const done =
      error instanceof PreconditionFailed && !takeOver ? await alreadyAsDesired(run, step, operation) : undefined;
    if (done) return done;
    throw error;
  }
}

/** A write whose answer was lost fails its own precondition when it is retried. */
async function alreadyAsDesired(
  { client, installation }: Run,
  step: Step,
  { object, leave }: ApplyOperation,
): Promise<KubeObject | undefined> {
  const live = await client.get(step.target as ObjectRef);
  if (!live || ownerOf(live) !== installation) return undefined;
  const result = await client.dryRun('apply', keepIgnoredFields(object, live, leave)).catch(() => undefined);
  return result && sameJson(content(result), content(live)) ? live : undefined;
}

/** Others write the rest of a shared object all the time, so only its identity is a precondition. */
async function writeShare(run: Run, step: Step, { share }: ApplyOperation, object: KubeObject): Promise<KubeObject> {
  const target = step.target as ObjectRef;
  const uid =
    run.written.get(keyOf(target))?.metadata.uid ??
    step.precondition?.uid ??
    (await run.client.get(target))?.metadata.uid;
  if (!uid)
    throw new TrimtabError(
      'The object does not exist. trimtab manages only some of its fields, so it cannot create it.',
    );
  return run.client.apply(
    { ...object, metadata: { ...object.metadata, uid } },
    { manager: managerFor(run.installation, share) },
  );
}

async function withOutputs({ client, state }: Run, object: KubeObject): Promise<KubeObject> {
  const outputs = new Map<string, Outputs | undefined>();
  for (const task of tasksReferredTo(object))
    outputs.set(task, await readOutputs(client.as(undefined), state.installationRef, task));
  return replaceOutputRefs(object, (ref) => {
    const value = outputValue(ref, outputs.get(ref.step));
    if (value === undefined) throw new TrimtabError(`${ref.step} left no output "${ref.name}".`);
    return value;
  });
}
