import type { Json } from '../../model/json.ts';
import { refOf } from '../../model/object.ts';
import type { Need } from '../../model/plan.ts';
import { hookRisks } from '../../planner/hooks/hook.ts';
import type { PlanContext } from '../../planner/module.ts';
import { helmList, type ReleaseObject } from './items.ts';
import type { Release } from './release.ts';
import type { Revision } from './revision.ts';
import type { ChartTask, HookInput } from './task.ts';

type Run = { number: number; event: Revision['event'] | 'delete' };

function hookId(
  { id }: Pick<Release, 'id'>,
  { number, event }: Run,
  phase: 'pre' | 'post',
  { key }: ReleaseObject,
): string {
  return `${id}/${number}/${phase}-${event}/${key}`;
}

/** The hooks that this run has yet to finish. */
export function dueHooks(
  release: Pick<Release, 'id'> & { items: ReleaseObject[] },
  run: Run,
  { journal }: PlanContext,
): ReleaseObject[] {
  return release.items.filter((item) =>
    (['pre', 'post'] as const).some(
      (phase) =>
        item.events?.includes(`${phase}-${run.event}`) && journal(hookId(release, run, phase, item)) !== 'finished',
    ),
  );
}

export function isReleaseHook({ events }: ReleaseObject): boolean {
  return events?.some((event) => /^(pre|post)-(install|upgrade|delete)$/.test(event)) ?? false;
}

/** The hooks of one phase as a chain of tasks, of which the first has `needs`. */
export function hookTasks(
  release: Pick<Release, 'id' | 'name'> & { items: ReleaseObject[] },
  revision: Run,
  phase: 'pre' | 'post',
  needs: Need[],
): ChartTask[] {
  const event = `${phase}-${revision.event}`;
  const hooks = release.items.filter(({ events }) => events?.includes(event)).sort(byWeightAndName);
  const idOf = (hook: ReleaseObject): string => hookId(release, revision, phase, hook);
  const spent = hooks.filter((hook) => hasPolicy(hook, 'hook-succeeded')).map(({ object }) => refOf(object));
  return hooks.map((hook, index) => {
    const { object, position, occupant } = hook;
    const sensitive = hook.sensitive || object.kind === 'Secret';
    const input: HookInput = {
      type: 'hook',
      release: release.id,
      object,
      sensitive,
      deleteOnFailure: hasPolicy(hook, 'hook-failed'),
      // Helm removes the hooks that have `hook-succeeded` only once the last of the phase is through.
      thenDelete: index === hooks.length - 1 ? spent.toReversed() : [],
    };
    const before = hooks[index - 1];
    return {
      id: idOf(hook),
      action: 'run',
      target: refOf(object),
      summary: `${event} hook of ${release.name}`,
      position,
      needs: before ? [{ step: idOf(before), gate: 'applied' }] : needs,
      risks: hookRisks(occupant),
      observed: occupant?.uid,
      after: object as Json,
      input,
      once: true,
      sensitive,
    };
  });
}

function hasPolicy({ object }: ReleaseObject, policy: string): boolean {
  return helmList(object, 'hook-delete-policy')?.includes(policy) ?? false;
}

/** The sort is stable, and helm lists hooks by kind, so an account still comes before a Job of the same name. */
function byWeightAndName(a: ReleaseObject, b: ReleaseObject): number {
  const weight = ({ object }: ReleaseObject): number => Number(helmList(object, 'hook-weight')?.[0]) || 0;
  const [one, other] = [a.object.metadata.name, b.object.metadata.name];
  return weight(a) - weight(b) || Number(one > other) - Number(one < other);
}
