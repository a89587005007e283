import type { ObjectRef } from '../../model/object.ts';
import { scopeFilter } from '../desired/scope.ts';
import type { Draft } from '../draft.ts';
import type { Planning } from '../planning.ts';
import { widenedScope } from '../policy/safeguards.ts';
import { hard, type NeedEdge } from './edge.ts';

/** Whatever enters or leaves the scope waits until the new scope has been accepted. */
export function scopeChangeFirst({ installation, settings, state }: Planning, drafts: Draft[]): NeedEdge[] {
  if (!state.accepted) return [];
  const [wasInScope, isInScope] = [scopeFilter(state.accepted.settings), scopeFilter(settings)];
  const isWidened = widenedScope(state.accepted.settings, settings).length > 0;

  const leaves = ({ step }: Draft): boolean =>
    step.action === 'release' && step.operation?.type !== 'task' && !isInScope(step.target as ObjectRef);
  const enters = ({ step: { operation, cause, target } }: Draft): boolean => {
    if (!isWidened || operation?.type === 'accept' || operation?.type === 'remove') return false;
    // A module's work follows from the scope in ways that only the module knows.
    const isGenerated = operation?.type === 'task' || (operation?.type !== 'resize' && operation?.entry.generated);
    return isGenerated ? cause === 'repository' : !wasInScope(target as ObjectRef);
  };
  return drafts
    .filter((draft) => leaves(draft) || enters(draft))
    .map(({ step }) => hard(step.id, `Installation/${installation}`));
}
