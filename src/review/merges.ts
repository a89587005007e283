import type { Accepted } from '../model/plan.ts';
import type { ReviewClients } from './clients.ts';
import type { PullRequest } from './forges/forge.ts';
import { depthWithin, rebasedAs } from './merge.ts';
import { amendReviewRecord, dropReviewRecord, listReviewRecords } from './record.ts';
import type { Merged } from './unreviewed.ts';

/** Records of merges expire, because a merge that a force push has undone is never applied. */
const keepMerged = 30 * 24 * 3_600_000;

/** Finds out what became of the pull requests that are no longer open. True if one was merged. */
export async function recordMerges(clients: ReviewClients, open: PullRequest[]): Promise<boolean> {
  const { forge, client, installationRef } = clients;
  let foundMerge = false;
  for (const record of await listReviewRecords(client, installationRef)) {
    const { number, merge } = record;
    if (merge && Date.now() - Date.parse(merge.noticedAt) > keepMerged)
      await dropReviewRecord(client, installationRef, number);
    if (merge || open.some((pullRequest) => pullRequest.number === number)) continue;
    const pullRequest = await forge.pullRequest(number);
    const isGone = pullRequest?.state === 'closed' || pullRequest?.branch !== record.branch;
    if (isGone) await dropReviewRecord(client, installationRef, number);
    const commit = !isGone && (await landedAs(clients, pullRequest));
    if (!commit) continue;
    await amendReviewRecord(clients, number, {
      merge: { commit, noticedAt: new Date().toISOString() },
      ...(pullRequest.head !== record.head && { isUnseen: true }),
    });
    foundMerge = true;
  }
  return foundMerge;
}

/** When GitLab rebases for a fast-forward, it goes on naming the old head, which the branch does not contain. */
async function landedAs({ mirror }: ReviewClients, { head, mergeCommit }: PullRequest): Promise<string | undefined> {
  if (mergeCommit !== head) return mergeCommit;
  const tip = await mirror.fetchHead();
  if (await depthWithin(mirror.folder, head, tip)) return head;
  return rebasedAs(mirror.folder, await mirror.obtain(head), tip);
}

/** The pull requests that are merged into `revision` and whose steps have not all run, in the order of their merges. */
export async function mergedInto(
  { client, installationRef, mirror }: Omit<ReviewClients, 'forge' | 'marker'>,
  revision: string,
  accepted: Pick<Accepted, 'revision'>,
): Promise<Merged[]> {
  const found: (Merged & { depth: number })[] = [];
  for (const record of await listReviewRecords(client, installationRef)) {
    if (!record.merge || record.isSpent) continue;
    const { commit } = record.merge;
    const depth = await depthWithin(mirror.folder, commit, await mirror.obtain(revision));
    if (depth === undefined) continue;
    // The accepted revision may be one that git no longer has.
    const started = accepted.revision && (await depthWithin(mirror.folder, commit, accepted.revision).catch(() => {}));
    // After a rollback the accepted revision is an older one, while what did not fail has stayed.
    found.push({ record, depth, hasStarted: Boolean(started || record.ran?.length) });
  }
  return found.sort((left, right) => left.depth - right.depth);
}
