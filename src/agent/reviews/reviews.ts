import { setTimeout as sleep } from 'node:timers/promises';
import { Watch } from '../../kube/watch.ts';
import { Alarm } from '../../model/alarm.ts';
import { backoff } from '../../model/backoff.ts';
import { milliseconds } from '../../model/duration.ts';
import { sameJson } from '../../model/json.ts';
import type { Accepted, Consent, Plan } from '../../model/plan.ts';
import { messageOf } from '../../model/problem.ts';
import { commitPage } from '../../review/forges/addresses.ts';
import type { Soak } from '../../review/promotion/soak.ts';
import { decodeRecord, type RecordObject, recordRef } from '../../state/record.ts';
import type { Status } from '../../state/status.ts';
import { configMapKind } from '../../state/stored.ts';
import type { Links } from '../status/notifier.ts';
import { PromotionWait } from './promotion-wait.ts';
import { ReleaseReports, toleratedFailures } from './release-reports.ts';
import type { ReviewContext, ReviewRounds, ReviewSettings } from './review-rounds.ts';

/** How long the loop waits for a verdict before it goes on to correct drift. */
const verdictTimeout = 3000;
/** A forge may move the branch a moment before it calls the pull request merged. */
const mergeRecheckDelay = 2000;
/** Plans expire, because not all that they read is watched, such as the objects that they would adopt. */
const maxPlanAge = 5 * 60_000;

/** Reviews pull requests in the background on the leader, and tells its loop whether a plan was reviewed. */
export class Reviews {
  readonly #context: ReviewContext;
  readonly #alarm: Alarm;
  #rounds: Promise<ReviewRounds> | undefined;
  #accepted: Accepted | undefined;
  readonly #promotion: PromotionWait;
  readonly #releases: ReleaseReports;
  #status: Status | undefined;
  #error: string | undefined;
  #liveChangedAt = 0;
  #isWoken = false;
  /** The last revision for which the forge was asked about merges. */
  #askedFor: string | undefined;

  constructor(context: ReviewContext) {
    this.#context = context;
    this.#alarm = new Alarm(context.signal);
    this.#promotion = new PromotionWait(context);
    this.#releases = new ReleaseReports(context.signal);
  }

