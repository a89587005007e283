import { type HealthReport, isSettled } from '../../model/health.ts';
import { keyOf, type ObjectRef } from '../../model/object.ts';
import type { Step } from '../../model/plan.ts';
import { objectKeyOf } from '../../model/step-id.ts';
import { followedUntil, type HistoryEntry, hasRun, resultsOf } from '../../state/history-entry.ts';
import type { Status } from '../../state/status.ts';
import type { StoredPlan } from '../../state/stored-plan.ts';
import type { ReviewRecord } from '../record.ts';

/** What is known of the installation since a merge. */
export interface Evidence {
  status: Status;
  pending: StoredPlan | undefined;
  /** The syncs of commits since then, the oldest first. */
  entries: HistoryEntry[];
  /** Whether a revision contains the merge. */
  contains(revision: string | undefined): boolean;
  /** How long the history follows a sync's health, in milliseconds. */
  timeout: number;
  now: number;
}

/** What has become of one pull request's own steps. Each list has ids, unless it has steps. */
export interface Progress {
  ran: string[];
  /** Those of `ran` that a later commit had changed again by then. */
  overtaken: string[];
  /** No plan of the merge itself was seen, so it may have had any steps. */
  isUnknown: boolean;
  /** They ran, and an older revision has undone them. */
  rolledBack: string[];
  failed: string[];
  waiting: Step[];
  /** Nothing has been seen of them: they are yet to come, or a later commit has taken them back. */
  missing: string[];
  /** Its objects, and their users, that are not healthy. */
  troubled: HealthReport[];
  /** A later sync has changed all of those, so they will not get better by this pull request. */
  isSuperseded: boolean;
}

interface Touch {
  entry: HistoryEntry;
  step: Step;
  isDone: boolean;
}

export function progressOf(record: ReviewRecord, evidence: Evidence): Progress {
  const { status, entries, pending, contains } = evidence;
  const touches = touchesIn(entries);
  const waiting = new Map(contains(pending?.revision) ? pending?.steps.map((step) => [step.id, step]) : []);
  const before = new Set(record.ran);
  // A plan too large to store has lost its steps.
  const ranWhole = entries.some(
    ({ plan, revision, outcome }) => plan.shortened && contains(revision) && /^(succeeded|applied)$/.test(outcome),
  );
  // A killed agent has noted no results. What it set out to run, and the next one has no need to, has run.
  const isAtRest = contains(status.revision) && /^(synced|drifted|waiting)$/.test(status.sync);
  const abandoned = new Set(
    entries.flatMap((entry) => (isAtRest && contains(entry.revision) ? unfinishedIn(entry) : [])),
  );
  const ids = ownSteps(record, evidence);
  const isUnknown = !!record.isUnseen && ids.length === 0 && status.revision !== record.merge?.commit;
  const progress: Omit<Progress, keyof Healths> = {
    ran: [],
    overtaken: [],
    rolledBack: [],
    failed: [],
    waiting: [],
    missing: [],
    isUnknown,
  };
  const writes: { touch: Touch; isLast: boolean }[] = [];
  for (const id of ids) {
    // After a revert, the object of a deletion may have a step that is not that deletion.
    const isSame = ({ action, cause }: Step): boolean =>
      cause === 'repository' && (record.actions?.[id] === 'delete' ? action === 'delete' : true);
    const all = touches.get(id) ?? [];
    const own = all.filter(({ entry, step }) => contains(entry.revision) && isSame(step));
    const [first, last] = [own.find(({ isDone }) => isDone), all.findLast(({ isDone }) => isDone)];
    const next = waiting.get(id);
    if (first || before.has(id)) {
      const isUndone = last && !contains(last.entry.revision) && (!first || last.entry.number > first.entry.number);
      (isUndone ? progress.rolledBack : progress.ran).push(id);
      const isOther = first && !record.isUnseen && first.step.digest !== record.steps[id];
      if (isOther && first.entry.revision !== record.merge?.commit && !record.actions?.[id])
        progress.overtaken.push(id);
      const touch = own.findLast(({ isDone, step }) => isDone && step.digest === first?.step.digest);
      if (touch) writes.push({ touch, isLast: touch === last });
    } else if (own.length > 0) progress.failed.push(id);
    else if (next && isSame(next)) progress.waiting.push(next);
    else if (ranWhole || abandoned.has(id)) progress.ran.push(id);
    // A task may not be needed in the end, or come under another id.
    else if (record.actions?.[id] !== 'run') progress.missing.push(id);
  }
  const forgotten = progress.ran.filter((id) => !touches.has(id));
  return {
    ...progress,
    ...healthsOf(writes, [...forgotten, ...progress.failed, ...running(record, evidence)], evidence),
  };
}

