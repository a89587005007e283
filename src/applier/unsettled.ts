import { healthOf } from '../health/health.ts';
import { Watch } from '../kube/watch.ts';
import type { StepResult } from '../model/event.ts';
import type { Gate, Health } from '../model/health.ts';
import { keyOf, type ObjectRef } from '../model/object.ts';
import type { Step } from '../model/plan.ts';
import { messageOf } from '../model/problem.ts';
import { refOfEntry } from '../planner/live/changed-objects.ts';
import type { State } from '../state/state.ts';
import type { Run } from './run.ts';
import type { Expectation } from './waiter.ts';

/** An object is unsettled from a write whose health is to be awaited until that health has been seen. */
export function markUnsettled(state: State, key: string, unsettled: boolean): void {
  const entry = state.inventory.get(key);
  if (entry) state.setEntry(key, { ...entry, unsettled: unsettled || undefined });
}

/** The objects that an earlier apply waited for in vain, and that this plan leaves alone. A retry must not pass for success. */
export function unsettledIn({ inventory }: State, steps: Step[]): string[] {
  const planned = new Set(steps.map(({ id }) => id));
  return [...inventory].filter(([key, { unsettled }]) => unsettled && !planned.has(key)).map(([key]) => key);
}

/** Gives a result for each that is still not healthy. */
export async function awaitUnsettled(
  run: Run,
  keys: string[],
  details?: Pick<Expectation, 'change' | 'onReason'>,
): Promise<StepResult[]> {
  const results = keys.map(async (key): Promise<StepResult[]> => {
    const entry = run.state.inventory.get(key);
    try {
      if (entry) await awaitGate(run, refOfEntry(key, entry), 'healthy', details);
      return [];
    } catch (error) {
      const remedy = key.startsWith('Job.batch/') ? '; to run it again, change it or delete it' : '';
      return [{ step: key, outcome: 'unhealthy', message: messageOf(error) + remedy }];
    }
  });
  return (await Promise.all(results)).flat();
}

/** Waits for any object, allowing for what the inventory knows of it. */
export async function awaitGate(
  run: Run,
  target: ObjectRef,
  gate: Gate,
  details: Pick<Expectation, 'onReason' | 'mayBeStale' | 'change'> = {},
): Promise<Health> {
  const key = keyOf(target);
  const { selfDeleting, sensitive } = run.state.inventory.get(key) ?? {};
  const over = new AbortController();
  try {
    const health = await run.waiter.object({
      target,
      gate,
      sensitive,
      ...details,
      whenAbsent: selfDeleting && lastWords(run, target, over.signal),
    });
    if (gate === 'healthy') markUnsettled(run.state, key, false);
    return health;
  } finally {
    over.abort();
  }
}

/** A Job that deletes itself can end and vanish between two looks. Only a watch sees how it ended. */
function lastWords({ client }: Run, target: ObjectRef, signal: AbortSignal): () => Health {
  let last: Health | undefined;
  const watch = new Watch<Health>(client, target, {
    namespace: target.namespace,
    fieldSelector: `metadata.name=${target.name}`,
    signal,
    select: (job) => healthOf({ ...job, metadata: { ...job.metadata, deletionTimestamp: undefined } }),
    onChange: (_, now) => {
      last = now ?? last;
    },
  });
  return () => {
    if (last?.state !== 'progressing') return last ?? { state: 'healthy' };
    return watch.items.size > 0 ? last : { state: 'failed', reason: 'it was deleted before it finished' };
  };
}
