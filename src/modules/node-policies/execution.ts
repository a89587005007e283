import { TrimtabError } from '../../model/problem.ts';
import { type ExecuteContext, PlanAgain } from '../../planner/module-task.ts';
import type { Change, Precondition } from './change.ts';
import type { ComputeApi, Operation } from './compute/api.ts';
import { ComputeError } from './compute/compute-error.ts';
import type { WriteQueue } from './compute/write-queue.ts';
import { type Attachment, attachmentOf, ourPolicies, unconfirmedOperation } from './records.ts';
import { isDone, vmDifference } from './staleness.ts';
import { interfaceKey, policiesIn, zoneKey } from './vm.ts';

/** Carries out one change. The record is written before attaching, and dropped only after detaching. */
export class Execution {
  readonly #change: Change & Precondition;
  readonly #context: ExecuteContext;
  readonly #api: ComputeApi;
  readonly #key: string;
  /** The policies that were ours at the start. */
  readonly #ours: string[];
  readonly #leftRunning: string | undefined;

  constructor(change: Change & Precondition, context: ExecuteContext, api: ComputeApi) {
    this.#change = change;
    this.#context = context;
    this.#api = api;
    this.#key = interfaceKey(change.vm, change.nic);
    const earlier = attachmentOf(context.records.get(this.#key));
    this.#ours = ourPolicies(earlier, change.instanceId);
    this.#leftRunning = unconfirmedOperation(earlier, change.instanceId, new Date());
  }

  async run(queue: WriteQueue): Promise<void> {
    const { vm, to, isCounted } = this.#change;
    if (this.#leftRunning) await this.#await({ name: this.#leftRunning });
    const operation = await queue.run(zoneKey(vm), () => this.#submit(), this.#context.resumable);
    if (operation) {
      await this.#recordAttempt(operation.name ?? undefined);
      await this.#await(operation);
    }

    if (!to) await (isCounted ? this.#record('detached', []) : this.#forget());
    // If somebody else was quicker to attach the same policy, it is theirs.
    else if (operation || this.#ours.includes(to)) await this.#record('attached', [to]);
  }

  /** Gives no operation when there is nothing left to do. */
  async #submit(): Promise<Operation | undefined> {
    const { vm, nic, to } = this.#change;
    // The call has no precondition of its own, and the last writer wins.
    const current = await this.#api.getVm(vm);
    if (isDone(this.#change, current)) return undefined;
    const difference = vmDifference(this.#change, current);
    if (difference) throw this.#leftRunning ? new PlanAgain(difference) : new TrimtabError(difference, 'Plan again.');

    // Among thousands of nodes, this one may have queued for minutes.
    await this.#context.confirm();
    if (to) await this.#recordAttempt(undefined);
    return this.#api.setPolicy(vm, nic, to).catch(async (error) => {
      if (error instanceof ComputeError && error.changedNothing) await this.#undo();
      throw error;
    });
  }

  async #await(operation: Operation): Promise<void> {
    this.#context.resumable();
    const failure = await this.#api.awaitOperation(this.#change.vm, operation);
    if (!failure) return;
    await this.#undo();
    throw new TrimtabError(failure);
  }

  #recordAttempt(operation: string | undefined): Promise<void> {
    const { to } = this.#change;
    if (!to) return this.#record('detaching', this.#ours, operation);
    return this.#record('attaching', [...new Set([...this.#ours, to])], operation);
  }

  /** Nothing has changed, so only what the interface carried before is still ours. */
  #undo(): Promise<void> {
    const kept = policiesIn(this.#change.from).filter((policy) => this.#ours.includes(policy));
    return kept.length > 0 ? this.#record('attached', kept) : this.#forget();
  }

  #record(state: Attachment['state'], policies: string[], operation?: string): Promise<void> {
    const { node, instanceId } = this.#change;
    const attachment: Attachment = { format: 1, state, since: Date.now(), node, instanceId, policies, operation };
    return this.#context.record(this.#key, attachment);
  }

  #forget(): Promise<void> {
    return this.#context.record(this.#key, undefined);
  }
}
