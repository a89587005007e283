import type { Executor } from '../../applier/executor.ts';
import { sameJson } from '../../model/json.ts';
import type { Plan, Step } from '../../model/plan.ts';
import { appOf, invalid } from '../../model/problem.ts';
import type { Repository } from '../../model/repository.ts';
import { withoutPhase } from '../../model/step-id.ts';
import type { ModuleMemory } from '../../planner/desired/run-modules.ts';
import { type ClusterView, installationRefOf, readCluster } from '../../planner/live/cluster-view.ts';
import { Environment } from '../../planner/live/environment.ts';
import { SlowDryRuns } from '../../planner/live/slow-dry-runs.ts';
import { failedPlan, type PlanInput, type Planned, plan } from '../../planner/planner.ts';
import { planSettings } from '../../planner/shadow.ts';
import type { State } from '../../state/state.ts';
import type { AcceptedRepository } from '../source/accepted-repository.ts';
import { InputWatches } from '../watch/input-watches.ts';
import { ObjectWatches } from '../watch/object-watches.ts';
import type { Context } from './context.ts';

/** Where admission cannot be read, every object is dry-run once in this many full reconciles. */
const rotation = 60;

export type MaybePlanned = Pick<Planned, 'plan'> & Partial<Planned>;

/** Plans with what the watches know, so that a reconcile reads only what has changed. */
export class Plans {
  readonly objects: ObjectWatches;
  readonly inputs: InputWatches;
  readonly #context: Context;
  readonly #memory = new Map<string, ModuleMemory>();
  readonly #slowDryRuns: SlowDryRuns;
  #state: State | undefined;
  #view: Omit<ClusterView, 'state'> | undefined;
  /** Inventory keys for which the cache does not count: those that have moved, and those that no plan has settled. */
  #changed = new Set<string>();
  /** What this reconcile's plans have not settled. Undefined until one has covered the accepted revision. */
  #unsettled: Set<string> | undefined;
  #changedInputs: Map<string, Set<string>> | undefined;
  #recheck: Set<string> | undefined;
  #needsList = true;
  #isEnvironmentStale = false;
  #fullReconciles = 0;

  constructor(context: Context, executor: Executor, listener: { onChange(): void; onLateAnswer(): void }) {
    this.#context = context;
    this.#slowDryRuns = new SlowDryRuns(listener.onLateAnswer);
    this.objects = new ObjectWatches(context, (key) => executor.isInFlight(key), listener.onChange);
    this.inputs = new InputWatches(context, listener.onChange);
  }

  /** Undefined until `begin` has been called. */
  get knownState(): State | undefined {
    return this.#state;
  }

  get state(): State {
    return this.#state as State;
  }

