import { describe } from '../model/object.ts';
import { clip, code, prose } from '../render/markdown/escape.ts';
import type { Obstacle, Status } from '../state/status.ts';
import { Thread } from './comment.ts';
import { type Desk, setStatus } from './desk.ts';
import type { CommitStatus } from './forges/forge.ts';
import { depthWithin } from './merge.ts';
import { dropReviewRecord, listReviewRecords, type ReviewRecord, writeReviewRecord } from './record.ts';

interface Outcome extends Omit<CommitStatus, 'context'> {
  /** Markdown. */
  detail?: string;
  /** Its steps have run. */
  isSpent?: true;
}

const askStatus = '`trimtab status` says why.';

// The agent's own messages may quote the cluster, and more people can read a pull request than the cluster.
const waits: Record<Obstacle['type'], string> = {
  invalid: 'the repository has errors',
  unsigned: 'the commit is not signed',
  denied: 'a policy denies it',
  rights: 'the agent lacks rights',
  suspended: 'the agent is suspended',
  window: 'no sync window is open',
  approval: 'it needs approval',
  review: 'its plan is not what was reviewed',
  held: 'steps need approval',
};

/** Says on each merged pull request how the cluster stands with it, and forgets those that are done. */
export async function reportOutcomes(desk: Desk, status: Status, told: Map<number, string>): Promise<void> {
  const { forge, client, home, mirror, marker } = desk;
  for (const record of await listReviewRecords(client, home)) {
    const { number, head, branch, merge } = record;
    if (!merge) continue;
    const isIn = async (revision: string | undefined): Promise<boolean> =>
      !!revision && !!(await depthWithin(mirror.folder, merge.commit, await mirror.obtain(revision)));
    const [isAccepted, isPending] = [await isIn(status.revision), await isIn(status.pending?.revision)];
    const outcome = outcomeOf(record, status, { isAccepted, isPending });
    if (!outcome) continue;

    const text = `**${code(home.installation)}: ${outcome.description}** ${outcome.detail ?? ''}`.trimEnd();
    if (told.get(number) === text) continue;
    await (await Thread.read(forge, number, marker)).showOutcome(text);
    const pullRequest = { number, head, branch, state: 'merged', isFork: false, mergeCommit: merge.commit } as const;
    const set = await setStatus(desk, pullRequest, record, outcome);
    if (outcome.state === 'success') {
      told.delete(number);
      await dropReviewRecord(client, home, number);
    } else {
      told.set(number, text);
      await writeReviewRecord(client, home, { ...record, status: set, isSpent: record.isSpent ?? outcome.isSpent });
    }
  }
}

function outcomeOf(
  record: ReviewRecord,
  status: Status,
  { isAccepted, isPending }: Record<'isAccepted' | 'isPending', boolean>,
): Outcome | undefined {
  const { pending, sync, errors, revision } = status;
  if (sync === 'syncing') return undefined;
  if (isAccepted && !record.isSpent && errors.some(({ area }) => area === 'step')) {
    return { state: 'failure', description: 'Merged, but applying it failed.', detail: askStatus };
  }
  // Once it is accepted, what holds a newer commit is none of its business.
  if (pending && isPending && !record.isSpent && (!isAccepted || pending.revision === revision))
    return waiting(pending);
  if (!isAccepted || (pending && !record.isSpent) || (sync === 'failed' && !record.isSpent)) return undefined;

  const ids = new Set(Object.keys(record.steps).map((id) => id.replace(/^([^./]+)[^/]*\//, '$1 ')));
  const troubled = status.unhealthy.filter((report) => ids.has(describe(report)));
  const named = troubled.slice(0, 5).map((report) => code(clip(describe(report), 200)));
  if (troubled.length === 0)
    return {
      state: 'success',
      description: 'Applied.',
      detail: `The cluster runs ${code(revision?.slice(0, 8) ?? '')}.`,
    };
  return troubled.some(({ state }) => state === 'failed')
    ? {
        state: 'failure',
        description: 'Applied, but not healthy.',
        detail: `${named.join(', ')}: ${askStatus}`,
        isSpent: true,
      }
    : { state: 'pending', description: 'Applied, and on its way to health.', detail: named.join(', '), isSpent: true };
}

function waiting({ obstacle, digest }: NonNullable<Status['pending']>): Outcome {
  const description = `Merged, and held: ${waits[obstacle.type]}.`;
  if (!['review', 'approval', 'held'].includes(obstacle.type)) {
    const isPause = obstacle.type === 'suspended' || obstacle.type === 'window';
    return { state: isPause ? 'pending' : 'failure', description, detail: isPause ? undefined : askStatus };
  }
  const differences = obstacle.type === 'review' ? `${prose(clip(obstacle.message, 1000))} ` : '';
  return { state: 'pending', description, detail: `${differences}${code(`trimtab approve ${digest}`)} lets it run.` };
}
