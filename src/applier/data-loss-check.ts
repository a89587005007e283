import type { LiveReader } from '../kube/client.ts';
import { asManaged, readAll } from '../kube/read-many.ts';
import { describe, keyOf, type ObjectRef } from '../model/object.ts';
import type { Step } from '../model/plan.ts';
import { PlanAgain } from '../planner/module-task.ts';
import { type Destruction, destructionBy, preciousIn } from '../planner/risks/destruction.ts';
import type { Run } from './run.ts';

// An operator can make an object the owner of a claim at any time, and no precondition of a deletion notices that.

/** In milliseconds. Steps that start together share one look, or many deletions would take quadratic time. */
const shortestReuse = 500;

export function mayDestroy({ action, precondition }: Step): boolean {
  return (action === 'delete' || action === 'replace') && precondition?.uid !== undefined;
}

/** By step id: why a step would now destroy data that its plan did not show. */
export async function unshownLosses(
  { state, settings }: Pick<Run, 'state' | 'settings'>,
  live: LiveReader,
  steps: Step[],
): Promise<Map<string, string>> {
  const destroying = steps.filter(mayDestroy);
  if (destroying.length === 0) return new Map();
  const { installation } = state.installationRef;
  const refs = destroying.map(({ target }) => target as ObjectRef);
  const observations = await readAll(live, refs, asManaged(installation, settings));
  // A step whose target cannot be read still has its precondition, and what it owns is found by its UID.
  const changes = destroying.map((step, index) => {
    const ref = refs[index] as ObjectRef;
    const { object, error } = observations.get(keyOf(ref)) ?? {};
    const metadata = { name: ref.name, namespace: ref.namespace, uid: step.precondition?.uid };
    const before = error ? { apiVersion: ref.apiVersion, kind: ref.kind, metadata } : object;
    return { step, before: before?.metadata.uid === metadata.uid ? before : undefined };
  });
  const planning = { installation, settings, state, live, discovery: await live.discovery() };
  const look = async (preciousOnly: boolean): Promise<Map<string, string>> => {
    const now = await destructionBy(planning, changes, { preciousOnly, isFinal: true });
    return new Map(destroying.flatMap((step) => unshownLoss(step, now.get(step.id))));
  };
  // The quick look reads owners in another way, so only the plan's own way may overrule the plan.
  const suspected = await look(true);
  return suspected.size > 0 ? look(false) : suspected;
}

function unshownLoss(step: Step, { loss, alsoDeletes }: Destruction = {}): [string, string][] {
  const shown = new Set(preciousIn(step.alsoDeletes));
  const isShown =
    step.risks.some(({ type }) => type === 'data-loss') &&
    (shown.size === 0 || preciousIn(alsoDeletes).every((key) => shown.has(key)));
  return loss && !isShown ? [[step.id, `deleting ${describe(step.target)} now destroys data: ${loss}`]] : [];
}

/** Gives a check to make just before each of these steps that `mayDestroy`. The next plan holds a step that it refuses. */
export function dataLossCheck(run: Run, steps: Step[]): (step: Step) => Promise<void> {
  const unchecked = new Set(steps.filter(mayDestroy));
  let last: { losses: Promise<Map<string, string>>; until: number } | undefined;
  const lookAgain = (): NonNullable<typeof last> => {
    const startedAt = performance.now();
    const losses = unshownLosses(run, run.client, [...unchecked]).finally(() => {
      look.until = performance.now() + Math.max(shortestReuse, 3 * (performance.now() - startedAt));
    });
    const look = { losses, until: Number.POSITIVE_INFINITY };
    return look;
  };
  return async (step) => {
    if (!last || performance.now() > last.until) last = lookAgain();
    const reason = (await last.losses).get(step.id);
    if (reason) throw new PlanAgain(`Since the plan was made, ${reason}.`);
    unchecked.delete(step);
  };
}
