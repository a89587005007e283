// What the history holds, and what can be read from it. The page's bundle imports this, so it reads no cluster.
import type { Commit, CommitWithFiles } from '../model/commit.ts';
import type { StepOutcome, StepResult } from '../model/event.ts';
import { explanationLines } from '../model/explanation.ts';
import { groupBy } from '../model/group-by.ts';
import type { Health, HealthReport } from '../model/health.ts';
import { describe } from '../model/object.ts';
import { type Action, type Cause, type Consent, type Plan, type Step, standingVerdicts } from '../model/plan.ts';
import { objectKeyOf } from '../model/step-id.ts';
import type { UnitVersion } from './control.ts';
import type { StoredPlan } from './stored-plan.ts';

/** Entries of release 0.1.0 lack every optional field from `commit` on. */
export interface SyncSummary {
  number: number;
  startedAt: string;
  seconds: number;
  revision?: string;
  dirty?: boolean;
  digest: string;
  /** The agent's replica, or the person who ran the command. */
  by: string;
  causes: Cause[];
  /**
   * `succeeded`: every step ran, and what they wrote is healthy. `applied`: every step ran, and that health has not
   * been seen. `partial`: steps were held, or a newer commit or a shutdown came first. `failed`: a step failed, or
   * what it wrote did.
   */
  outcome: 'succeeded' | 'applied' | 'partial' | 'failed';
  /** It is still running, or its agent died first. `totals` are then of the steps that it set out to run. */
  unfinished?: true;
  /** Of the steps that ran. */
  totals: Record<Action, number>;
  /** The first few of the Apps whose steps it tried. */
  apps?: string[];
  /** Who approved it or lifted a verdict, and why. */
  consent?: Omit<Consent, 'allow'>;
  /** The commit that `revision` names. */
  commit?: Commit;
  /** How many commits it brought, if more than one. */
  commits?: number;
  /** The worst of the objects that it wrote, and of their users. `unknown` if nobody waited to see. */
  health?: Health['state'];
  /** Set when the entry is no sync but a person's command to the agent. It has no steps. */
  command?: { type: 'suspend' | 'resume' | 'rollback'; reason?: string; app?: string };
}

interface RecordedStep extends Step {
  outcome?: StepOutcome;
  remark?: string;
  /** Which of the entry's commits may have been the last to change its object, as `suspectsOf` gives them. */
  suspects?: number[];
}

export interface HistoryEntry extends SyncSummary {
  plan: Omit<StoredPlan, 'steps'> & { steps: RecordedStep[] };
  /** Of the first few steps that did not end as done. `resultsOf` gives them all. */
  results: StepResult[];
  allow: string[];
  /** Those that came with `commit`, the newest first. */
  earlierCommits?: Commit[];
  /** The first few of the objects that make `health` what it is. */
  unhealthy?: HealthReport[];
  /** Of the workloads that it wrote. */
  images?: string[];
  /** Under `sync.onFailure: rollback`: what each unit that it changed was before. */
  replaced?: Record<string, UnitVersion>;
}

/** What an entry is made from. */
export interface Sync
  extends Pick<HistoryEntry, 'by' | 'unfinished' | 'health' | 'unhealthy' | 'command' | 'replaced'> {
  startedAt: Date;
  /** By the monotonic clock. */
  seconds?: number;
  plan: Plan;
  /** Of an unfinished sync: only those of the steps that it will not run. */
  results: StepResult[];
  consent?: Consent;
  /** The newest first, each with all the files that it changed. */
  commits?: CommitWithFiles[];
}

export type Amendment = Pick<HistoryEntry, 'health' | 'unhealthy' | 'commit' | 'earlierCommits'>;

/** Each kind of entry has a limit of its own, so that frequent ones cannot push out those that matter. */
export const historyLimits = { consentedDeletions: 50, deletions: 50, consents: 50, changes: 30, repairs: 20 };

function kindOf({ causes, totals, consent, command }: SyncSummary): keyof typeof historyLimits {
  if (totals?.delete > 0 || totals?.replace > 0) return consent ? 'consentedDeletions' : 'deletions';
  if (consent || command) return 'consents';
  return causes.every((cause) => cause === 'drift' || cause === 'upkeep') ? 'repairs' : 'changes';
}

