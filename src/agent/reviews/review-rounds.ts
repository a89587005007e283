import { join } from 'node:path';
import { backoff } from '../../model/backoff.ts';
import { milliseconds } from '../../model/duration.ts';
import { sameJson } from '../../model/json.ts';
import type { Accepted, Consent, Plan } from '../../model/plan.ts';
import { messageOf, TrimtabError } from '../../model/problem.ts';
import type { Settings } from '../../model/settings.ts';
import { type ReviewClients, reviewClients } from '../../review/clients.ts';
import { consentIn, consentState } from '../../review/consent.ts';
import type { PullRequest } from '../../review/forges/forge.ts';
import { ForgeError, unless } from '../../review/forges/forge-error.ts';
import { connectForge, readForgeCredentials } from '../../review/forges/index.ts';
import { reviewQueued } from '../../review/merge-queue.ts';
import { mergedInto, recordMerges } from '../../review/merges.ts';
import { Outcomes } from '../../review/outcome/outcomes.ts';
import type { Commits } from '../../review/planner.ts';
import { promotionOf } from '../../review/promotion/promotion.ts';
import { ReleaseReporter } from '../../review/promotion/release-reporter.ts';
import type { Soak } from '../../review/promotion/soak.ts';
import { listReviewRecords } from '../../review/record.ts';
import type { Review } from '../../review/review.ts';
import { type ReviewRequest, reviewPullRequest } from '../../review/reviewer.ts';
import { type Merged, whyUnreviewed } from '../../review/unreviewed.ts';
import type { GitCredentials } from '../../source/git-credentials.ts';
import { Mirror } from '../../source/mirror.ts';
import type { Status } from '../../state/status.ts';
import type { Context } from '../reconcile/context.ts';
import { ReviewThread } from './review-thread.ts';

export interface ReviewContext extends Context {
  gitCredentials(): Promise<GitCredentials>;
  /** Has the reconcile loop authorize the waiting plan again. */
  reconsider(): void;
  /** A merge has been seen, so the branch has moved. */
  fetchSoon(): void;
}

export type ReviewSettings = NonNullable<Settings['review']>;

export interface Round {
  settings: Settings & { review: ReviewSettings };
  status: Status | undefined;
  /** Plans from before this `performance.now()` are made again. */
  staleBefore: number;
  /** Whether something has happened that may be more urgent than what is left of the round. */
  isInterrupted(): boolean;
}

/** The latest attempt to review a pull request. Times are by `performance.now()`. */
interface LastReview {
  head: string;
  base: string;
  at: number;
  publishedAt?: number;
  headline?: string;
  /** The commit is from a fork and not yet allowed, so each round reads the comments again. */
  isWaiting?: boolean;
  /** Each round publishes it again, since an approval or a pipeline may have come. */
  watched?: Review;
  /** The plan left something unknown, so a round after this time plans again. */
  replanAt?: number;
  /** The forge's error, if that is why the review keeps failing. */
  refusal?: string;
  /** The review failed. Before this time, only a new commit causes another attempt. */
  retryAt?: number;
  /** How often in a row the review has failed, or left something unknown. */
  failures?: number;
}

const rightsRemedy = 'If you trust it, run "trimtab install" again from a checkout of it.';

/** The pause also grows with the time that the attempt took, so that a slow, failing review cannot starve the others. */
function nextAttemptAt(startedAt: number, failures: number): number {
  const pause = backoff(failures - 1, { first: 1000, longest: 15_000 });
  return performance.now() + Math.max(pause, Math.min(failures - 1, 10) * (performance.now() - startedAt));
}

/** The agent's work on the forge. It is loaded only for an Installation that has one. */
export class ReviewRounds {
  readonly #context: ReviewContext;
  readonly #mirror: Mirror;
  readonly #thread: ReviewThread;
  readonly #lastReviews = new Map<number, LastReview>();
  readonly #outcomes = new Outcomes();
  readonly #releases = new ReleaseReporter();
  /** The commits of the merge queue that have their status. */
  #queued = new Set<string>();
  #connection: { madeFrom: unknown; clients: ReviewClients } | undefined;

