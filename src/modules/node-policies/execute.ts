import { TrimtabError } from '../../model/problem.ts';
import type { ExecuteContext } from '../../planner/module.ts';
import type { Change, Seen } from './change.ts';
import type { ComputeApi, Operation } from './compute/api.ts';
import { ComputeError } from './compute/compute-error.ts';
import type { WriteQueue } from './compute/write-queue.ts';
import { type Attachment, attachmentOf, ourPolicies } from './records.ts';
import { isDone, vmDifference } from './staleness.ts';
import { interfaceKey, zoneKey } from './vm.ts';

/** Carries out one change. The record is written before attaching, and dropped only after detaching. */
export async function execute(
  change: Change & Seen,
  context: ExecuteContext,
  api: ComputeApi,
  queue: WriteQueue,
): Promise<void> {
  const { node, vm, nic, to, instanceId } = change;
  const key = interfaceKey(vm, nic);
  const earlier = attachmentOf(context.records.get(key));
  const ours = ourPolicies(earlier, instanceId);
  const record = (state: Attachment['state'], policies: string[]): Promise<void> =>
    context.record(key, { format: 1, state, since: Date.now(), node, instanceId, policies } satisfies Attachment);
  const undoRecord = async (): Promise<void> => {
    if (to) await context.record(key, earlier);
  };

  const submit = async (): Promise<Operation | undefined> => {
    // The call has no precondition of its own, and the last writer wins.
    const current = await api.getVm(vm);
    if (isDone(change, current)) return undefined;
    const difference = vmDifference(change, current);
    if (difference) throw new TrimtabError(difference, 'Plan again.');

    if (to) await record('attaching', [...new Set([...ours, to])]);
    return api.setPolicy(vm, nic, to).catch(async (error) => {
      if (error instanceof ComputeError && (error.kind === 'refused' || error.kind === 'missing')) await undoRecord();
      throw error;
    });
  };

  const operation = await queue.run(zoneKey(vm), submit);
  const failure = operation && (await api.awaitOperation(vm, operation));
  if (failure) {
    await undoRecord();
    throw new TrimtabError(failure);
  }

  if (!to) await (change.isCounted ? record('detached', []) : context.record(key, undefined));
  // If somebody else was quicker to attach the same policy, it is theirs.
  else if (operation || ours.includes(to)) await record('attached', [to]);
}