  get hasNews(): boolean {
    return this.inputs.hasNews || this.objects.hasNews(this.#changed);
  }

  /** Whether something that a module has read may have changed since the last reconcile. */
  mayHaveNewsFor(module: string): boolean {
    return this.#changedInputs?.has(module) ?? true;
  }

  /** Starts a reconcile on this state. */
  begin(state: State, isFull: boolean): void {
    const before = this.#state;
    // A new leader starts its watches after its first plan, which their lists would only slow down.
    if (!before) this.#state = state;
    else if (state !== before) this.adopt(state, true);

    const inputs = this.inputs.takeChanged();
    for (const key of this.objects.takeChanged(isFull)) {
      this.#changed.add(key);
      const module = state.inventory.get(key)?.module;
      if (module) inputs.set(module, (inputs.get(module) ?? new Set<string>()).add(key));
    }
    // If somebody else has applied, nothing that was known can be trusted.
    this.#needsList ||= isFull || state !== before;
    this.#changedInputs = this.#needsList ? undefined : inputs;
    for (const [module, memory] of this.#memory) {
      if (this.#needsList || inputs.has(module)) memory.settled = new WeakMap();
    }
    this.#unsettled = undefined;
    this.#recheck = undefined;
    if (isFull) this.#fullReconciles++;
  }

  end(startedAt: number): void {
    const unsettled = this.#unsettled;
    if (unsettled) this.#changed = new Set([...this.#changed].filter((key) => unsettled.has(key)));
    this.#slowDryRuns.dropAnswersBefore(startedAt);
  }

  /** `watches` also fits the watches to the inventory, which is best left until a batch has ended or stalled. */
  adopt(state: State, watches = false): void {
    this.#state = state;
    if (watches) this.objects.cover(state);
  }

  onWritten({ id }: Step): void {
    this.#changed.delete(id);
    this.objects.expectWrite(id);
  }

  afterBatch(written: Step[]): void {
    // A module may judge its objects by more than their fingerprints.
    for (const { id, module } of written) if (module && this.state.inventory.has(id)) this.#changed.add(id);
    // A chart's object is repaired as a manifest is.
    const isMadeUp = ({ id, module }: Step): boolean =>
      !!module && (this.state.inventory.get(id)?.generated ?? !this.state.inventory.has(id));
    this.#isEnvironmentStale ||= written.some((step) => step.cause !== 'drift' || isMadeUp(step));
    this.objects.cover(this.state);
  }

  /** A revision that is not the accepted one may use new kinds and inputs, so those are read afresh. */
  async head(repository: Repository, inFlight: Step[]): Promise<MaybePlanned> {
    const misfit = this.#misfit(repository);
    if (misfit) return { plan: misfit };
    const { accepted } = this.state;
    if (repository.revision === accepted?.revision && !accepted?.dirty) {
      return this.#settle(await this.#plan({ repository, changedInputs: this.#changedInputs }, inFlight));
    }
    if (!this.objects.watches.isCurrent) this.#needsList = true;
    this.#isEnvironmentStale = true;
    const planned = await this.#plan({ repository }, inFlight);
    this.#keepChanged(planned.plan);
    return planned;
  }

  async accepted({ repository, leaving }: AcceptedRepository, inFlight: Step[]): Promise<Planned> {
    const input = { repository, changedInputs: this.#changedInputs, acceptedOnly: { leaving } };
    return this.#settle(await this.#plan(input, inFlight));
  }

  async #plan(
    input: Pick<PlanInput, 'repository' | 'changedInputs' | 'acceptedOnly'>,
    inFlight: Step[],
  ): Promise<Planned> {
    const { client, modules, signal } = this.#context;
    if (this.#needsList) await this.#list(input.repository);
    else if (this.#isEnvironmentStale && this.#view) {
      await client.rediscover();
      this.#view.environment = await Environment.read(client);
    }
    this.#isEnvironmentStale = false;
    const planner = input.repository.installation.value.spec.sync?.shadow ? planSettings : plan;
    const view = this.#view as ClusterView;
    const listing = Promise.resolve({ ...(await view.listing), changed: this.#changed });
    const planned = await planner({
      ...input,
      view: { ...view, state: this.state, listing },
      live: client,
      modules,
      memory: this.#memory,
      recheck: this.#recheck,
      inFlight: new Set(inFlight.map(({ id }) => id)),
      slowDryRuns: this.#slowDryRuns,
      signal,
    });
    this.inputs.follow(input.acceptedOnly ? 'accepted' : 'head', planned.queries);
    return planned;
  }

  #settle(planned: Planned): Planned {
    const { steps, problems } = planned.plan;
    this.#keepChanged(planned.plan);
    for (const key of planned.unchecked) this.#changed.add(key);
    // A problem that names no object may be about any. An App's objects are settled by the plan of its accepted revision.
    const keys = problems.every((problem) => problem.target || appOf(problem))
      ? [
          ...steps.map(({ id }) => withoutPhase(id)),
          ...problems.flatMap(({ target }) => target ?? []),
          ...planned.unchecked,
        ]
      : this.#changed;
    this.#unsettled = new Set([...(this.#unsettled ?? []), ...keys]);
    return planned;
  }

  /** A partial plan would not find again an update that only a mutating webhook causes, and its approval would lapse. */
  #keepChanged({ steps, problems }: Plan): void {
    for (const key of [...steps.map(({ id }) => id), ...problems.flatMap(({ target }) => target ?? [])]) {
      if (this.state.inventory.has(key)) this.#changed.add(key);
    }
  }

  /** Reads every managed object, as the safety net under the watches. */
  async #list({ installation }: Repository): Promise<void> {
    const { state, ...view } = await readCluster(this.#context.client, installation.value, this.state);
    this.#changed = new Set((await view.listing).changed);
    this.#view = view;
    this.#needsList = false;
    if (view.environment.isAdmissionReadable) return;
    const keys = [...state.inventory.keys()];
    this.#recheck = new Set(keys.filter((_, index) => (index + this.#fullReconciles) % rotation === 0));
  }

  /** The agent's rights, Lease and state belong to one name in one namespace. */
  #misfit({ installation, revision }: Repository): Plan | undefined {
    const [ours, theirs] = [this.#context.installationRef, installationRefOf(installation.value)];
    if (sameJson(ours, theirs)) return undefined;
    const problem = invalid(
      `This is the agent of ${ours.installation} in ${ours.namespace}, but the commit declares ${theirs.installation} in ${theirs.namespace}.`,
      installation.position,
      'Undo that, or run "trimtab install" for the new installation.',
    );
    return failedPlan({ revision, problems: [problem], notices: [] }, ours.installation);
  }
}