  constructor(context: ReviewContext) {
    const { options, installationRef, signal, gitCredentials } = context;
    const { source, folder, connection } = options;
    this.#context = context;
    this.#mirror = new Mirror(join(folder, 'reviews'), { ...source, credentials: gitCredentials }, signal);
    const planner = { installationRef, clone: this.#mirror.folder, path: source.path, rightsRemedy };
    this.#thread = new ReviewThread({ planner, connection });
  }

  /** Asks the forge about the records that are not known to be merged. */
  async lookForMerges(settings: ReviewSettings): Promise<void> {
    const clients = await this.#clientsFor(settings);
    await recordMerges(clients, await this.#listOpen(clients));
  }

  async whyUnreviewed(plan: Plan, accepted: Accepted): Promise<string | undefined> {
    return whyUnreviewed(plan, await this.#mergedInto(plan, accepted));
  }

  /** The comments are read again, since one may have been edited, or its author may no longer be an approver. */
  async consentTo(plan: Plan, accepted: Accepted, settings: ReviewSettings): Promise<Consent | undefined> {
    const records = (await this.#mergedInto(plan, accepted)).map(({ record }) => record);
    const approved = records.filter(({ consents }) => consents?.length);
    if (!consentIn(plan, approved)) return undefined;
    const { forge } = await this.#clientsFor(settings);
    const checked = approved.map(async (record) => ({
      ...record,
      ...(await consentState(forge, record, record.held ?? [], settings.approvers ?? [])),
    }));
    return consentIn(plan, await Promise.all(checked));
  }

  async promotionOf(revision: string, gate: Accepted, accepted: Accepted | undefined): Promise<Soak> {
    return promotionOf(await this.#clientsFor(gate.settings.review as ReviewSettings), revision, gate, accepted);
  }

  async commentOn(revision: string): Promise<string | undefined> {
    const records = await listReviewRecords(this.#context.client, this.#context.installationRef);
    return records.find(({ merge }) => merge?.commit === revision)?.commentUrl;
  }

  async reportRelease({ review, sync }: Round['settings'], status: Status): Promise<void> {
    await this.#releases.report(await this.#clientsFor(review), review, status, milliseconds(sync.timeout));
  }

  async run(round: Round): Promise<void> {
    const clients = await this.#clientsFor(round.settings.review);
    // If the last round had open pull requests, this one most likely needs the base too, so it is fetched meanwhile.
    const [open, fetched] = await Promise.all([
      this.#listOpen(clients),
      this.#lastReviews.size > 0 ? this.#mirror.fetchHead() : undefined,
    ]);
    for (const number of this.#lastReviews.keys())
      if (!open.some((one) => one.number === number)) this.#lastReviews.delete(number);
    const followMerges = async (): Promise<void> => {
      const { reconsider, fetchSoon } = this.#context;
      if (await recordMerges(clients, open)) {
        fetchSoon();
        reconsider();
      }
      if (round.status && (await this.#outcomes.report(clients, round.status, round.settings))) reconsider();
    };
    const results = await Promise.allSettled([
      followMerges(),
      open.length > 0 ? this.#reviewAll(clients, open, round, fetched) : this.stop(),
    ]);
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }

  /** When the next review that failed is due again. */
  get retryAt(): number {
    const times = [...this.#lastReviews.values()].map(({ retryAt = Number.POSITIVE_INFINITY }) => retryAt);
    return Math.min(...times);
  }

  /** The first thing that the forge refuses to do for an open pull request. */
  get refusal(): string | undefined {
    return [...this.#lastReviews.values()].find(({ refusal }) => refusal)?.refusal;
  }

  stop(): Promise<void> {
    return this.#thread.stop();
  }

  /** New commits go first, and then whatever has waited longest. */
  async #reviewAll(
    clients: ReviewClients,
    open: PullRequest[],
    { staleBefore, isInterrupted }: Round,
    fetched?: string,
  ): Promise<void> {
    const base = fetched ?? (await this.#mirror.fetchHead());
    const reviewedAt = ({ number, head }: PullRequest): number => {
      const last = this.#lastReviews.get(number);
      return last?.head === head ? last.at : 0;
    };
    const isStale = (pullRequest: PullRequest): boolean => {
      const last = this.#lastReviews.get(pullRequest.number);
      if (last?.retryAt && last.head === pullRequest.head) return last.retryAt <= performance.now();
      if (last?.replanAt && last.replanAt <= performance.now()) return true;
      return reviewedAt(pullRequest) <= staleBefore || last?.base !== base || !!last.isWaiting;
    };
    const plan = (commits: Commits): Promise<Review> =>
      this.#thread.plan({ commits, maxAge: performance.now() - staleBefore }, this.#context.signal);
    const due = open.filter((one) => isStale(one) || this.#lastReviews.get(one.number)?.watched);
    // The one that was published longest ago goes first, so that interruptions starve none.
    const turnOf = (one: PullRequest): number =>
      reviewedAt(one) && (this.#lastReviews.get(one.number)?.publishedAt ?? 1);
    let hasPlanned = false;
    for (const pullRequest of due.sort((left, right) => turnOf(left) - turnOf(right))) {
      const known = isStale(pullRequest) ? undefined : this.#lastReviews.get(pullRequest.number)?.watched;
      hasPlanned ||= !known;
      await this.#review(clients, { pullRequest, base, plan, known });
      if (isInterrupted()) break;
    }
    await this.#reviewQueue(clients, (open[0] as PullRequest).branch, { base, plan });
    if (hasPlanned && !isInterrupted()) await this.#mirror.compact();
  }

  async #reviewQueue(
    clients: ReviewClients,
    branch: string,
    request: Pick<ReviewRequest, 'base' | 'plan'>,
  ): Promise<void> {
    // A token that may not read the repository's contents sees no queue.
    const commits = (await clients.forge.queuedCommits?.(branch).catch(unless(403))) ?? [];
    this.#queued = new Set(commits.filter((commit) => this.#queued.has(commit)));
    for (const commit of commits.filter((one) => !this.#queued.has(one))) {
      const { isUncertain } = await reviewQueued(clients, commit, request);
      if (!isUncertain) this.#queued.add(commit);
    }
  }

  async #review(clients: ReviewClients, request: ReviewRequest): Promise<void> {
    const { log, signal } = this.#context;
    const { base, pullRequest } = request;
    const { number, head } = pullRequest;
    const at = performance.now();
    const before = this.#lastReviews.get(number);
    const failures = 1 + ((before?.head === head && before.failures) || 0);
    try {
      const review = await reviewPullRequest(clients, request);
      if (!review) return void this.#lastReviews.delete(number);
      const publishedAt = performance.now();
      const watched = review.isWatched ? review : undefined;
      if (request.known && before) return void this.#lastReviews.set(number, { ...before, publishedAt, watched });
      const { verdict, headline, isUncertain } = review;
      const isNew = before?.head !== head || before.headline !== headline;
      const isWaiting = verdict === 'waiting';
      const replan = isUncertain && { replanAt: nextAttemptAt(at, failures), failures };
      this.#lastReviews.set(number, { head, base, at, publishedAt, headline, watched, isWaiting, ...replan });
      const facts = { pullRequest: number, head, verdict, milliseconds: performance.now() - at };
      log[isNew ? 'info' : 'debug'](facts, `Reviewed: ${headline}`);
    } catch (error) {
      signal.throwIfAborted();
      const refusal = error instanceof ForgeError && failures > 2 ? messageOf(error) : undefined;
      this.#lastReviews.set(number, {
        head,
        base,
        at,
        publishedAt: at,
        retryAt: nextAttemptAt(at, failures),
        failures,
        refusal,
      });
      if (error instanceof ForgeError && [0, 401, 429].includes(error.code)) throw error;
      log.error({ pullRequest: number, head, error: messageOf(error) }, 'A pull request could not be reviewed');
    }
  }

  #mergedInto({ revision = '' }: Plan, accepted: Accepted): Promise<Merged[]> {
    return mergedInto({ ...this.#context, mirror: this.#mirror }, revision, accepted);
  }

  /** The Secret is read each time, so that a new token takes effect. */
  async #clientsFor(settings: ReviewSettings): Promise<ReviewClients> {
    const { client, installationRef, signal } = this.#context;
    const credentials = await readForgeCredentials(client, installationRef.namespace, settings.secretRef.name);
    const madeFrom = [settings, credentials];
    if (!this.#connection || !sameJson(madeFrom, this.#connection.madeFrom)) {
      const forge = connectForge(settings, credentials, signal);
      this.#connection = {
        madeFrom,
        clients: await reviewClients({ forge, mirror: this.#mirror, client, installationRef }),
      };
    }
    return this.#connection.clients;
  }

  async #listOpen({ forge }: ReviewClients): Promise<PullRequest[]> {
    const { ref } = this.#context.options.source;
    if (ref === 'HEAD') return forge.openPullRequests((await forge.repository()).defaultBranch);
    if (ref.startsWith('refs/heads/')) return forge.openPullRequests(ref.slice('refs/heads/'.length));
    throw new TrimtabError(`The agent follows ${ref}, which no pull request can change.`, 'Give it a branch.');
  }
}
