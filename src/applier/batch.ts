import { setMaxListeners } from 'node:events';
import type { KubeClient } from '../kube/client.ts';
import { asManaged } from '../kube/read-many.ts';
import type { StepResult } from '../model/event.ts';
import { groupBy } from '../model/group-by.ts';
import { type KubeObject, keyOf, type ObjectRef } from '../model/object.ts';
import type { Accepted, Step } from '../model/plan.ts';
import { TrimtabError } from '../model/problem.ts';
import { PlanAgain } from '../planner/module-task.ts';
import { recordUnsent } from '../planner/policy/step-records.ts';
import type { State } from '../state/state.ts';
import { Activity } from './activity.ts';
import type { Work } from './executor.ts';
import type { HeldLock } from './lock.ts';
import type { Run } from './run.ts';
import { runSteps, type WaitMode } from './schedule.ts';
import { awaitUnsettled } from './unsettled.ts';
import { Users } from './users.ts';
import { Waiter } from './waiter.ts';

export interface Applied {
  /** Of the steps that were authorized to run. */
  results: StepResult[];
  /** As this batch has left it, fit for the next plan. */
  state: State;
  /** A step has found more work, which a new plan will show. */
  planAgain: boolean;
}

interface Setup
  extends Pick<Work, 'plan' | 'authorization' | 'stop' | 'isStillAllowed' | 'onEvent' | 'settleTime'>,
    Pick<Run, 'moduleOf' | 'checker'> {
  wait: WaitMode;
  timeout: number;
  /** The inventory keys of objects that an earlier batch waited for in vain. */
  unsettled: string[];
  madeNamespace: KubeObject | undefined;
  client: KubeClient;
  lock: HeldLock;
}

const saveEvery = 5000;
const idleCheckEvery = 25;

/** The authorized steps of one plan, while they run. It releases the lock when it ends. */
export class Batch {
  readonly activity: Activity;
  /** As read under the lock. */
  readonly state: State;
  /** Rejects only if the state could not be stored. */
  readonly ended: Promise<Applied>;
  readonly #stop = new AbortController();
  readonly #withdrawn = new Set<string>();
  #paused: Promise<unknown> | undefined;
  #givesWay = false;

  constructor(setup: Setup) {
    this.activity = new Activity(setup.authorization.run);
    this.state = setup.lock.state;
    this.ended = this.#run(setup);
  }

  /** Starts no more steps, and ends the waits. Writes in flight finish. */
  stop(): void {
    this.#stop.abort(new TrimtabError('The apply was stopped.'));
  }

  /** Stops as soon as it does nothing but wait. That loses nothing, since the next plan shows what is left. */
  giveWay(): void {
    this.#givesWay = true;
  }

  /** No step starts until `decided` has settled. */
  pauseUntil(decided: Promise<unknown>): void {
    this.#paused = Promise.allSettled([decided]);
  }

  /** These steps are dropped, except those that have begun to write. */
  withdraw(steps: Step[]): void {
    for (const { id } of steps) this.#withdrawn.add(id);
    if (steps.length > 0) this.giveWay();
  }

  async #run(setup: Setup): Promise<Applied> {
    const { plan, authorization, lock, wait, madeNamespace } = setup;
    const { state } = lock;
    const candidate = plan.candidate as Accepted;
    const client = setup.client.until(lock.signal);
    const stop = AbortSignal.any([this.#stop.signal, lock.signal, ...(setup.stop ? [setup.stop] : [])]);
    setMaxListeners(0, stop);
    const users = new Users(wait === 'all' ? authorization.run : [], setup.settleTime);
    const run: Run = {
      installation: plan.installation,
      settings: candidate.settings,
      candidate,
      state,
      client,
      signal: client.signal as AbortSignal,
      stop,
      timeout: setup.timeout,
      waiter: new Waiter(client, asManaged(plan.installation, candidate.settings), setup.checker, setup.timeout, stop),
      checker: setup.checker,
      written: new Map(writtenMoreThanOnce(authorization.run).map((key) => [key, undefined])),
      moduleOf: setup.moduleOf,
      confirm: async (step) => {
        await this.#paused;
        if (this.#withdrawn.has(step.id) || setup.isStillAllowed?.(step) === false)
          throw new PlanAgain(
            'The step was dropped: the branch no longer has this change, or it is no longer allowed.',
          );
        stop.throwIfAborted();
      },
      emit: (event) => {
        this.activity.note(event);
        users.note(run, event);
        setup.onEvent?.(event);
      },
    };
    if (madeNamespace) run.written.set(`Namespace/${madeNamespace.metadata.name}`, madeNamespace);

    const timers = [
      // A save that fails here is made up for by the last one.
      setInterval(() => state.save(client).catch(() => {}), saveEvery),
      setInterval(() => this.#givesWay && this.activity.onlyWaits && this.stop(), idleCheckEvery),
    ];
    try {
      const [{ results, planAgain }, stillUnhealthy] = await Promise.all([
        runSteps(run, { steps: authorization.run, wait }),
        awaitUnsettled(
          run,
          setup.unsettled.filter((key) => !users.has(key)),
        ),
      ]);
      stillUnhealthy.push(...(await users.results()));
      for (const { step, outcome } of results) if (outcome === 'skipped') recordUnsent(state, step);
      await state.save(client);
      return { results: [...results, ...stillUnhealthy], state, planAgain };
    } finally {
      timers.forEach(clearInterval);
      await lock.release();
    }
  }
}

function writtenMoreThanOnce(steps: Step[]): string[] {
  const byKey = groupBy(
    steps.filter(({ precondition }) => precondition),
    ({ target }) => keyOf(target as ObjectRef),
  );
  return [...byKey].filter(([, writes]) => writes.length > 1).map(([key]) => key);
}
