import type { ReviewClients } from './clients.ts';
import { reviewStates, setStatus } from './commit-status.ts';
import type { Review } from './review.ts';
import type { ReviewRequest } from './reviewer.ts';

/** A queue's commit is the branch as it will be. It gets a status, and its pull requests keep their own comments. */
export async function reviewQueued(
  clients: ReviewClients,
  commit: string,
  { base, plan }: Pick<ReviewRequest, 'base' | 'plan'>,
): Promise<Review> {
  const merge = await clients.mirror.obtain(commit);
  const review = await plan({ base, head: merge, merge });
  await setStatus(clients, merge, { state: reviewStates[review.verdict], description: review.headline });
  return review;
}
