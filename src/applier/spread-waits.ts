import { groupBy } from '../model/group-by.ts';
import { declarationApiVersion } from '../model/names.ts';
import { describe } from '../model/object.ts';
import { declarationId, type Plan, type Step } from '../model/plan.ts';
import type { Wait } from './wait.ts';

/**
 * A step also waits if it needs one that waits. A declaration's own step and the steps that it causes wait together, as do an App's:
 * the old declaration stays in force, and its repairs would undo half a change.
 */
export function spreadWaits(plan: Plan, ownWaitOf: (step: Step) => Wait | undefined): Map<string, Wait> {
  const { steps } = plan;
  const waits = new Map<string, Wait>();
  for (const step of steps) {
    const wait = ownWaitOf(step);
    if (wait) waits.set(step.id, wait);
  }
  if (waits.size === 0 || waits.size === steps.length) return waits;

  const byId = new Map(steps.map((step) => [step.id, step]));
  const unitsOf = (step: Step): string[] => [...(isDeclarationStep(step) ? [step.id] : []), ...(step.causedBy ?? [])];
  const parentOf = parentFinder(plan);
  // An App waits with the one that declares it, and never the other way round.
  const unitsAbove = (step: Step): string[] => [...unitsOf(step), ...(parentOf(step) ? [`App/${parentOf(step)}`] : [])];
  const indexBy = (keysOf: (step: Step) => string[]): Map<string, { step: Step }[]> =>
    groupBy(
      steps.flatMap((step) => keysOf(step).map((key) => ({ key, step }))),
      ({ key }) => key,
    );
  const [dependents, members] = [
    indexBy(({ needs, waitsWith = [] }) => [...needs.map((need) => need.step), ...waitsWith]),
    indexBy(unitsAbove),
  ];

  // A Map's iterator also visits what is added meanwhile.
  for (const [id, { reason }] of waits) {
    const waiting = byId.get(id) as Step;
    const which = `${describe(waiting.target)}, which ${reason === 'held' || reason === 'denied' ? 'is held' : 'waits'}`;
    const follow = (followers: { step: Step }[] = [], message: string): void => {
      for (const { step } of followers) if (!waits.has(step.id)) waits.set(step.id, { reason, message, behind: id });
    };
    follow(dependents.get(id), `It needs ${which}.`);
    for (const unit of unitsOf(waiting)) {
      follow(members.get(unit), `The change to ${unit} also covers ${which}.`);
      members.delete(unit);
    }
  }
  return waits;
}

/** A stored plan has no operations, so this goes by the target. */
export function isDeclarationStep({ id, target }: Step): boolean {
  return target.apiVersion === declarationApiVersion && id === declarationId(target);
}

/** Gives, for the step that adds, changes or removes an App, the App that declares that one. */
export function parentFinder({ apps = [] }: Plan): (step: Step) => string | undefined {
  const parents = new Map(apps.map(({ name, parent }) => [`App/${name}`, parent]));
  return (step) => (step.action !== 'run' && isDeclarationStep(step) ? parents.get(step.id) : undefined);
}
