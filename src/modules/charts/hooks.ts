import type { Json } from '../../model/json.ts';
import { type KubeObject, type ObjectRef, refOf } from '../../model/object.ts';
import type { Need } from '../../model/plan.ts';
import type { Task } from '../../planner/module.ts';
import { helmList, type Item } from './items.ts';
import type { Release } from './release.ts';
import type { Revision } from './revision.ts';

export interface HookInput {
  type: 'hook';
  /** The release's id, which also names the task whose outputs the object may refer to. */
  release: string;
  object: KubeObject;
  sensitive?: boolean;
  deleteOnFailure: boolean;
  /** Helm removes the hooks that have `hook-succeeded` only once the last of the phase is through. */
  thenDelete: ObjectRef[];
}

export function isReleaseHook({ events }: Item): boolean {
  return events?.some((event) => /^(pre|post)-(install|upgrade|delete)$/.test(event)) ?? false;
}

/** The hooks of one phase as a chain of tasks, of which the first has `needs`. */
export function hookTasks(
  release: Pick<Release, 'id' | 'name'> & { items: Item[] },
  revision: { number: number; event: Revision['event'] | 'delete' },
  phase: 'pre' | 'post',
  needs: Need[],
): Task[] {
  const event = `${phase}-${revision.event}`;
  const hooks = release.items.filter(({ events }) => events?.includes(event)).sort(byWeightAndName);
  const idOf = ({ key }: Item): string => `${release.id}/${revision.number}/${event}/${key}`;
  const spent = hooks.filter((hook) => hasPolicy(hook, 'hook-succeeded')).map(({ object }) => refOf(object));
  return hooks.map((hook, index) => {
    const { object, position } = hook;
    const sensitive = hook.sensitive || object.kind === 'Secret';
    const input: HookInput = {
      type: 'hook',
      release: release.id,
      object,
      sensitive,
      deleteOnFailure: hasPolicy(hook, 'hook-failed'),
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
      after: object as Json,
      input: input as unknown as Json,
      once: true,
      sensitive,
    };
  });
}

function hasPolicy({ object }: Item, policy: string): boolean {
  return helmList(object, 'hook-delete-policy')?.includes(policy) ?? false;
}

/** The sort is stable, and helm lists hooks by kind, so an account still comes before a Job of the same name. */
function byWeightAndName(a: Item, b: Item): number {
  const weight = ({ object }: Item): number => Number(helmList(object, 'hook-weight')?.[0]) || 0;
  const [one, other] = [a.object.metadata.name, b.object.metadata.name];
  return weight(a) - weight(b) || Number(one > other) - Number(one < other);
}
