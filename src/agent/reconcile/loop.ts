import { Executor } from '../../applier/executor.ts';
import { StalePlan } from '../../applier/run.ts';
import { Watch } from '../../kube/watch.ts';
import { Alarm } from '../../model/alarm.ts';
import { milliseconds } from '../../model/duration.ts';
import type { HealthReport } from '../../model/health.ts';
import { sameJson } from '../../model/json.ts';
import type { Accepted } from '../../model/plan.ts';
import { containersOf } from '../../model/pod-spec.ts';
import { messageOf, TrimtabError } from '../../model/problem.ts';
import type { Settings } from '../../model/settings.ts';
import { version } from '../../model/version.ts';
import { nextEdge } from '../../model/window.ts';
import type { Control } from '../../state/control.ts';
import { decodeRecord, type RecordObject, recordRef } from '../../state/record.ts';
import type { AcceptedRecord } from '../../state/state.ts';
import { configMapKind } from '../../state/stored.ts';
import type { HookTopic } from '../replica/hooks.ts';
import { ownPod } from '../replica/startup.ts';
import { Reviews } from '../reviews/reviews.ts';
import { Services } from '../services.ts';
import { AcceptedSource } from '../source/accepted-source.ts';
import type { Revisions } from '../source/revisions.ts';
import { appStatuses } from '../status/app-status.ts';
import { Metrics } from '../status/metrics.ts';
import { type News, Notifier } from '../status/notifier.ts';
import { type Publication, Publisher } from '../status/publisher.ts';
import { RightsCheck } from '../status/rights-check.ts';
import { StatusBoard } from '../status/status-board.ts';
import type { Context } from './context.ts';
import { Plans } from './plans.ts';
import { answerPreview } from './previews.ts';
import { type Leader, Reconciliation } from './reconciliation.ts';
import { Rollbacks } from './rollbacks.ts';
import { Schedule, type Trigger } from './schedule.ts';
import { StateKeeper } from './state-keeper.ts';
import { SyncHistory } from './sync-history.ts';
import { Syncs } from './syncs.ts';

/** How often the status is brought up to date while steps run. */
const progressEvery = 500;

/** The leader's work: it sleeps until something may have changed, and then reconciles. It never waits for a step. */
export class Loop {
  readonly #leader: Leader;
  readonly #alarm: Alarm;
  readonly #schedule = new Schedule();
  readonly #publisher: Publisher;
  readonly #notifier: Notifier;
  readonly #keeper: StateKeeper;
  readonly #rollbacks: Rollbacks;
  /** These are called when the next reconcile to start has ended, or the loop has. */
  readonly #afterNext: (() => void)[] = [];
  #wasFailed = false;
  #image: string | undefined;
  #services: Services | undefined;
  #accepted: Accepted | undefined;
  #settings: Settings | undefined;
  /** As the watch last saw it. A reconcile reads it for itself, since the watch may be behind. */
  #control: Control = {};
  #isHeadPostponed = false;
  /** The next batch to end may let a step run. That is assumed while a reconcile is still deciding. */
  #awaitsBatch = false;
  /** Until a reconcile has known the head, or that there is none to be had, the last leader's status is the better one. */
  #isInformed = false;

