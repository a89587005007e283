import { explanationLines } from '../model/explanation.ts';
import { type HealthReport, isSettled } from '../model/health.ts';
import { describe } from '../model/object.ts';
import { clip, code, prose } from '../render/markdown/escape.ts';
import { short } from '../render/words.ts';
import { notePullRequest } from '../state/history.ts';
import type { Obstacle, Status } from '../state/status.ts';
import type { ReviewClients } from './clients.ts';
import { commentReserve, PlanComment } from './comment.ts';
import { setStatus } from './commit-status.ts';
import type { CommitStatus } from './forges/forge.ts';
import { unless } from './forges/forge-error.ts';
import { depthWithin } from './merge.ts';
import { dropReviewRecord, listReviewRecords, type ReviewRecord, writeReviewRecord } from './record.ts';

interface Outcome extends Omit<CommitStatus, 'context'> {
  /** Markdown. */
  detail?: string;
}

const askStatus = '`trimtab status` says why.';

// An obstacle's own message may quote any object, and more people can read a pull request than the cluster.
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

/**
 * Reports on each merged pull request whether it is applied and healthy, and then drops its record. `reported` holds
 * the last text for each. A failure on one pull request, such as a locked one, does not stop the others.
 */
export async function reportOutcomes(
  clients: ReviewClients,
  status: Status,
  reported: Map<number, string>,
): Promise<void> {
  const failures: unknown[] = [];
  for (const record of await listReviewRecords(clients.client, clients.installationRef)) {
    await report(clients, record, status, reported).catch((error) => failures.push(error));
  }
  if (failures.length > 0) throw failures[0];
}

async function report(
  clients: ReviewClients,
  record: ReviewRecord,
  status: Status,
  reported: Map<number, string>,
): Promise<void> {
  const { forge, client, installationRef, mirror, marker } = clients;
  const { number, head, branch, merge } = record;
  if (!merge || status.sync === 'syncing') return;
  const isIn = async (revision: string | undefined): Promise<boolean> =>
    !!revision && !!(await depthWithin(mirror.folder, merge.commit, await mirror.obtain(revision)));
  const place = { isAccepted: await isIn(status.revision), isPending: await isIn(status.pending?.revision) };
  const hasRun = record.isSpent || (place.isAccepted && !status.pending && status.sync !== 'failed');
  const outcome = hasRun ? healthOutcome(record, status) : obstacleOutcome(record, status, place);
  if (!outcome) return;
  // A damaged entry of the history must not keep the outcome from being told.
  if (hasRun && !record.isSpent) await notePullRequest(client, installationRef, merge.commit, number).catch(() => {});
  if (hasRun) await writeReviewRecord(client, installationRef, { ...record, isSpent: true });

  const text = `**${code(installationRef.installation)}: ${outcome.description}** ${outcome.detail ?? ''}`.trimEnd();
  if (reported.get(number) === text) return;
  await (await PlanComment.read(forge, number, marker)).showOutcome(text);
  const pullRequest = { number, head, branch, state: 'merged', isFork: false, mergeCommit: merge.commit } as const;
  // On GitLab, only those who may push to a protected branch may set a status there.
  const set = await setStatus(clients, pullRequest, record, outcome).catch(unless(403));
  reported.set(number, text);
  if (outcome.state !== 'success')
    return void (await writeReviewRecord(client, installationRef, { ...record, status: set }));
  reported.delete(number);
  await dropReviewRecord(client, installationRef, number);
}

function obstacleOutcome(
  record: ReviewRecord,
  { pending, errors, revision, unhealthy }: Status,
  { isAccepted, isPending }: Record<'isAccepted' | 'isPending', boolean>,
): Outcome | undefined {
  if (isAccepted && errors.some(({ area }) => area === 'step')) {
    return {
      state: 'failure',
      description: 'Merged, but applying it failed.',
      detail: askStatus + causesOf(troubledBy(record, unhealthy)),
    };
  }
  // Once the merge is accepted, an obstacle to a newer commit is not reported on this pull request.
  return pending && isPending && (!isAccepted || pending.revision === revision) ? waiting(pending) : undefined;
}

function troubledBy({ steps }: ReviewRecord, unhealthy: HealthReport[]): HealthReport[] {
  const changed = new Set(Object.keys(steps).map((id) => id.replace(/^([^./]+)[^/]*\//, '$1 ')));
  return unhealthy.filter((report) => !isSettled(report) && changed.has(describe(report)));
}

/** A list for the comment, which has only so much room for its outcome. The cluster's words are shown as code. */
function causesOf(troubled: HealthReport[]): string {
  const lines = troubled
    .filter(({ state, explanation }) => state === 'failed' || explanation)
    .flatMap(({ state, reason, explanation, ...target }) => [
      `\n- ${code(describe(target))}: ${code(reason ?? state)}`,
      ...explanationLines(explanation, reason).map((line) => `\n  - ${code(line)}`),
    ]);
  let room = commentReserve - 2500;
  const fitting = lines.filter((line) => {
    room -= line.length;
    return room > 0;
  });
  return fitting.length > 0 ? `\n${fitting.join('')}` : '';
}

function healthOutcome(record: ReviewRecord, { unhealthy, revision, shadow }: Status): Outcome {
  if (shadow)
    return { state: 'success', description: 'Merged.', detail: 'Under `sync.shadow`, trimtab applies nothing.' };
  const troubled = troubledBy(record, unhealthy);
  if (troubled.length === 0) {
    return { state: 'success', description: 'Applied.', detail: `The cluster runs ${code(short(revision))}.` };
  }
  const named = troubled.slice(0, 5).map((report) => code(describe(report)));
  const detail = named.join(', ') + causesOf(troubled);
  return troubled.some(({ state }) => state === 'failed')
    ? { state: 'failure', description: 'Applied, but not healthy.', detail }
    : { state: 'pending', description: 'Applied, and on its way to health.', detail };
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
