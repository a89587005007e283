import { HealthChecker } from '../health/checker.ts';
import { tolerate } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import { milliseconds } from '../model/duration.ts';
import type { ApplyEvent } from '../model/event.ts';
import type { KubeObject } from '../model/object.ts';
import type { Accepted, Plan, Step } from '../model/plan.ts';
import { TrimtabError } from '../model/problem.ts';
import { hooksModule } from '../planner/hooks/section.ts';
import type { Module } from '../planner/module.ts';
import type { ModuleEntry } from '../planner/module-entry.ts';
import type { Housekeeping } from '../planner/planner.ts';
import { recordSteps } from '../planner/policy/step-records.ts';
import type { State } from '../state/state.ts';
import { accept, changesAccepted, waitingUnits } from './acceptance.ts';
import type { Authorization } from './authorize.ts';
import { Batch } from './batch.ts';
import {
  changedManifests,
  isEmptyHousekeeping,
  keepHouse,
  markRevision,
  recordIntentions,
  unmarkOthers,
  withoutApps,
  withoutModules,
} from './inventory.ts';
import { ApplyLock, type HeldLock } from './lock.ts';
import { StalePlan } from './run.ts';
import type { WaitMode } from './schedule.ts';
import { refuseIfStale } from './staleness.ts';
import { unsettledIn } from './unsettled.ts';

/** A plan, with the decision on each of its steps. */
export interface Work {
  plan: Plan;
  authorization: Authorization;
  housekeeping?: Housekeeping;
  /** As the plan read it. */
  state: State;
  wait?: WaitMode;
  /** In milliseconds, for each wait. The default is the Installation's. */
  timeout?: number;
  /** In milliseconds: how long an apply that waits for all watches the unchanged users of what it has written. */
  settleTime?: number;
  /** Time has passed since planning, so every precondition is checked before the first write. */
  checkFirst?: boolean;
  /** Starts no more steps and ends the waits. Writes in flight finish, and are recorded. */
  stop?: AbortSignal;
  /** Runs under the lock, before the plan is accepted. */
  beforeSteps?(): Promise<unknown>;
  /** Asked just before each step starts, since time has passed. */
  isStillAllowed?(step: Step): boolean;
  onEvent?(event: ApplyEvent): void;
  onLockWait?(holder: string): void;
}

/** Runs the steps that `authorize` has let through, in batches that may overlap. It decides nothing itself. */
export class Executor {
  readonly #client: KubeClient;
  readonly #modules: ModuleEntry[];
  readonly #lock = new ApplyLock();
  readonly #batches = new Set<Batch>();

  constructor(client: KubeClient, modules: ModuleEntry[]) {
    this.#client = client;
    this.#modules = modules;
  }

  /** While a batch runs, this is newer than what the cluster has. */
  get state(): State | undefined {
    return this.#lock.state;
  }