  get #settings(): ReviewSettings | undefined {
    return this.#accepted?.settings.review;
  }

  get #interval(): number {
    return milliseconds(this.#settings?.interval ?? '1m');
  }

  /** Why pull requests are not being reviewed, for the status. */
  get error(): string | undefined {
    return this.#error;
  }

  /** Resolves after `context.signal` is aborted. */
  async run(): Promise<void> {
    const reporting = this.#releases.run({
      report: () => this.#reportRelease(),
      interval: () => this.#interval,
      onErrorChanged: () => this.#alarm.ring(),
    });
    let failures = 0;
    while (!this.#context.signal.aborted) {
      this.#isWoken = false;
      const error = await this.#round().then(() => undefined, messageOf);
      if (this.#context.signal.aborted) break;
      failures = error ? failures + 1 : 0;
      const rounds = this.#settings && (await this.#rounds);
      if (!error || failures > toleratedFailures) this.#report(error ?? rounds?.refusal ?? this.#releases.error);
      const interval = this.#interval;
      const untilRetry = rounds ? rounds.retryAt - performance.now() : interval;
      await this.#alarm.sleep(
        error ? backoff(failures - 1, { first: 1000, longest: interval }) : Math.min(untilRetry, interval),
      );
    }
    await Promise.all([reporting, (await this.#rounds)?.stop()]);
  }

  /** A webhook has arrived, or the branch has moved. */
  wake(): void {
    this.#isWoken = true;
    this.#alarm.ring();
    this.#promotion.askSoon();
    this.#releases.wake();
  }

  update(accepted: Accepted | undefined): void {
    this.#accepted = accepted;
    this.onLiveMoved();
  }

  /** The cluster, or what the agent may do in it, has changed. */
  onLiveMoved(): void {
    this.#liveChangedAt = performance.now();
    this.wake();
  }

  /** Why a plan must wait under `sync.approval: reviewed`; undefined lets it run. */
  async whyUnreviewed(plan: Plan, accepted: Accepted): Promise<string | undefined> {
    const { review } = accepted.settings;
    if (!review) return 'The Installation has no spec.review, so no pull request can have shown this plan.';
    const verdict = this.#withMerges(plan.revision, review)
      .then((rounds) => rounds.whyUnreviewed(plan, accepted))
      .catch((error) => this.#unreadable(error, 'The reviews could not be read.'));
    return this.#inTime(verdict, 'It is not yet known which pull requests were merged.', (reason) => !reason);
  }

  /** What approvers have let through of a plan's held steps. */
  async consentTo(plan: Plan, accepted: Accepted): Promise<Consent | undefined> {
    const { review } = accepted.settings;
    if (!review?.approvers?.length) return undefined;
    const consent = this.#withMerges(plan.revision, review)
      .then((rounds) => rounds.consentTo(plan, accepted, review))
      .catch((error) => this.#unreadable(error, undefined));
    return this.#inTime(consent, undefined, Boolean);
  }

  /** Why a commit must wait under `sync.after`; undefined lets it run. The forge is asked in the background from then on. */
  whyUnpromoted({ revision = '' }: Plan, gate: Accepted, accepted: Accepted | undefined): Promise<string | undefined> {
    const ask = async (): Promise<Soak> => (await this.#load()).promotionOf(revision, gate, accepted);
    const reason = this.#promotion.reasonFor([revision, gate.settings, accepted?.revision], ask);
    return this.#inTime(
      reason,
      'The forge has not yet answered with the status of the earlier installation.',
      () => true,
    );
  }

  stopAwaitingPromotion(): void {
    this.#promotion.stop();
  }

  /** For a notification, which a forge that is slow or down must not hold up. */
  async linksTo(revision: string | undefined): Promise<Links> {
    const review = this.#settings;
    if (!review || !revision) return {};
    const comment = this.#load()
      .then(async (rounds) => {
        await rounds.lookForMerges(review);
        return rounds.commentOn(revision);
      })
      .catch(() => undefined);
    return { commitUrl: commitPage(review, revision), commentUrl: await this.#inTime(comment, undefined, () => false) };
  }

  /** Gives `otherwise` if the answer is late. The loop is prompted when one that `matters` has come. */
  async #inTime<T>(answer: Promise<T>, otherwise: T, matters: (answer: T) => boolean): Promise<T> {
    const late = Symbol('late');
    const first = await Promise.race([answer, sleep(verdictTimeout, late, { ref: false })]);
    if (first !== late) return first as T;
    void answer.then((its) => matters(its) && this.#context.reconsider());
    return otherwise;
  }

  /** The forge is asked about merges once for each revision. */
  async #withMerges(revision: string | undefined, settings: ReviewSettings): Promise<ReviewRounds> {
    const rounds = await this.#load();
    if (this.#askedFor !== revision) {
      this.#askedFor = revision;
      setTimeout(() => this.wake(), mergeRecheckDelay).unref();
      // The records may know enough already, and the next round reports the fault.
      await rounds.lookForMerges(settings).catch(() => {});
    }
    return rounds;
  }

  #unreadable<T>(error: unknown, answer: T): T {
    this.#context.log.error({ error: messageOf(error) }, 'The reviews could not be read');
    return answer;
  }

  async #round(): Promise<void> {
    const [accepted, review] = [this.#accepted, this.#settings];
    if (!accepted || !review) return (await this.#rounds)?.stop();
    const settings = { ...accepted.settings, review };
    const staleBefore = Math.max(this.#liveChangedAt, performance.now() - maxPlanAge);
    await (await this.#load()).run({ settings, status: this.#status, staleBefore, isInterrupted: () => this.#isWoken });
  }

  async #reportRelease(): Promise<void> {
    const [accepted, review, status] = [this.#accepted, this.#settings, this.#status];
    if (accepted && review && status)
      await (await this.#load()).reportRelease({ ...accepted.settings, review }, status);
  }

  #report(trouble: string | undefined): void {
    const error = trouble && `Pull requests are not being reviewed. ${trouble}`;
    if (error === this.#error) return;
    this.#error = error;
    if (trouble) this.#context.log.error({ error: trouble }, 'Pull requests are not being reviewed');
    this.#context.reconsider();
  }

  #load(): Promise<ReviewRounds> {
    this.#rounds ??= import('./review-rounds.ts').then(({ ReviewRounds }) => {
      this.#watchStatus();
      return new ReviewRounds(this.#context);
    });
    return this.#rounds;
  }

  /** Outcomes are read from the status, so that they are also reported after a failover. */
  #watchStatus(): void {
    const { client, installationRef, signal } = this.#context;
    const ofLive = (status: Status | undefined): unknown => [status?.drift, status?.facts];
    const ofOutcomes = (status: Status | undefined): unknown =>
      status && [
        status.revision,
        status.head,
        status.sync,
        status.health,
        status.pending,
        status.errors.filter(({ area }) => area !== 'review'),
        status.unhealthy.map(({ name, state, explanation }) => [name, state, explanation]),
      ];
    new Watch<Status, RecordObject>(client, configMapKind, {
      namespace: installationRef.namespace,
      fieldSelector: `metadata.name=${recordRef(installationRef, 'status').name}`,
      select: (object) => decodeRecord(object),
      onChange: (_, now, before) => {
        this.#status = now;
        if (before && !sameJson(ofLive(now), ofLive(before))) this.onLiveMoved();
        else if (!sameJson(ofOutcomes(now), ofOutcomes(before))) this.wake();
      },
      signal,
    });
  }
}
