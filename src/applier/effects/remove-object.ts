import { tolerate } from '../../kube/api-error.ts';
import { labels } from '../../model/names.ts';
import { keyOf, type ObjectRef } from '../../model/object.ts';
import type { Precondition, RemoveOperation } from '../../model/operation.ts';
import type { Step } from '../../model/plan.ts';
import { PlanAgain } from '../../planner/module-task.ts';
import { managerFor } from '../../ssa/ownership.ts';
import { guarded, preconditionOf } from '../precondition.ts';
import { type Idle, PreconditionFailed, type Run } from '../run.ts';
import { awaitTakeover, isControlled } from './await-takeover.ts';

/** Deletes an object, releases it or gives up a share of it, and then forgets it. */
export async function removeObject(
  run: Run,
  step: Step,
  operation: RemoveOperation,
  idle: Idle,
  waitUntilGone: boolean,
): Promise<void> {
  const { client, state, written } = run;
  const target = step.target as ObjectRef;
  const earlier = written.get(keyOf(target));
  const expected = earlier ? preconditionOf(earlier, step, state) : (step.precondition ?? {});
  const { uid } = expected;

  if (operation.mayBeTakenOver && step.action === 'delete') {
    await idle(() => awaitTakeover(run, step));
    await run.confirm(step);
  }
  if (operation.forgetOnly) {
    // Nothing in the cluster changes.
  } else if (operation.share) {
    const { apiVersion, kind, namespace, name } = target;
    const empty = { apiVersion, kind, metadata: { namespace, name, uid } };
    const answer = await client
      .apply(empty, { manager: managerFor(run.installation, operation.share) })
      .catch(tolerate(404, 409));
    if (answer && written.has(keyOf(target))) written.set(keyOf(target), answer);
  } else if (step.action === 'release') {
    // The rights may have gone with the scope. A label that stays only makes the next owner say adopt-from.
    await guarded(run, step, expected, (version) =>
      client
        .patch(target, { metadata: { ...version, labels: { [labels.installation]: null } } })
        .catch(tolerate(403, 404)),
    );
  } else if (await deleteObject(run, step, expected)) {
    // Until it is gone it stays in the inventory, but nothing repairs it any more.
    const entry = state.inventory.get(step.id);
    if (entry?.revision) state.setEntry(step.id, { ...entry, revision: undefined });
    if (!waitUntilGone) return;
    const onReason = (reason: string): void => run.emit({ type: 'waiting', step, gate: 'applied', reason });
    await idle(() => run.waiter.object({ target, gate: 'gone', uid, onReason }));
  }
  state.setEntry(step.id, undefined);
}

/** Gives whether the object is still terminating. */
export async function deleteObject(run: Run, step: Step, expected: Precondition): Promise<boolean> {
  const target = step.target as ObjectRef;
  try {
    return (await guarded(run, step, expected, (version) => run.client.delete(target, version))) !== undefined;
  } catch (error) {
    if (!(error instanceof PreconditionFailed)) throw error;
    // Its owner's deletion, or our own first attempt, may have got there first.
    const live = await run.client.get(target);
    if (live && live.metadata.uid === expected.uid && !live.metadata.deletionTimestamp && isControlled(live))
      throw new PlanAgain('Its controller has changed it since the plan was made.');
    if (live && (live.metadata.uid !== expected.uid || !live.metadata.deletionTimestamp)) throw error;
    return live !== undefined;
  }
}
