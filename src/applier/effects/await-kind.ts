import type { Discovery, Resource } from '../../kube/discovery.ts';
import type { ObjectRef } from '../../model/object.ts';
import type { Step } from '../../model/plan.ts';
import { NotYet, poll } from '../../model/poll.ts';
import { messageOf, TrimtabError } from '../../model/problem.ts';
import { PlanAgain } from '../../planner/module-task.ts';
import type { Run } from '../run.ts';

const pauses = { firstPause: 200, longestPause: 2000, factor: 1.3 };

/** Hundreds of objects can wait for their kinds, and discovery is large, so they share each read. */
const lastReads = new WeakMap<Run, { at: number; discovery: Promise<Discovery> }>();

function recentDiscovery(run: Run): Promise<Discovery> {
  const last = lastReads.get(run);
  if (last && performance.now() - last.at < pauses.firstPause) return last.discovery;
  const discovery = run.client.rediscover();
  lastReads.set(run, { at: performance.now(), discovery });
  return discovery;
}

/** Waits until a controller has made the cluster serve the step's kind, and checks what the plan had to assume. */
export async function awaitKind(run: Run, step: Step, providers: string[]): Promise<void> {
  const { client, state, stop, timeout } = run;
  const target = step.target as ObjectRef;
  const find = async (attempt: number): Promise<Resource> => {
    let reason = `the cluster does not serve ${target.kind} in ${target.apiVersion}`;
    try {
      const resource = (await recentDiscovery(run)).find(target);
      if (resource) return resource;
    } catch (error) {
      reason = messageOf(error).replace(/\.$/, '');
    }
    if (attempt === 1) run.emit({ type: 'waiting', step, gate: 'applied', reason });
    throw new NotYet(reason);
  };
  const { namespaced } = await poll(find, { ...pauses, timeout, signal: stop }).catch((error: unknown) => {
    if (!(error instanceof NotYet)) throw error;
    const suspects = providers.length > 0 ? `, and the status of ${providers.join(' and ')}` : '';
    throw new TrimtabError(
      `After ${Math.round(timeout / 100) / 10} s, ${error.message}. Check its kind and apiVersion${suspects}.`,
    );
  });

  if (namespaced !== (target.namespace !== undefined)) {
    state.setEntry(step.id, undefined);
    throw new PlanAgain(`Its kind has turned out to be ${namespaced ? 'namespaced' : 'cluster-scoped'}.`);
  }
  if (!step.precondition?.uid && (await client.get(target, { metadataOnly: true })))
    throw new PlanAgain('The object appeared as soon as its kind was installed.');
}