/** Where no plan of the merged commit was shown, those are all the steps that the merge itself was seen to have. */
function ownSteps({ steps, isUnseen, merge, ran = [] }: ReviewRecord, { entries, pending }: Evidence): string[] {
  if (!isUnseen) return Object.keys(steps);
  const plans = [...entries.map(({ plan }) => plan), pending].filter((plan) => plan?.revision === merge?.commit);
  const seen = plans.flatMap((plan) => plan?.steps.filter(({ cause }) => cause === 'repository') ?? []);
  return [...new Set([...ran, ...seen.map(({ id }) => id)])];
}

function unfinishedIn(entry: HistoryEntry): string[] {
  if (!entry.unfinished) return [];
  const leftOut = new Set(resultsOf(entry).map(({ step }) => step));
  return entry.plan.steps.flatMap(({ id }) => (leftOut.has(id) ? [] : id));
}

function touchesIn(entries: HistoryEntry[]): Map<string, Touch[]> {
  const touches = new Map<string, Touch[]>();
  for (const entry of entries) {
    const steps = new Map(entry.plan.steps.map((step) => [step.id, step]));
    for (const result of resultsOf(entry)) {
      const step = steps.get(result.step);
      if (step?.cause !== 'repository' || !(hasRun(result) || result.outcome === 'failed')) continue;
      touches.set(step.id, [...(touches.get(step.id) ?? []), { entry, step, isDone: hasRun(result) }]);
    }
  }
  return touches;
}

/** Until then, a failure may still be that of the release before. */
const settleTime = 10_000;

/** Its steps in a sync that is still under way, so that their failure is told before the rest has ended. */
function running({ steps }: ReviewRecord, { entries, contains, now }: Evidence): string[] {
  return entries
    .filter(
      ({ unfinished, revision, startedAt }) =>
        unfinished && contains(revision) && now - Date.parse(startedAt) > settleTime,
    )
    .flatMap(({ plan }) => plan.steps.flatMap(({ id }) => (steps[id] ? id : [])));
}

type Healths = Pick<Progress, 'troubled' | 'isSuperseded'>;

/** The history says how a write ended. The status goes on from there, for as long as nothing else has been written. */
function healthsOf(writes: { touch: Touch; isLast: boolean }[], others: string[], evidence: Evidence): Healths {
  const { status, timeout, now } = evidence;
  const byKey = (reports: HealthReport[] = []): Map<string, HealthReport> =>
    new Map(reports.filter((one) => !isSettled(one)).map((one) => [keyOf(one as ObjectRef), one]));
  const live = byKey(status.unhealthy);
  const [current, past] = [new Map<string, HealthReport>(), new Map<string, HealthReport>()];
  for (const { touch, isLast } of writes) {
    const { entry, step } = touch;
    const recorded = byKey(entry.unhealthy);
    const isFollowed = now < followedUntil(entry, timeout);
    for (const key of [objectKeyOf(step.id), ...(step.usedBy ?? [])]) {
      const [was, is] = [recorded.get(key), entry.health === 'healthy' ? undefined : live.get(key)];
      const report = isLast ? (is ?? (isFollowed ? was : undefined)) : was;
      if (report) (isLast ? current : past).set(key, report);
    }
  }
  for (const key of others.map(objectKeyOf)) {
    const report = live.get(key);
    if (report) current.set(key, report);
  }
  return { troubled: [...new Map([...past, ...current]).values()], isSuperseded: past.size > 0 && current.size === 0 };
}
