import { rollbackUnits } from '../../applier/rollback-waits.ts';
import { type Accepted, declarationId, type Plan, type Step } from '../../model/plan.ts';
import type { Loaded, Repository } from '../../model/repository.ts';
import type { UnitVersion } from '../../state/control.ts';
import type { Revisions } from '../source/revisions.ts';

// A unit is an App's name, or empty for the loose manifests with their declarations.

/** By unit, what is in force of those that these steps change. Undefined unless a failure is to be rolled back. */
export function versionsReplacedBy(
  steps: Step[],
  accepted: Accepted | undefined,
): Record<string, UnitVersion> | undefined {
  if (accepted?.settings.sync.onFailure !== 'rollback' || !accepted.revision || accepted.dirty) return undefined;
  const units = new Set(steps.flatMap(({ cause, app = '' }) => (cause === 'repository' ? app : [])));
  const versions = [...units].flatMap((unit): [string, UnitVersion][] => {
    const members = accepted.declarations.filter(({ kind, name, app = '' }) => (kind === 'App' ? name : app) === unit);
    const app = members.find(({ kind }) => kind === 'App');
    if (unit && !app) return [];
    const resolved = Object.fromEntries([
      ...(!unit && accepted.resolved ? [['', accepted.resolved]] : []),
      ...members.flatMap((one) => (one.resolved ? [[declarationId(one), one.resolved]] : [])),
    ]);
    return [[unit, { revision: app?.revision ?? (accepted.revision as string), resolved }]];
  });
  return Object.fromEntries(versions);
}

const pinnedCopies = new WeakMap<Repository, Repository>();

/** The commit, with each range and source held to what it stood for. What they stand for today, nobody has seen. */
export async function loadVersion(revisions: Revisions, { revision, resolved = {} }: UnitVersion): Promise<Loaded> {
  const all = Object.entries(resolved);
  if (all.length === 0) return revisions.load(revision);
  const sources = all.flatMap(([id, pins]) => (/^(App\/|$)/.test(id) ? [[id.replace('App/', ''), pins] as const] : []));
  // With all the pins in its key, a load is never shared with a version that has other ones.
  const loaded = await revisions.load(revision, new Map([...sources, ...all]));
  const { repository } = loaded;
  if (!repository) return loaded;
  const declarations = repository.declarations.map((one) => {
    const pins = one.kind === 'App' ? undefined : resolved[declarationId(one)];
    return pins ? { ...one, resolved: pins } : one;
  });
  // The planner keeps what it has worked out for each repository object.
  const copy = pinnedCopies.get(repository) ?? { ...repository, declarations };
  pinnedCopies.set(repository, copy);
  return { repository: copy };
}

/** The other units stay as they are, so a rollback waits for none of their changes, unless one would bring back what it needs. */
export function standingAlone(plan: Plan, failed: string[]): Plan {
  const units = rollbackUnits(plan, failed);
  const staying = new Set(
    plan.steps.flatMap(({ id, action, app = '' }) => (units.has(app) || action === 'create' ? [] : id)),
  );
  const steps = plan.steps.map((step) =>
    units.has(step.app ?? '') && step.needs.some((need) => staying.has(need.step))
      ? { ...step, needs: step.needs.filter((need) => !staying.has(need.step)) }
      : step,
  );
  return { ...plan, steps };
}
