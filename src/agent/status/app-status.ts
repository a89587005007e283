import type { Wait } from '../../applier/wait.ts';
import { groupBy } from '../../model/group-by.ts';
import { type HealthReport, isSettled, worstOf } from '../../model/health.ts';
import { keyOf, type ObjectRef } from '../../model/object.ts';
import { declarationId, type Plan, type Step } from '../../model/plan.ts';
import { appOf, formatProblem } from '../../model/problem.ts';
import type { Control } from '../../state/control.ts';
import type { State } from '../../state/state.ts';
import type { AppStatus, Status } from '../../state/status.ts';

export type AppDecision = Pick<AppStatus, 'sync' | 'message'>;

/** By App, what the decision on the head means for it. An App with nothing left to do has no entry of note. */
export function appDecisions(
  { apps = [], problems, steps }: Plan,
  waits: ReadonlyMap<string, Wait>,
  appWaits: ReadonlyMap<string, Wait>,
): Map<string, AppDecision> {
  if (apps.length === 0) return new Map();
  const errors = groupBy(problems, (problem) => appOf(problem) ?? '');
  const changes = groupBy(
    steps.filter(({ cause }) => cause === 'repository'),
    ({ app }) => app ?? '',
  );
  const decisionOn = (name: string, isSuspended: boolean): AppDecision => {
    const [error] = errors.get(name) ?? [];
    if (error) return { sync: 'failed', message: formatProblem(error) };
    if (isSuspended) return { sync: 'suspended', message: 'Its declaration suspends it.' };
    const own = (changes.get(name) ?? []).flatMap(({ id }) => waits.get(id) ?? []);
    const wait = appWaits.get(name) ?? own.find(({ behind }) => !behind) ?? own[0];
    return wait && wait.reason !== 'in-flight' && wait.reason !== 'suspended'
      ? { sync: 'waiting', message: wait.message }
      : { sync: changes.has(name) ? 'syncing' : 'synced' };
  };
  return new Map(apps.map(({ name, state }) => [name, decisionOn(name, state === 'suspended')]));
}

interface Findings extends Pick<Status, 'unhealthy' | 'drift' | 'rolledBack'> {
  decisions: ReadonlyMap<string, AppDecision>;
  failures: { app?: Step['app']; message: string }[];
  control: Control;
}

/** The Apps that need attention come first, since the status cuts long lists. Undefined without any App. */
export function appStatuses(
  { accepted, inventory }: State,
  { decisions, failures, control, unhealthy, drift, rolledBack }: Findings,
): AppStatus[] | undefined {
  const units = new Map(
    accepted?.declarations.filter(({ kind }) => kind === 'App').map((one) => [declarationId(one), one]),
  );
  const names = new Set([...[...units.values()].map(({ name }) => name), ...decisions.keys()]);
  if (names.size === 0) return undefined;
  const counts = new Map<string | undefined, number>();
  for (const { app } of inventory.values()) counts.set(app, (counts.get(app) ?? 0) + 1);
  const ownerOf = (report: HealthReport): string =>
    (report.apiVersion && inventory.get(keyOf(report as ObjectRef))?.app) || '';
  const troubles = groupBy(
    unhealthy.filter((report) => !isSettled(report)),
    ownerOf,
  );
  const drifted = new Set(drift.map(({ step }) => inventory.get(step)?.app));
  const suspensions = new Map(Object.entries(control.suspendedApps ?? {}));

  const statuses = [...names].sort().map((name): AppStatus => {
    const unit = units.get(`App/${name}`);
    const [suspension, failure] = [suspensions.get(name), failures.find(({ app }) => app === name)];
    const decision: AppDecision = (suspension && {
      sync: 'suspended',
      message: `by ${suspension.by}${suspension.reason ? `: ${suspension.reason}` : ''}`,
    }) ??
      (rolledBack?.units.includes(name) ? { sync: 'failed', message: 'It has been rolled back.' } : undefined) ??
      (failure && { sync: 'failed', message: failure.message }) ??
      decisions.get(name) ?? { sync: 'synced' };
    return {
      name,
      revision: unit && (unit.revision ?? accepted?.revision),
      resolved: unit?.resolved,
      ...decision,
      ...(decision.sync === 'synced' && drifted.has(name) && { sync: 'drifted' }),
      health: unit ? worstOf(troubles.get(name) ?? []) : 'unknown',
      objects: counts.get(name) ?? 0,
    };
  });
  const isQuiet = ({ sync, health }: AppStatus): number => Number(sync === 'synced' && health === 'healthy');
  return statuses.sort((left, right) => isQuiet(left) - isQuiet(right));
}
