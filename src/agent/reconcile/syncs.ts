import { heldResults } from '../../applier/applier.ts';
import { consentIn } from '../../applier/approval.ts';
import { type AgentControl, type Authorization, authorize } from '../../applier/authorize.ts';
import type { Applied, Batch } from '../../applier/batch.ts';
import type { Executor } from '../../applier/executor.ts';
import { StalePlan } from '../../applier/run.ts';
import { WrittenHealth } from '../../applier/written-health.ts';
import type { ApplyEvent, StepResult } from '../../model/event.ts';
import { describe } from '../../model/object.ts';
import { type Accepted, type Plan, type Step, withSteps } from '../../model/plan.ts';
import type { Housekeeping } from '../../planner/planner.ts';
import { totalsText } from '../../render/status-text.ts';
import { type Control, replaceApproval } from '../../state/control.ts';
import type { Sync, SyncSummary } from '../../state/history.ts';
import { correctionNews } from '../status/news.ts';
import type { News } from '../status/notifier.ts';
import type { Context } from './context.ts';
import { Fights } from './fights.ts';
import type { Plans } from './plans.ts';
import type { SyncHistory } from './sync-history.ts';
import { versionsReplacedBy } from './unit-versions.ts';

const recheckEvery = 250;
/** So many plans in a row are dropped for a newer commit. The next runs, or a busy branch would never be applied. */
const mostDropped = 3;

/** A plan, what `authorize` was told about it, and what it answered. */
export interface Decided {
  plan: Plan;
  housekeeping?: Housekeeping;
  accepted: Accepted | undefined;
  control: AgentControl;
  authorization: Authorization;
}

/** What the history needs of a batch that has ended. */
interface Closing {
  sync: Sync;
  number: number | undefined;
  hasStarted: boolean;
  health: WrittenHealth;
  commits(): Promise<Sync['commits']>;
}

export interface SyncListener {
  /** As the watch last saw it, which may be later than the plan. */
  control(): Control;
  /** The revision to follow, by the latest fetch, which may be later than the plan too. */
  head(): string | undefined;
  /** A step has written its object. */
  onWritten(step: Step): void;
  /** `needsFollowUp`: another plan must show what is left. */
  onEnded(ending: { needsFollowUp: boolean; error?: unknown }): void;
  onRecorded(summary: SyncSummary): void;
  tell(news: News): void;
}

/** Hands authorized steps to the executor, and follows each batch to its end: history, approval, failures and fights. */
export class Syncs {
  readonly fights = new Fights();
  readonly #context: Context;
  readonly #executor: Executor;
  readonly #plans: Plans;
  readonly #listener: SyncListener;
  readonly #history: SyncHistory;
  /** Until all that follows from the batch's end is done. */
  readonly #running = new Map<Batch, { decided: Decided; closed: Promise<void> }>();
  /** Why each step last failed, by its id. */
  readonly #failures = new Map<string, { message: string } & Pick<Step, 'cause' | 'app'>>();
  /** The digests of the steps that the last batch of a commit set out to run. */
  #tried = new Set<string>();
  #dropped = 0;

  constructor(context: Context, executor: Executor, plans: Plans, history: SyncHistory, listener: SyncListener) {
    this.#context = context;
    this.#executor = executor;
    this.#plans = plans;
    this.#listener = listener;
    this.#history = history;
  }

  get isIdle(): boolean {
    return this.#running.size === 0;
  }

  /** The batches that run steps of a commit, with its revision. */
  get commits(): { batch: Batch; revision: string | undefined }[] {
    return [...this.#running].flatMap(([batch, { decided }]) =>
      decided.authorization.run.some(({ cause }) => cause === 'repository')
        ? { batch, revision: decided.plan.revision }
        : [],
    );
  }

