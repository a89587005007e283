import { groupBy } from '../model/group-by.ts';
import type { Plan, Verdict } from '../model/plan.ts';
import { appOf } from '../model/problem.ts';
import type { Control } from '../state/control.ts';
import type { Wait } from './wait.ts';

interface Circumstances extends Pick<Control, 'suspendedApps'> {
  /** The denials that stand, of steps that a commit or a command asks for. */
  denials: Verdict[];
}

/** The part of `authorize` that finds the Apps which stay at their accepted revision, whatever their steps are. */
export function appWaitsOf(
  { apps, steps, problems }: Plan,
  { denials, suspendedApps }: Circumstances,
): Map<string, Wait> {
  const waits = new Map<string, Wait>();
  if (!apps) return waits;
  const add = (app: string | undefined, reason: Wait['reason'], predicate: string): void => {
    if (app !== undefined && !waits.has(app)) waits.set(app, { reason, message: `The App ${app} ${predicate}.` });
  };
  for (const problem of problems) if (problem.type === 'invalid') add(appOf(problem), 'invalid', 'has errors');
  for (const { name, state } of apps) {
    if (state === 'unreadable') add(name, 'invalid', 'cannot be read');
    if (state === 'unseen') add(name, 'invalid', 'may be declared by an App that cannot be read');
    if (state === 'unresolved') add(name, 'invalid', 'depends on something that may be in an App that cannot be read');
  }
  const owners = new Map(denials.length > 0 ? steps.map(({ id, app }) => [id, app]) : []);
  for (const { step, policy } of denials) add(owners.get(step), 'denied', `is denied by the policy ${policy}`);
  for (const { app, unverified, cause } of steps) {
    if (unverified && cause === 'repository') add(app, 'rights', 'needs rights that the agent lacks');
  }

  if (waits.size > 0) {
    const edges = apps.flatMap(({ name, dependsOn = [] }) => dependsOn.map((dependency) => ({ name, dependency })));
    const dependents = groupBy(edges, ({ dependency }) => dependency);
    // A Map's iterator also visits what is added meanwhile.
    for (const [app, { reason }] of waits) {
      for (const { name } of dependents.get(app) ?? []) add(name, reason, `depends on the App ${app}, which waits`);
    }
  }
  // What depends on a suspended App waits only for the steps that it has.
  for (const { name } of apps) {
    const { by } = (suspendedApps && Object.hasOwn(suspendedApps, name) && suspendedApps[name]) || {};
    if (by) add(name, 'suspended', `has been suspended by ${by}`);
  }
  return waits;
}