/** Of summaries with the newest first, those that are past their limit. */
export function surplusOf(summaries: SyncSummary[]): SyncSummary[] {
  return [...groupBy(summaries, kindOf)].flatMap(([kind, alike]) =>
    alike.slice(historyLimits[kind as keyof typeof historyLimits]),
  );
}

const commandWords = { suspend: 'suspended', resume: 'resumed', rollback: 'rolled back' };

/** How an entry is labelled in a list. */
export const outcomeWord = ({ outcome, unfinished, command }: SyncSummary): string =>
  command ? commandWords[command.type] : unfinished ? 'unfinished' : outcome;

/** Whether a rollback to this revision was ordered before an entry, and after the one numbered `since`. */
export function wentBackTo(revision: string | undefined, history: SyncSummary[], before: number, since = 0): boolean {
  return history.some(
    (one) => one.command?.type === 'rollback' && one.revision === revision && one.number > since && one.number < before,
  );
}

/** Until when the agent adds to an entry what becomes of its objects. Both are in milliseconds. */
export const followedUntil = ({ startedAt, seconds }: SyncSummary, timeout: number): number =>
  Date.parse(startedAt) + seconds * 1000 + timeout;

export interface RecordedResult extends StepResult {
  /** The policies whose hold or denial the entry's consent lifted. */
  allowed?: string[];
}

/** What became of each step, in the plan's order. A step of an unfinished sync may have no result. */
export function resultsOf({ plan, results, allow, consent, unfinished }: HistoryEntry): RecordedResult[] {
  const given = { ...consent, allow };
  const standing = new Set([...standingVerdicts(plan, 'hold', given), ...standingVerdicts(plan, 'deny', given)]);
  const lifted = groupBy(
    plan.verdicts.filter((verdict) => verdict.effect !== 'warn' && !standing.has(verdict)),
    ({ step }) => step,
  );
  const byStep = new Map(results.map((result) => [result.step, result]));
  // Release 0.1.0 stored no outcome on a step.
  const unstated = unfinished ? undefined : 'done';
  const ofSteps = plan.steps.flatMap(({ id, outcome = unstated, remark }): RecordedResult[] => {
    const result = byStep.get(id) ?? (outcome && { step: id, outcome, message: remark });
    byStep.delete(id);
    return result ? [{ ...result, allowed: lifted.get(id)?.map(({ policy }) => policy) }] : [];
  });
  // An apply also waits for objects that an earlier one left unhealthy.
  return [...ofSteps, ...byStep.values()];
}

export const hasRun = ({ outcome }: StepResult): boolean => outcome === 'done' || outcome === 'unhealthy';

/** The keys of the objects and declarations that it changed. */
export function objectsChangedBy(entry: HistoryEntry): string[] {
  const planned = new Set(entry.plan.steps.map(({ id }) => id));
  const ids = resultsOf(entry).flatMap((result) => (hasRun(result) && planned.has(result.step) ? result.step : []));
  return [...new Set(ids.map(objectKeyOf))];
}

/** Everything in it that people may search for: commits, people, objects, images, diffs and messages. */
export function searchTextOf(entry: HistoryEntry): string {
  const { commit, earlierCommits = [], consent, command, plan, results, unhealthy = [], images = [] } = entry;
  return [
    [
      entry.revision,
      entry.by,
      entry.outcome,
      entry.health,
      consent?.by,
      consent?.reason,
      command?.type,
      command?.reason,
      command?.app && `App/${command.app}`,
    ],
    entry.causes,
    images,
    [commit, ...earlierCommits].flatMap((one) => [
      one?.id,
      one?.subject,
      one?.author,
      one?.pullRequest && `#${one.pullRequest}`,
    ]),
    plan.steps.flatMap(({ id, action, target, app, source, summary, diff }) => [
      `${action} ${describe(target)} ${target.kind}/${target.name} ${id}`,
      app && `App/${app}`,
      source,
      summary,
      diff,
    ]),
    plan.verdicts.flatMap(({ policy, message }) => [policy, message]),
    results.map(({ message }) => message),
    unhealthy.flatMap(({ reason, explanation }) => [reason, ...explanationLines(explanation)]),
  ]
    .flat()
    .filter(Boolean)
    .join('\n');
}
