import { declarationId } from '../../model/plan.ts';
import type { Departed, Repository } from '../../model/repository.ts';
import type { Draft } from '../draft.ts';
import type { Planning } from '../planning.ts';

/** What these steps remove, and the accepted declarations that the repository no longer has. */
export function departedFrom({ state }: Planning, { declarations }: Repository, removals: Draft[]): Departed[] {
  const declared = new Set(declarations.map(declarationId));
  return [
    ...removals.map(({ step, position }) => ({ ...step.target, file: position?.file, app: step.app })),
    ...(state.accepted?.declarations ?? []).filter((one) => !declared.has(declarationId(one))),
  ];
}
