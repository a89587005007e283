import { type HealthReport, isSettled, statesWorstFirst } from '../../model/health.ts';
import type { Json } from '../../model/json.ts';
import { describe } from '../../model/object.ts';
import { type Target, totalsOf } from '../../model/plan.ts';
import type { Control, Rollback } from '../../state/control.ts';
import type { Drift, Status, StatusError } from '../../state/status.ts';
import type { Pending } from '../reconcile/pending.ts';
import type { AppDecision } from './app-status.ts';

/** What the loop has found out. The status is made from this. */
export class StatusBoard {
  control: Control = {};
  rollback: Rollback | undefined;
  revision: string | undefined;
  ancestors: string[] = [];
  /** The revision that the last reconcile aimed for. */
  decidedOn: string | undefined;
  /** Steps that may run are left, or are running. */
  isBusy = true;
  objects = 0;
  /** In milliseconds: how long something may be on its way to health. */
  timeout = Number.POSITIVE_INFINITY;
  drift: Drift[] = [];
  pending: Pending | undefined;
  apps: ReadonlyMap<string, AppDecision> = new Map();
  facts: Record<string, Json> = {};
  /** These two are by who found them. */
  readonly errors = new Map<string, StatusError[]>();
  readonly reports = new Map<string, HealthReport[]>();
  /** Since when each thing has not been healthy. */
  #since = new Map<string, number>();

  /** The revision to plan, given the head of the branch. */
  wanted(head: string | undefined): string | undefined {
    return this.control.pinned?.revision ?? this.rollback?.revision ?? head;
  }

  setErrors(finder: string, area: StatusError['area'], messages: (string | undefined)[]): void {
    this.errors.set(
      finder,
      [...new Set(messages)].flatMap((message) => (message ? { area, message } : [])),
    );
  }

  /** What a new revision changes gets the whole timeout again. */
  restartClocks(changed: Target[]): void {
    for (const target of changed) this.#since.delete(describe(target));
  }

  statusOf(head: string | undefined, troubled: HealthReport[]): Omit<Status, 'source' | 'leader' | 'changedAt'> {
    const { revision, ancestors, objects, drift, facts, pending, rollback } = this;
    const unhealthy = worstFirst(this.#failOverdue(troubled.filter(({ state }) => state !== 'healthy')));
    const assumed = troubled.filter(({ state }) => state === 'healthy');
    const reports = worstFirst([...[...this.reports.values()].flat(), ...assumed]);
    const [worst] = worstFirst([...unhealthy.slice(0, 1), ...reports.slice(0, 1)]);
    // The head's plan and that of the accepted units may have the same problem.
    const errors = [...new Map([...this.errors.values()].flat().map((error) => [error.message, error])).values()];
    return {
      revision,
      ancestors,
      head,
      rolledBack: rollback && { from: rollback.from, units: [...(rollback.earlierUnits ?? []), ...rollback.units] },
      sync: this.#syncOf(this.wanted(head), errors),
      health: worst && !isSettled(worst) ? worst.state : worst || revision ? 'healthy' : 'unknown',
      objects,
      unhealthy,
      reports,
      drift,
      pending: pending && {
        revision: pending.plan.revision,
        digest: pending.plan.digest,
        obstacle: pending.obstacle,
        totals: totalsOf(pending.plan.steps),
        held: pending.holds.map(({ step, policy, message }) => ({ step, policy, message })),
      },
      errors,
      facts,
    };
  }

  #syncOf(wanted: string | undefined, errors: StatusError[]): Status['sync'] {
    if (wanted !== this.decidedOn) return 'syncing';
    if (errors.some(({ area }) => area !== 'review')) return 'failed';
    if (this.pending) return 'waiting';
    if (this.isBusy || !wanted || wanted !== this.revision) return 'syncing';
    return this.drift.length > 0 ? 'drifted' : 'synced';
  }

  #failOverdue(reports: HealthReport[]): HealthReport[] {
    const now = performance.now();
    // The clock runs on while an object fails or cannot be read, or it would seem to be on its way again afterwards.
    const unsettled = reports.filter((report) => !isSettled(report)).map(describe);
    this.#since = new Map(unsettled.map((name) => [name, this.#since.get(name) ?? now]));
    return reports.map((report) =>
      report.state === 'progressing' && now - (this.#since.get(describe(report)) ?? now) > this.timeout
        ? {
            ...report,
            state: 'failed',
            ownReason: undefined,
            reason: `not healthy after ${this.timeout / 1000} s: ${report.reason}`,
          }
        : report,
    );
  }
}

function worstFirst(reports: HealthReport[]): HealthReport[] {
  return reports.toSorted(
    (left, right) => statesWorstFirst.indexOf(left.state) - statesWorstFirst.indexOf(right.state),
  );
}