  constructor(context: Context, revisions: Revisions) {
    const { client, installationRef, modules, log, signal } = context;
    const tell = (news: News): void =>
      this.#notifier.tell(news, this.#settings?.notifications, () => reviews.linksTo(news.revision));
    const reconsider = (): void => this.#prompt();
    const executor = new Executor(client, modules);
    const board = new StatusBoard();
    // The status is made from every object, which a repair should not wait for. The reconcile publishes it afterwards.
    const onChange = (): void => (plans.hasNews ? this.#alarm.ring() : this.#wake());
    const plans: Plans = new Plans(context, executor, { onChange, onLateAnswer: reconsider });
    const metrics = new Metrics(context.metrics);
    const reviews: Reviews = new Reviews({
      ...context,
      gitCredentials: () => revisions.gitCredentials(),
      fetchSoon: () => revisions.fetchSoon(),
      reconsider,
    });
    const history = new SyncHistory(context, revisions.mirror.folder, (health) => {
      reviews.wake();
      if (health === 'failed') this.#onFailure();
    });
    const syncs = new Syncs(context, executor, plans, history, {
      control: () => this.#control,
      head: () => board.wanted(revisions.head),
      onWritten: (step) => {
        plans.onWritten(step);
        if (step.operation?.type === 'accept') void this.#followAccepted();
        this.#alarm.ring();
      },
      onEnded: ({ needsFollowUp, error }) => {
        if (error) this.#fail(error);
        else if (needsFollowUp || this.#awaitsBatch || board.isBusy) this.#schedule.followUp(performance.now());
        this.#wake();
      },
      onRecorded: (summary) => {
        metrics.synced(summary);
        reviews.onLiveMoved();
        if (summary.outcome === 'failed') this.#onFailure();
      },
      tell,
    });
    const acceptedSource = new AcceptedSource(context, revisions, board);
    const rights = new RightsCheck(context);
    this.#leader = { context, revisions, acceptedSource, plans, executor, syncs, board, reviews, metrics, rights };
    this.#alarm = new Alarm(signal);
    this.#rollbacks = new Rollbacks(this.#leader, tell);
    this.#keeper = new StateKeeper(context, executor, tell);
    this.#notifier = new Notifier(client, installationRef, log, () => metrics.droppedNotifications.inc());
    this.#publisher = new Publisher(context, history, { read: () => this.#readStatus(), tell });
    revisions.onChange = () => {
      this.#pauseOvertaken();
      reviews.wake();
      this.#prompt();
    };
  }

  onHook(topic: HookTopic): void {
    if (topic === 'push') this.#leader.revisions.fetchSoon();
    this.#leader.reviews.wake();
  }

  onAccepted(last: AcceptedRecord, isDeleted: boolean): void {
    this.#keeper.lastAccepted = last;
    if (isDeleted) this.#prompt({ isFull: true });
  }

  report(service: string, reports: HealthReport[]): void {
    this.#leader.board.reports.set(`service ${service}`, reports);
    this.#publisher.publishSoon();
  }

  async run(): Promise<void> {
    const { context, plans, syncs, reviews } = this.#leader;
    const { client, installationRef, options, modules, metrics, log, signal } = context;
    const pod = await ownPod(client, installationRef, options);
    this.#image =
      pod &&
      containersOf(pod)
        .find(({ name }) => name === 'agent')
        ?.image?.toString();
    const services = new Services(modules, {
      runsOn: 'leader',
      installationRef,
      options,
      client,
      pod,
      metrics,
      log,
      shutdown: signal,
      onReport: (service, reports) => this.report(service, reports),
    });
    this.#services = services;
    this.#watchControl();
    const reconcileUntilStopped = async (): Promise<void> => {
      while (!signal.aborted) {
        if (performance.now() >= this.#schedule.next || plans.hasNews) await this.#reconcile();
        if (!syncs.isIdle) this.#showProgress();
        const pause = Math.min(this.#schedule.next - performance.now(), syncs.isIdle ? Infinity : progressEvery);
        if (!signal.aborted) await this.#alarm.sleep(pause);
      }
      for (const resume of this.#afterNext.splice(0)) resume();
      await Promise.all([syncs.drain(), services.stop()]);
    };
    await Promise.all([reconcileUntilStopped(), this.#publisher.run(), reviews.run()]);
  }

  async #reconcile(): Promise<void> {
    const { context, board, revisions, metrics, syncs } = this.#leader;
    const startedAt = performance.now();
    const knowsHead = !!(revisions.head ?? revisions.error);
    const trigger = this.#schedule.begin(startedAt);
    const paused = this.#afterNext.splice(0);
    try {
      const edge = await this.#reconcileOnce(trigger);
      board.setErrors('reconcile', 'cluster', []);
      const now = performance.now();
      this.#schedule.end(trigger, { isIdle: syncs.isIdle && !this.#schedule.hasFollowUp, edge }, now);
      metrics.reconciled(trigger.isFull, (now - startedAt) / 1000, this.#schedule.interval);
      context.log.debug({ isFull: trigger.isFull, milliseconds: Math.round(now - startedAt) }, 'A reconcile has ended');
    } catch (error) {
      this.#fail(error);
    }
    for (const resume of paused) resume();
    this.#isInformed ||= knowsHead;
    this.#publisher.publishSoon();
  }

  /** The loop may be in the middle of a long plan, and get to a new head only seconds later. */
  #pauseOvertaken(): void {
    const { context, syncs } = this.#leader;
    if (!context.signal.aborted) syncs.pauseOvertaken(new Promise<void>((resume) => this.#afterNext.push(resume)));
  }

  /** Gives when a window or a fight's pause next changes what may run. */
  async #reconcileOnce({ isFull, reconsiders }: Trigger): Promise<number> {
    const { context, plans, board, revisions, syncs, acceptedSource } = this.#leader;
    const [startedAt, timeOfDay] = [performance.now(), Date.now()];
    this.#awaitsBatch = true;
    if (reconsiders) syncs.reauthorize();
    const [control, state] = await Promise.all([
      this.#keeper.control(),
      this.#keeper.state(plans.knownState, isFull),
      isFull && context.client.rediscover(),
    ]);
    plans.begin(state, isFull);
    board.control = control;
    await this.#followAccepted();
    if (control.preview && syncs.commits.length === 0) await answerPreview(this.#leader, control.preview);

    const rollback = await this.#rollbacks.standing(control);
    board.rollback = rollback;
    const head = board.wanted(revisions.head);
    const hasNewVariables = plans.mayHaveNewsFor('apps') && (await revisions.refresh(false));
    const isNew = hasNewVariables || head !== board.decidedOn || (this.#isHeadPostponed && syncs.commits.length === 0);
    const occasion = { control, head, rollback, reconsiders: reconsiders || isNew };
    const reconciliation = new Reconciliation(this.#leader, occasion);
    await reconciliation.run();
    plans.end(startedAt);
    if (syncs.isIdle) plans.adopt(plans.state, true);
    await this.#followAccepted();
    this.#isHeadPostponed = reconciliation.isHeadPostponed ?? this.#isHeadPostponed;
    revisions.keepOnly([head, this.#accepted?.revision, ...acceptedSource.revisionsInUse]);
    this.#awaitsBatch = reconciliation.isKeptBack;
    board.decidedOn = head;
    // What a commit's batch leaves is not known until the plan after it.
    board.isBusy =
      reconciliation.isBusy || this.#isHeadPostponed || (board.isBusy && (!syncs.isIdle || this.#schedule.hasFollowUp));

    const windowEdge = nextEdge(this.#settings?.sync.windows ?? [], timeOfDay) - timeOfDay + startedAt;
    const fights = board.drift.flatMap(({ step, fightingUntil }) => (fightingUntil ? step : []));
    return Math.min(windowEdge, syncs.fights.nextEnd(fights));
  }

  #fail(error: unknown): void {
    const { context, board, revisions } = this.#leader;
    if (context.signal.aborted) return;
    if (!(error instanceof TrimtabError)) context.log.error({ err: error }, 'A reconcile failed');
    this.#schedule.fail(performance.now());
    if (error instanceof StalePlan) return;
    board.decidedOn = board.wanted(revisions.head);
    board.setErrors('reconcile', 'cluster', [messageOf(error)]);
  }

  /** Brings the services, the reviews and the status up to date with what is accepted. */
  async #followAccepted(): Promise<void> {
    const { board, revisions, reviews, plans } = this.#leader;
    const { accepted } = plans.state;
    // While the first plan waits, its settings are the only ones there are.
    this.#settings = (accepted ?? board.pending?.plan.candidate)?.settings;
    if (this.#settings) this.#schedule.interval = milliseconds(this.#settings.sync.interval);
    revisions.setInterval(this.#schedule.interval);
    if (accepted && accepted !== this.#accepted) {
      this.#accepted = accepted;
      reviews.update(accepted);
      void this.#services?.update(accepted);
      board.timeout = milliseconds(accepted.settings.sync.timeout);
    }
    if (!accepted || accepted.revision === board.revision) return;
    board.ancestors = accepted.revision ? await revisions.ancestorsOf(accepted.revision).catch(() => []) : [];
    board.revision = accepted.revision;
  }

  #showProgress(): void {
    const { syncs, plans, board } = this.#leader;
    const delays = syncs.delays.map(({ step: { target }, reason }): HealthReport => {
      return { kind: target.kind, namespace: target.namespace, name: target.name, state: 'progressing', reason };
    });
    if (sameJson(delays, board.reports.get('steps') ?? [])) return;
    board.reports.set('steps', delays);
    // The batch may wait for minutes, in which what it has written should be watched.
    plans.adopt(plans.state, true);
    this.#publisher.publishSoon();
  }

  #watchControl(): void {
    const { context, syncs, reviews, executor } = this.#leader;
    const { client, installationRef, signal } = context;
    new Watch<Control, RecordObject>(client, configMapKind, {
      namespace: installationRef.namespace,
      fieldSelector: `metadata.name=${recordRef(installationRef, 'control').name}`,
      select: (object) => decodeRecord(object),
      onChange: (_, now = {}, before = {}) => {
        this.#control = now;
        for (const topic of ['push', 'review'] as const)
          if (now.hooks?.[topic] !== before.hooks?.[topic]) this.onHook(topic);
        // What lacked rights may have them now.
        if (now.installedAt !== before.installedAt && this.#isInformed) {
          this.#prompt({ isFull: true });
          reviews.onLiveMoved();
        }
        const commands = ({ hooks: _, approval, ...rest }: Control): unknown => [rest, approval?.at];
        if (sameJson(commands(now), commands(before))) return;
        syncs.reauthorize();
        // A command is answered with a plan, which an earlier batch must not keep waiting.
        if (now.preview || (now.approval && now.approval.at !== before.approval?.at)) {
          for (const batch of executor.batches) batch.giveWay();
        }
        this.#prompt();
      },
      signal,
    });
  }

  #readStatus(): ReturnType<Publication['read']> {
    const { context, board, plans, revisions, reviews, metrics, syncs } = this.#leader;
    const { source, replica } = context.options;
    if (!this.#isInformed) return undefined;
    if (syncs.isIdle) board.reports.delete('steps');
    board.objects = plans.knownState?.inventory.size ?? 0;
    board.setErrors('steps', 'step', syncs.failures);
    board.setErrors('git', 'git', [revisions.error]);
    board.setErrors('reviews', 'review', [reviews.error]);
    board.setErrors('watches', 'cluster', [...plans.objects.watches.errors, ...plans.inputs.watches.errors]);
    const shadow = this.#accepted?.settings.sync.shadow || undefined;
    const agent = { source, leader: replica, version, image: this.#image, shadow };
    const status = { ...agent, ...board.statusOf(revisions.head, plans.objects.unhealthy()) };
    // A new leader's history has the failure already, so only its watches can tell of it.
    if (status.health === 'failed' && !this.#wasFailed) this.#onFailure();
    this.#wasFailed = status.health === 'failed';
    const findings = { ...status, decisions: board.apps, failures: syncs.failedSteps, control: board.control };
    const apps = plans.knownState && appStatuses(plans.knownState, findings);
    metrics.describe({ ...status, apps }, board.control);
    return { status: { ...status, apps }, pending: board.pending, state: plans.knownState };
  }

  #onFailure(): void {
    if (this.#rollbacks.noteFailure(this.#settings)) this.#prompt();
  }

  #prompt(options?: { isFull: boolean }): void {
    this.#schedule.prompt(options);
    this.#wake();
  }

  #wake(): void {
    this.#alarm.ring();
    this.#publisher.publishSoon();
  }
}
