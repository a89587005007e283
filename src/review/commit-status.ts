import type { ReviewClients } from './clients.ts';
import type { CommitStatus, PullRequest } from './forges/forge.ts';
import type { Review } from './review.ts';

export const reviewStates: Record<Review['verdict'], CommitStatus['state']> = {
  passed: 'success',
  waiting: 'pending',
  error: 'failure',
  denied: 'failure',
};

/**
 * GitHub takes only 1,000 statuses for a commit, so none is set twice: `last` is what an earlier call gave. It gives
 * undefined if the forge cannot take the status yet.
 */
export async function setStatus(
  { forge, installationRef }: ReviewClients,
  commit: string,
  { state, description, url }: Omit<CommitStatus, 'context'>,
  { last, open }: { last?: string; open?: PullRequest } = {},
): Promise<string | undefined> {
  const summary = [commit, state, description, open?.pipeline?.id].filter(Boolean).join(' ');
  const status = { context: `trimtab/${installationRef.installation}`, state, url };
  const isSet =
    summary === last || (await forge.setStatus(commit, { ...status, description: description.slice(0, 140) }, open));
  return isSet ? summary : undefined;
}