  get failures(): string[] {
    return [...this.#failures.values()].map(({ message }) => message);
  }

  get failedSteps(): { message: string; app?: string }[] {
    return [...this.#failures.values()];
  }

  /** The steps that take long, each with what it is waiting for. */
  get delays(): { step: Step; reason: string }[] {
    return [...this.#running].flatMap(([{ activity }, { decided }]) => {
      const { delays } = activity;
      return decided.authorization.run.flatMap((step) => {
        const reason = delays?.get(step.id);
        return reason ? { step, reason } : [];
      });
    });
  }

  /** A step that is planned again after that has failed, or waits for something. */
  hasTried({ digest }: Step): boolean {
    return this.#tried.has(digest);
  }

  /** Resolves once the steps are under way, or to undefined if there is nothing to do. */
  async start(decided: Decided): Promise<Batch | undefined> {
    const { plan, authorization, housekeeping } = decided;
    const { options, log, signal } = this.#context;
    const held = heldResults(authorization);
    const listed = new Set([...authorization.run.map(({ id }) => id), ...held.map(({ step }) => step)]);
    const sync: Sync = {
      startedAt: new Date(),
      by: options.replica,
      plan: withSteps(plan, ({ id }) => listed.has(id)),
      results: held,
      consent: authorization.consent,
      replaced: decided.control.rollsBack ? undefined : versionsReplacedBy(authorization.run, decided.accepted),
    };
    const since = performance.now();
    let number: number | undefined;
    let hasStarted = false;
    const health = new WrittenHealth('needed');
    const commits = (): Promise<Sync['commits']> => this.#history.commitsOf(plan.revision, decided.accepted?.revision);
    // A repair does not wait for git. Its entry gets the commit when it ends.
    const early = authorization.run.some(({ cause }) => cause === 'repository') ? commits() : undefined;

    signal.throwIfAborted();
    const starting = this.#executor.start({
      plan,
      authorization,
      housekeeping,
      state: this.#plans.state,
      // The watches follow the health of whatever no step waits for.
      wait: 'needed',
      stop: signal,
      beforeSteps: async () => {
        if (this.#noLongerAllowed(decided).length > 0) throw new StalePlan('its steps are no longer allowed');
        this.#dropIfOvertaken(decided);
        number = await this.#history.begin({ ...sync, commits: await early }, authorization.run);
      },
      isStillAllowed: this.#recheck(decided),
      onEvent: (event) => {
        hasStarted ||= event.type === 'started';
        health.note(event);
        this.#onEvent(event);
      },
      onLockWait: (holder) => log.info({ holder }, 'Waiting for another apply'),
    });
    const batch = await starting.catch(async (error: unknown) => {
      await this.#history.end(number, sync, { hasStarted: false, hasNews: false }).catch(() => {});
      throw error;
    });
    if (!batch) return void (await this.#useUpApproval(decided, []));

    this.#plans.adopt(batch.state);
    const closed = batch.ended
      .then((applied) =>
        this.#close(decided, applied, {
          sync: { ...sync, seconds: (performance.now() - since) / 1000 },
          number,
          hasStarted,
          health,
          commits,
        }),
      )
      .then(
        (needsFollowUp) => ({ needsFollowUp }),
        (error: unknown) => ({ needsFollowUp: true, error }),
      )
      .then((ending) => {
        this.#running.delete(batch);
        this.#listener.onEnded(ending);
      });
    this.#running.set(batch, { decided, closed });
    this.reauthorize();
    return batch;
  }

  /** Withdraws the steps that a suspension or a closed window no longer allows. */
  reauthorize(): void {
    for (const [batch, { decided }] of this.#running) {
      const steps = this.#noLongerAllowed(decided).filter(({ id }) => batch.activity.inFlight.has(id));
      batch.withdraw(steps);
      // A suspension is an emergency, and also ends the wait for a hook.
      if (steps.length > 0 && this.#listener.control().suspended) batch.stop();
    }
  }

  /** A newer commit may have taken back what the running ones have yet to do. */
  pauseOvertaken(decided: Promise<unknown>): void {
    for (const { batch, revision } of this.commits) if (this.#isOvertaken(revision)) batch.pauseUntil(decided);
  }

  /** Forgets why steps failed that are no longer to run. */
  keepFailures(isCurrent: (id: string, cause: Step['cause']) => boolean): void {
    for (const [id, { cause }] of this.#failures) if (!isCurrent(id, cause)) this.#failures.delete(id);
  }

  /** Waits until the batches that are running have ended and are recorded. */
  async drain(): Promise<void> {
    await Promise.all([...this.#running.values()].map(({ closed }) => closed));
  }

  #isOvertaken(revision: string | undefined): boolean {
    return (this.#listener.head() ?? revision) !== revision;
  }

  #dropIfOvertaken({ plan, control, authorization }: Decided): void {
    if (!control.isHead || !authorization.run.some(({ cause }) => cause === 'repository')) return;
    if (this.#isOvertaken(plan.revision) && this.#dropped++ < mostDropped)
      throw new StalePlan('a newer commit has arrived');
    this.#dropped = 0;
  }

  /** A window may close while the loop is busy with a long plan. Asking anew for each step would take quadratic time. */
  #recheck(decided: Decided): (step: Step) => boolean {
    let refused = { at: performance.now(), steps: new Set<Step>() };
    return (step) => {
      const now = performance.now();
      if (now - refused.at > recheckEvery) refused = { at: now, steps: new Set(this.#noLongerAllowed(decided)) };
      return !refused.steps.has(step);
    };
  }

  #noLongerAllowed({ plan, accepted, control, authorization }: Decided): Step[] {
    const { suspended, suspendedApps } = this.#listener.control();
    const { waits } = authorize(plan, accepted, { ...control, suspended, suspendedApps }, Date.now(), []);
    return authorization.run.filter(({ id }) => waits.has(id));
  }

  #onEvent(event: ApplyEvent): void {
    if (event.type === 'applied') {
      this.#history.onWritten(event.step);
      this.#listener.onWritten(event.step);
    }
    if (event.type !== 'finished') return;
    const { step, outcome, message } = event;
    const level = outcome === 'failed' ? 'warn' : step.cause === 'upkeep' && outcome === 'done' ? 'info' : 'debug';
    const fields = { step: step.id, action: step.action, cause: step.cause, outcome, reason: message };
    this.#context.log[level](fields, 'A step has ended');
  }

  /** Records a batch that has ended, and gives whether another plan must follow. */
  async #close(
    decided: Decided,
    { results }: Applied,
    { sync, number, hasStarted, health, commits }: Closing,
  ): Promise<boolean> {
    const { plan, authorization } = decided;
    const resultOf = new Map(results.map((result) => [result.step, result]));
    const written = authorization.run.filter(({ id }) => /^(done|unhealthy)$/.test(resultOf.get(id)?.outcome ?? ''));
    const corrected = written.filter(({ cause }) => cause === 'drift');
    this.#plans.afterBatch(written);
    const ofCommit = authorization.run.filter(({ cause }) => cause === 'repository');
    if (ofCommit.length > 0) this.#tried = new Set(ofCommit.map(({ digest }) => digest));
    const hasNewFailure = this.#noteFailures(authorization.run, resultOf);
    this.fights.corrected(
      corrected.map(({ id }) => id),
      performance.now(),
    );
    if (corrected.length > 0) this.#listener.tell(correctionNews(corrected, plan.revision));

    const finished = {
      ...sync,
      results: [...results, ...sync.results],
      commits: hasStarted ? await commits() : undefined,
    };
    const summary = await this.#history.end(number, finished, {
      hasStarted,
      hasNews: written.length > 0 || hasNewFailure,
      written: health.objects,
      users: health.users,
    });
    if (summary) this.#listener.onRecorded(summary);
    if (summary && written.length > corrected.length) {
      const what = summary.causes.includes('repository') ? `Applied ${plan.revision?.slice(0, 8)}` : 'Did upkeep';
      this.#listener.tell({
        event: 'synced',
        revision: plan.revision,
        message: `${what}: ${totalsText(summary.totals)}.`,
      });
    }
    await this.#useUpApproval(decided, results);
    // A manifest that has been restored leaves nothing for another plan to show.
    const isPlainRepair = corrected.length === authorization.run.length && !corrected.some(({ module }) => module);
    return !isPlainRepair;
  }

  /** An approval is used up once all that it let through has run. */
  async #useUpApproval({ plan, control, authorization }: Decided, results: StepResult[]): Promise<void> {
    const { client, installationRef } = this.#context;
    const isPostponed = [...authorization.waits.values()].some(
      ({ reason }) =>
        !/^(held|denied|drift-reported)$/.test(reason) && (reason !== 'invalid' || authorization.commitWait),
    );
    if (!consentIn(control.approval, plan) || !control.approval || isPostponed) return;
    if (results.some(({ outcome }) => outcome !== 'done')) return;
    await replaceApproval(client, installationRef, control.approval, undefined);
  }

  /** Gives whether a step has failed that had not before. A step that was skipped has not shown that it would succeed. */
  #noteFailures(steps: Step[], resultOf: ReadonlyMap<string, StepResult>): boolean {
    let isNew = false;
    for (const { id, action, target, cause, app } of steps) {
      const { outcome, message = '' } = resultOf.get(id) ?? {};
      if (outcome === 'done') this.#failures.delete(id);
      if (outcome !== 'failed' && outcome !== 'unhealthy') continue;
      isNew ||= !this.#failures.has(id);
      const text = outcome === 'failed' ? `Cannot ${action} ${describe(target)}: ${message}` : message;
      this.#failures.set(id, { message: text, cause, app });
    }
    return isNew;
  }
}
