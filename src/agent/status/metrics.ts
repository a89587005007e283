import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import { groupBy } from '../../model/group-by.ts';
import { isSettled } from '../../model/health.ts';
import type { Planned } from '../../planner/planner.ts';
import type { Control } from '../../state/control.ts';
import type { SyncSummary } from '../../state/history.ts';
import type { Status } from '../../state/status.ts';

type Sample = Planned['gauges'][number];

/** The leader's metrics. They count things, and name none but Apps. */
export class Metrics {
  readonly droppedNotifications: Counter;
  readonly #registry: Registry;
  readonly #syncs: Counter;
  readonly #steps: Counter;
  readonly #passes: Histogram;
  /** By who set them, so that a gauge that is no longer given goes away. */
  readonly #gauges = new Map<string, string[]>();

  constructor(registry: Registry) {
    const registers = [registry];
    const counter = (name: string, help: string, ...labelNames: string[]): Counter =>
      new Counter({ name, help, labelNames, registers });
    this.#registry = registry;
    this.#syncs = counter('trimtab_syncs_total', 'Applies that ran steps.', 'outcome');
    this.#steps = counter('trimtab_steps_total', 'Steps that ran.', 'action');
    this.droppedNotifications = counter(
      'trimtab_notifications_dropped_total',
      'Notifications and Events that were not delivered.',
    );
    this.#passes = new Histogram({
      name: 'trimtab_pass_duration_seconds',
      help: 'Time to plan and apply.',
      labelNames: ['pass'],
      buckets: [0.05, 0.25, 1, 5, 30, 300],
      registers,
    });
  }

  synced({ outcome, totals }: SyncSummary): void {
    // A counter cannot wait for the health that a sync ends in.
    this.#syncs.inc({ outcome: outcome === 'applied' ? 'succeeded' : outcome });
    for (const [action, count] of Object.entries(totals)) this.#steps.inc({ action }, count);
  }

  reconciled(isFull: boolean, seconds: number, interval: number): void {
    this.#passes.observe({ pass: isFull ? 'full' : 'partial' }, seconds);
    if (!isFull) return;
    this.set('passes', [
      {
        name: 'trimtab_last_full_pass_timestamp_seconds',
        help: 'When the last full pass ended.',
        value: Date.now() / 1000,
      },
      { name: 'trimtab_interval_seconds', help: 'Time between full passes.', value: interval / 1000 },
    ]);
  }

  /** Takes the status before its lists are cut. */
  describe(
    { revision = '', objects, unhealthy, reports, drift, errors, pending, apps = [] }: Omit<Status, 'changedAt'>,
    control: Control,
  ): void {
    const one = (name: string, help: string, value: number, labels?: Record<string, string>): Sample => ({
      name: `trimtab_${name}`,
      help,
      value,
      labels,
    });
    const each = (name: string, help: string, label: string, values: string[]): Sample[] =>
      [...groupBy(values, (value) => value)].map(([value, alike]) => one(name, help, alike.length, { [label]: value }));
    const troubled = [...unhealthy, ...reports].filter((report) => !isSettled(report));
    const fighters = drift.flatMap(({ fightingUntil, by }) => (fightingUntil ? (by[0] ?? 'unknown') : []));
    const waiting = Object.values(pending?.totals ?? {}).reduce((sum, count) => sum + count, 0);
    this.set('status', [
      one('revision_info', 'The revision that is enforced.', 1, { revision }),
      one('managed_objects', 'Objects in the inventory.', objects),
      one('unhealthy', 'Objects and module reports that are not healthy.', troubled.length),
      one('drifted_objects', 'Objects that differ from the enforced revision.', drift.length),
      one('suspended', 'Whether the agent is suspended.', Number(!!control.suspended)),
      one('pinned', 'Whether a rollback has pinned the agent.', Number(!!control.pinned)),
      ...(pending
        ? [one('pending_steps', 'Steps that may not run yet.', waiting, { reason: pending.obstacle.type })]
        : []),
      ...each(
        'errors',
        'Errors in the status.',
        'area',
        errors.map(({ area }) => area),
      ),
      ...apps.flatMap(({ name: app, revision = '', sync, health, objects }) => [
        one('app_info', "An App's enforced revision, and how it stands.", 1, { app, revision, sync, health }),
        one('app_managed_objects', "An App's objects in the inventory.", objects, { app }),
      ]),
      ...each('fights', 'Objects on which another controller keeps undoing corrections.', 'manager', fighters),
    ]);
  }

  /** Replaces the gauges that `owner` set before. */
  set(owner: string, samples: Sample[]): void {
    for (const name of this.#gauges.get(owner) ?? []) this.#registry.removeSingleMetric(name);
    const byName = groupBy(samples, ({ name }) => name);
    this.#gauges.set(owner, [...byName.keys()]);
    for (const [name, alike] of byName) {
      const labelNames = [...new Set(alike.flatMap(({ labels = {} }) => Object.keys(labels)))];
      const gauge = new Gauge({ name, help: (alike[0] as Sample).help, labelNames, registers: [this.#registry] });
      for (const { labels = {}, value } of alike) gauge.set(labels, value);
    }
  }
}
