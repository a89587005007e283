import type { LiveReader } from '../../kube/client.ts';
import { sameJson } from '../../model/json.ts';
import type { PlannedTask } from '../../planner/module-task.ts';
import { type Change, type Precondition, selectedLabels } from './change.ts';
import type { ComputeApi } from './compute/api.ts';
import { ComputeError } from './compute/compute-error.ts';
import { nodeKind } from './nodes.ts';
import { policyDifference } from './security-policies/execution.ts';
import type { PolicyTask } from './security-policies/tasks.ts';
import { parseSecurityPolicy } from './security-policy.ts';
import { carriesOnly, policiesIn, type Vm } from './vm.ts';

/** Whether there is nothing left to do. A VM that is gone has no policy to detach. */
export function isDone({ nic, to, instanceId }: Change & Precondition, vm: Vm | undefined): boolean {
  if (vm?.id !== instanceId) return to === null;
  return carriesOnly(vm.interfaces[nic] ?? [], to);
}

/** Says how the VM differs from what the plan saw. */
export function vmDifference(
  { vm: { name }, nic, from, instanceId }: Change & Precondition,
  vm: Vm | undefined,
): string | undefined {
  if (vm?.id !== instanceId) return `The VM ${name} was ${vm ? 'recreated' : 'deleted'} after the plan was made.`;
  const carried = vm.interfaces[nic] ?? [];
  if (sameJson(carried, from)) return undefined;
  return `${name}/${nic} changed after the plan was made: it carries ${policiesIn(carried).join(' and ') || 'no policy'}.`;
}

const pauseAfterFailure = 60_000;

/** Checks the tasks of a saved plan, before anything is written. */
export class StalenessCheck {
  readonly #api: ComputeApi;
  #pausedUntil = 0;

  constructor(api: ComputeApi) {
    this.#api = api;
  }

  async whyStale(change: Change & Precondition, live: LiveReader): Promise<string | undefined> {
    const node = await live.get({ ...nodeKind, name: change.node }, { metadataOnly: true });
    if (!sameJson(selectedLabels(Object.keys(change.labels), node?.metadata.labels), change.labels)) {
      return `The node ${change.node} was ${node ? 'relabelled' : 'deleted'} after the plan was made.`;
    }
    return this.#askCloud(async () => {
      const vm = await this.#api.getVm(change.vm);
      return isDone(change, vm) ? undefined : vmDifference(change, vm);
    });
  }

  async whyPolicyIsStale(task: PlannedTask<PolicyTask>): Promise<string | undefined> {
    if (task.observed.follows) return undefined;
    return this.#askCloud(async () =>
      policyDifference(task, await this.#api.getPolicy(parseSecurityPolicy(task.input.policy))),
    );
  }

  async #askCloud(ask: () => Promise<string | undefined>): Promise<string | undefined> {
    if (performance.now() < this.#pausedUntil) return undefined;
    try {
      return await ask();
    } catch (error) {
      if (!(error instanceof ComputeError)) throw error;
      // An outage must not hold up the plan's other steps. Each task reads its target again before it writes.
      this.#pausedUntil = performance.now() + pauseAfterFailure;
      return undefined;
    }
  }
}
