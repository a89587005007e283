import { groupBy } from '../../model/group-by.ts';
import type { State } from '../../state/state.ts';
import type { Draft, Outline } from '../draft.ts';
import { leftoverRecord } from '../policy/step-records.ts';

export type Attribution = Pick<Outline, 'cause' | 'causedBy'>;

/** Gives a function that tells, from a draft and its digest, which declarations' change the step belongs to. */
export function attributionsIn(state: State, drafts: Draft[]): (draft: Draft, digest: string) => Attribution {
  const units = drafts.flatMap(({ step }) =>
    step.operation?.type === 'accept' && step.module ? { id: step.id, module: step.module } : [],
  );
  const changed = new Set(units.map(({ id }) => id));
  const changedByModule = groupBy(units, ({ module }) => module);

  const attributionOf = ({ step, admission }: Draft, digest: string): Attribution => {
    const { id, module, operation } = step;
    if (operation?.type === 'accept' || (!module && !admission)) return { cause: step.cause };
    // Once a declaration is accepted, its module takes what is left of the change for upkeep or drift.
    const isLeftover =
      leftoverRecord(state, id)?.digest === digest && !(operation?.type === 'remove' && operation.terminating);
    const rules = step.action === 'create' ? [] : (admission?.declarations.filter((unit) => changed.has(unit)) ?? []);
    const cause = isLeftover || rules.length > 0 ? 'repository' : step.cause;
    if (cause !== 'repository') return { cause };

    const isOwnChange = module && step.cause === 'repository';
    const own = isOwnChange ? (step.causedBy ?? changedByModule.get(module)?.map((unit) => unit.id) ?? []) : [];
    // What an earlier change has left undone must not hold up the next one.
    const pending = isLeftover ? own.filter((unit) => changed.has(unit) && operation?.type !== 'remove') : own;
    const causedBy = [...new Set([...pending, ...rules])];
    return { cause, causedBy: causedBy.length > 0 ? causedBy : undefined };
  };
  return (draft, digest) => {
    const { cause, causedBy } = attributionOf(draft, digest);
    const { id, app } = draft.step;
    const isAppsChange = cause === 'repository' && app !== undefined && id !== `App/${app}`;
    return { cause, causedBy: isAppsChange ? [...(causedBy ?? []), `App/${app}`] : causedBy };
  };
}