  get batches(): Batch[] {
    return [...this.#batches];
  }

  /** The steps that are running, or have yet to. */
  get inFlight(): Step[] {
    return this.batches.flatMap((batch) => [...batch.activity.inFlight.values()]);
  }

  isInFlight(step: string): boolean {
    for (const { activity } of this.#batches) if (activity.inFlight.has(step)) return true;
    return false;
  }

  /** Resolves once the steps are under way, or to undefined if there is nothing to do. If it throws, none has run. */
  async start(work: Work): Promise<Batch | undefined> {
    const { plan, authorization, wait = 'all' } = work;
    const { run: steps, acceptsRevision } = authorization;
    const housekeeping = housekeepingOf(work);
    const unsettled = wait === 'all' && acceptsRevision ? unsettledIn(work.state, plan.steps) : [];
    const isIdle = steps.length + unsettled.length === 0 && !housekeeping;
    if (isIdle && !changesAccepted(work.state, plan, authorization)) return undefined;

    const client = this.#client;
    const { settings } = plan.candidate as Accepted;
    const moduleOf = (name: string | undefined): Promise<Module> => this.#moduleOf(name);
    if (work.checkFirst) await refuseIfStale({ state: work.state, settings, moduleOf }, client, steps);
    const timeout = work.timeout ?? milliseconds(settings.sync.timeout);
    const madeNamespace = work.state.accepted
      ? undefined
      : await makeNamespace(client, work.state.installationRef.namespace);
    const lock = await this.#lock.acquire(client, work.state, {
      signal: work.stop,
      patience: Math.max(timeout, 15_000),
      onWait: work.onLockWait,
    });
    try {
      await this.#prepare({ ...work, housekeeping }, lock);
    } catch (error) {
      await lock.release();
      throw error;
    }
    const { declarations } = lock.state.accepted ?? {};
    const checker = new HealthChecker({ modules: this.#modules, declarations, live: client });
    const batch = new Batch({ ...work, wait, timeout, unsettled, madeNamespace, client, lock, moduleOf, checker });
    this.#batches.add(batch);
    void Promise.allSettled([batch.ended]).then(() => this.#batches.delete(batch));
    return batch;
  }

  /** Stores all that another process needs to finish the batch, should this one die. */
  async #prepare(work: Work, { state, signal }: HeldLock): Promise<void> {
    const { plan, authorization, housekeeping } = work;
    const client = this.#client.until(signal);
    await state.storeKey(client);
    if (state.generation !== plan.basis || !state.key.equals(work.state.key)) {
      throw new StalePlan('another apply has run since it was made');
    }
    // Any other record without this one would look like lost state.
    if (!state.accepted) await accept(client, state, plan, { ...authorization, run: [], acceptsRevision: false });
    await work.beforeSteps?.();
    if (housekeeping && state === work.state) await keepHouse(client, state, housekeeping);
    const previous = state.accepted;
    const changed = authorization.acceptsRevision ? changedManifests(state, plan) : undefined;
    const running = new Set(authorization.run.map(({ id }) => id));
    if (changed) unmarkOthers(state, changed);
    markRevision(
      state,
      [...(changed ?? [])].filter((key) => !running.has(key)),
      previous,
      plan,
    );
    const isCommit = authorization.commitWait === undefined;
    recordSteps(
      state,
      plan.steps.filter(({ cause }) => isCommit || cause !== 'repository'),
      { running, waitingUnits: waitingUnits(plan, authorization) },
    );
    recordIntentions(state, authorization.run);

    // The records go first, or a crash between the two would let a newly accepted declaration's steps pass for upkeep.
    await state.save(client);
    await accept(client, state, plan, authorization);
    // Most of these steps are done before the next save, so storing this now would only slow every apply.
    markRevision(state, changed ?? [], previous, plan);
  }

  #moduleOf(name: string | undefined): Promise<Module> {
    if (name === hooksModule) return import('./effects/sync-task.ts').then(({ syncTasks }) => syncTasks);
    const entry = this.#modules.find((one) => one.name === name);
    if (!entry) throw new TrimtabError(`This trimtab has no module "${name}".`);
    return entry.load();
  }
}

/** What a revision that is not accepted leaves to tidy up may not be what the accepted one does. */
function housekeepingOf({ plan, authorization, housekeeping, state }: Work): Housekeeping | undefined {
  const isAccepted = authorization.acceptsRevision || (state.accepted && plan.revision === state.accepted.revision);
  if (!housekeeping || !isAccepted) return undefined;
  const waiting = waitingUnits(plan, authorization);
  const modules = plan.steps.flatMap(({ id, module, causedBy = [] }) =>
    [id, ...causedBy].some((unit) => waiting.has(unit)) ? (module ?? []) : [],
  );
  const rest = withoutModules(withoutApps(housekeeping, waiting), new Set(modules));
  return isEmptyHousekeeping(rest) ? undefined : rest;
}

/** The lock needs its namespace. Gives it if it had to be made, since the plan may be about to create it too. */
function makeNamespace(client: KubeClient, name: string): Promise<KubeObject | undefined> {
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name, resourceVersion: '1' } };
  return client.apply(namespace).catch(tolerate(403, 409));
}
