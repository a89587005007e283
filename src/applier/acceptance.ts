import type { KubeClient } from '../kube/client.ts';
import { sameJson } from '../model/json.ts';
import { type Accepted, declarationId, type Plan, type Step } from '../model/plan.ts';
import type { State } from '../state/state.ts';
import type { Authorization } from './authorize.ts';
import { withDeclarations } from './effects/accept-declaration.ts';

/** These steps take effect in one write, before any other step starts. */
export function isAcceptedAtOnce({ operation, needs }: Step): boolean {
  return operation?.type === 'accept' && needs.every(({ step }) => step.startsWith('Installation/'));
}

/** The ids of the declarations whose change waits, so that the old ones stay in force. */
export function waitingUnits({ steps, candidate }: Plan, { waits, run, appWaits }: Authorization): Set<string> {
  const waiting = steps.filter(({ id }) => waits.has(id));
  const units = new Set(
    waiting.flatMap(({ id, operation, causedBy = [] }) =>
      operation?.type === 'accept' ? [id, ...causedBy] : causedBy,
    ),
  );
  for (const app of appWaits.keys()) units.add(`App/${app}`);
  // What an App declares stays at the App's revision.
  for (const one of candidate?.declarations ?? []) {
    if (one.app && one.kind !== 'App' && units.has(`App/${one.app}`)) units.add(declarationId(one));
  }
  // `--only` may pick some of a declaration's steps, and those need the declaration.
  for (const { id } of run) units.delete(id);
  return units;
}

/** What is in force once the batch starts. A declaration changes only through its own step. */
export function nextAccepted(before: Accepted | undefined, plan: Plan, authorization: Authorization): Accepted {
  const candidate = plan.candidate as Accepted;
  let next = before ?? { ...candidate, revision: undefined, declarations: [] };
  if (authorization.acceptsRevision) {
    const waiting = waitingUnits(plan, authorization);
    const proposed = new Map(candidate.declarations.map((one) => [declarationId(one), one]));
    const declarations = next.declarations.map((one) => {
      const same = proposed.get(declarationId(one));
      const movesOn = same?.digest === one.digest && !same.revision && !waiting.has(declarationId(one));
      const revision = movesOn ? undefined : (one.revision ?? before?.revision);
      const { app, terms } = movesOn ? same : one;
      return { ...one, app, terms, revision: revision === candidate.revision ? undefined : revision };
    });
    next = {
      ...next,
      revision: candidate.revision,
      dirty: candidate.dirty,
      resolved: candidate.resolved,
      declarations,
    };
  }
  return withDeclarations(next, candidate, authorization.run.filter(isAcceptedAtOnce));
}

/** A change to what the cluster wants makes every older plan stale. A repair or a commit without steps does not. */
export function accept(client: KubeClient, state: State, plan: Plan, authorization: Authorization): Promise<void> {
  const isChange = authorization.run.some(({ cause }) => cause === 'repository');
  const removals = authorization.run.filter(({ operation }) => operation?.type === 'remove');
  return state.accept(client, ({ accepted, generation = 0 }) => ({
    inventorySize: state.inventory.size - removals.length,
    accepted: nextAccepted(accepted, plan, authorization),
    generation: generation + Number(isChange || !accepted),
  }));
}

export function changesAccepted(state: State, plan: Plan, authorization: Authorization): boolean {
  const { accepted, hasLostEntries } = state;
  if (!authorization.acceptsRevision) return false;
  return hasLostEntries || !sameJson(nextAccepted(accepted, plan, authorization), accepted);
}
