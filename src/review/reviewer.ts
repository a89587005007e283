import { setTimeout as sleep } from 'node:timers/promises';
import { invalid, type Problem } from '../model/problem.ts';
import type { ReviewClients } from './clients.ts';
import { PlanComment } from './comment.ts';
import { reviewStates, setStatus } from './commit-status.ts';
import { consentState } from './consent.ts';
import { forecastOf } from './forecast.ts';
import type { PullRequest } from './forges/forge.ts';
import { awaitedConsent } from './forks.ts';
import { mergeCommits } from './merge.ts';
import type { Commits } from './planner.ts';
import { amendReviewRecord, type ReviewRecord, readReviewRecord, writeReviewRecord } from './record.ts';
import { failedReview, type Review } from './review.ts';

export interface ReviewRequest {
  pullRequest: PullRequest;
  /** The commit that its branch is at. */
  base: string;
  plan(commits: Commits): Promise<Review>;
  /** A review of these same commits that still stands. Only the comments are then read again. */
  known?: Review;
  /** Called when the record cannot be written. The comment and the status are then published without it. */
  onUnrecorded?(error: unknown): void;
}

export interface Published extends Review {
  /** A comment, or a pipeline that starts, may change what is to be published. */
  isWatched: boolean;
}

/** Plans a pull request, and brings its comment, record and status up to date. Undefined if it changed meanwhile. */
export async function reviewPullRequest(
  clients: ReviewClients,
  request: ReviewRequest,
): Promise<Published | undefined> {
  const { forge, client, installationRef, marker } = clients;
  const { number, head, isFork } = request.pullRequest;
  const reading = Promise.all([
    PlanComment.read(forge, number, marker),
    readReviewRecord(client, installationRef, number),
  ]);
  const planning = async (): Promise<Review | { failure: unknown }> => {
    // A fork's commit is not even fetched until a maintainer has allowed it.
    const comments = isFork ? (await reading)[0].comments : [];
    const waiting = await awaitedConsent(forge, request.pullRequest, comments, installationRef.installation);
    return waiting ?? request.known ?? planMerge(clients, request).catch((failure: unknown) => ({ failure }));
  };
  const [[comment, record], result] = await Promise.all([reading, planning().finally(() => reading)]);
  if (!('failure' in result)) return publish(clients, request, { comment, record, review: result });

  // After a failure, a plan of this same commit stays in the comment. An older commit's plan is replaced by the error.
  if (record?.head !== head || record.status?.includes(' pending ')) {
    const problem: Problem = { type: 'unknown', message: "It could not be planned. trimtab's log says why." };
    await publish(clients, request, {
      comment,
      record,
      review: failedReview(installationRef.installation, head, problem),
    });
  }
  throw result.failure;
}

async function planMerge(
  { mirror, installationRef }: ReviewClients,
  { pullRequest, base, plan }: ReviewRequest,
): Promise<Review> {
  // Fetched by id and from our own remote: a branch could move after it was allowed, and a fork's URL is not trusted.
  const head = await mirror.obtain(pullRequest.head);
  const merge = await mergeCommits(mirror.folder, base, head);
  if (!merge.conflicts) {
    // Most likely it has just been merged, and the forge will say so in a moment.
    if (merge.addsNothing) await sleep(2000);
    return plan({ base, head, merge: merge.commit });
  }
  const message = `It conflicts with its base branch, in ${merge.conflicts.join(', ')}.`;
  return failedReview(
    installationRef.installation,
    head,
    invalid(message, undefined, 'Merge the base into it, or rebase it.'),
  );
}

async function publish(
  clients: ReviewClients,
  { pullRequest, base, onUnrecorded }: ReviewRequest,
  { comment, record, review }: { comment: PlanComment; record: ReviewRecord | undefined; review: Review },
): Promise<Published | undefined> {
  const { forge, client, installationRef } = clients;
  const { number, author, head, branch } = pullRequest;
  const { held = [] } = review.shown;
  const approvers = review.gate?.settings.review?.approvers ?? [];
  const [now, forecast, { note, ...consent }] = await Promise.all([
    forge.pullRequest(number),
    forecastOf(clients, review, { number, head, branch, base }),
    consentState(forge, { ...record, number, author }, held, approvers),
  ]);
  // If it was merged during planning, its comment and record must keep the plan that was shown before the merge.
  if (now?.state !== 'open' || now.head !== head || now.branch !== branch) return undefined;

  const notes = [...forecast, note].filter(Boolean).join('\n\n');
  const commentUrl = review.isUntouched && !comment.exists ? undefined : await comment.show(review.markdown, notes);
  // A green status may allow the merge, so the record is written first.
  const next = { number, author, head, branch, ...review.shown, ...consent, commentUrl, status: record?.status };
  const isRecorded = await writeReviewRecord(client, installationRef, next).then(Boolean, (error) => {
    if (!onUnrecorded) throw error;
    onUnrecorded(error);
  });
  const wanted = { state: reviewStates[review.verdict], description: review.headline, url: commentUrl };
  const status = await setStatus(clients, head, wanted, { last: record?.status, open: now });
  if (isRecorded && status !== record?.status) await amendReviewRecord(clients, number, { status });
  return { ...review, isWatched: !!note || !status || !!now.mayGetPipeline };
}
