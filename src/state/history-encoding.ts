import type { StepOutcome, StepResult } from '../model/event.ts';
import { byWorstHealth, type HealthReport } from '../model/health.ts';
import { stringifyJson } from '../model/json.ts';
import { type Plan, type Step, totalsOf } from '../model/plan.ts';
import { containersOf } from '../model/pod-spec.ts';
import type { Amendment, HistoryEntry, Sync, SyncSummary } from './history-entry.ts';
import { suspectsOf } from './last-change.ts';
import { encodeRecord, type RecordObject } from './record.ts';
import type { InstallationRef } from './stored.ts';
import { encodeWithPlan, type StoredPlan } from './stored-plan.ts';

export interface EncodedSync {
  summary: SyncSummary;
  object: RecordObject;
}

/** A copy of the summary, so that listing the history reads no plan. */
export const summaryAnnotation = 'trimtab.dev/summary-v1';
const creationsShown = 200;
const largestCreationShown = 32 * 1024;
const setbacksKept = 200;
const appsKept = 50;
const unhealthyKept = 5;

export function encodeSync(installationRef: InstallationRef, number: number, sync: Sync): EncodedSync {
  const summary = { number, ...summarize(sync) };
  const { commits = [] } = sync;
  const suspects = suspectsOf(sync.plan.steps, commits);
  const details = {
    results: setbacksAmong(sync.results),
    allow: sync.consent?.allow.slice(0, 200) ?? [],
    earlierCommits: commits.length > 1 ? commits.slice(1).map(({ files: _, ...commit }) => commit) : undefined,
    unhealthy: worstFew(sync.unhealthy),
    images: imagesOf(sync.plan),
    replaced: sync.replaced,
  };
  const entry = (plan: StoredPlan): HistoryEntry => ({
    ...summary,
    plan: withOutcomes(plan, sync.results, suspects),
    ...details,
  });
  return withSummary(encodeWithPlan(installationRef, `history.${number}`, withFewCreations(sync.plan), entry), summary);
}

export function amended(installationRef: InstallationRef, before: HistoryEntry, amendment: Amendment): EncodedSync {
  const entry = { ...before, ...amendment };
  entry.unhealthy = worstFew(entry.unhealthy);
  if (amendment.health) entry.outcome = outcomeOf(entry);
  const { plan, results, allow, earlierCommits, unhealthy, images, replaced, ...summary } = entry;
  return withSummary(encodeRecord(installationRef, `history.${entry.number}`, entry), summary);
}

function worstFew(reports: HealthReport[] = []): HealthReport[] | undefined {
  return reports.length > 0 ? reports.toSorted(byWorstHealth).slice(0, unhealthyKept) : undefined;
}

function withSummary(object: RecordObject, summary: SyncSummary): EncodedSync {
  object.metadata.annotations = { ...object.metadata.annotations, [summaryAnnotation]: JSON.stringify(summary) };
  return { summary, object };
}

/** A step that was done may have a remark, such as what was assumed of its health. */
function withOutcomes(plan: StoredPlan, results: StepResult[], suspects: Map<string, number[]>): HistoryEntry['plan'] {
  const byStep = new Map(results.map((result) => [result.step, result]));
  const steps = plan.steps.map((step) => {
    const { outcome, message } = byStep.get(step.id) ?? {};
    return { ...step, outcome, remark: outcome === 'done' ? message : undefined, suspects: suspects.get(step.id) };
  });
  return { ...plan, steps };
}

/** The first few, with failures before the rest. */
function setbacksAmong(results: StepResult[]): StepResult[] {
  const isFailure = ({ outcome }: StepResult): number => Number(outcome === 'failed' || outcome === 'unhealthy');
  return results
    .filter(({ outcome }) => outcome !== 'done')
    .sort((left, right) => isFailure(right) - isFailure(left))
    .slice(0, setbacksKept);
}

/** A diff shows an image only where it changes, and many new objects are stored without theirs. */
function imagesOf({ steps }: Plan): string[] | undefined {
  const images = steps.flatMap(({ operation, sensitive }) =>
    operation?.type === 'apply' && !sensitive ? containersOf(operation.object).map(({ image }) => image) : [],
  );
  const named = [...new Set(images)].filter((image) => typeof image === 'string');
  return named.length > 0 ? named.slice(0, 2000) : undefined;
}

/** What a new object holds is what git says, and spelling out thousands, or a large CRD, takes longer than applying them. */
function withFewCreations(plan: Plan): Plan {
  const areMany = totalsOf(plan.steps).create > creationsShown;
  const isLeftOut = ({ action, operation }: Step): boolean =>
    action === 'create' && (areMany || stringifyJson(operation ?? {}).length > largestCreationShown);
  const withoutDiff = (step: Step): Step =>
    Object.defineProperties(
      {},
      { ...Object.getOwnPropertyDescriptors(step), diff: { value: '', enumerable: true } },
    ) as Step;
  // The results say why a step did not run.
  return { ...plan, waiting: {}, steps: plan.steps.map((step) => (isLeftOut(step) ? withoutDiff(step) : step)) };
}

function outcomeOf({
  results,
  health = 'healthy',
  unfinished,
}: Pick<Sync, 'results' | 'health' | 'unfinished'>): SyncSummary['outcome'] {
  const outcomes = new Set(results.map(({ outcome }) => outcome));
  if (outcomes.has('failed') || outcomes.has('unhealthy') || health === 'failed') return 'failed';
  if (unfinished || outcomes.has('held') || outcomes.has('skipped')) return 'partial';
  return health === 'progressing' || health === 'unknown' ? 'applied' : 'succeeded';
}

function summarize(sync: Sync): Omit<SyncSummary, 'number'> {
  const { startedAt, seconds = 0, by, plan, results, consent, unfinished, commits = [], health, command } = sync;
  const byStep = new Map(results.map(({ step, outcome }) => [step, outcome]));
  const having = (...wanted: StepOutcome[]): Step[] =>
    plan.steps.filter(({ id }) => wanted.includes(byStep.get(id) ?? (unfinished ? 'done' : 'held')));
  const tried = having('done', 'unhealthy', 'failed');
  const apps = [...new Set(tried.flatMap(({ app }) => app ?? []))].sort();
  const { files: _, ...commit } = commits[0] ?? {};
  return {
    startedAt: startedAt.toISOString(),
    seconds: Number(seconds.toFixed(3)),
    revision: plan.revision,
    dirty: plan.dirty,
    digest: plan.digest,
    by,
    causes: tried.length > 0 ? [...new Set(tried.map(({ cause }) => cause))] : [command ? 'command' : 'repository'],
    outcome: outcomeOf(sync),
    unfinished,
    totals: totalsOf(having('done', 'unhealthy')),
    apps: apps.length > 0 ? apps.slice(0, appsKept) : undefined,
    consent: consent && { by: consent.by, reason: consent.reason },
    commit: commits[0] && (commit as SyncSummary['commit']),
    commits: commits.length > 1 ? commits.length : undefined,
    health,
    command,
  };
}
