import { type KubeObject, keyOf, refOf } from '../../../model/object.ts';
import { TrimtabError } from '../../../model/problem.ts';
import { editShared } from '../config/store.ts';
import { kinds } from '../names.ts';
import { recall, recordKey, remember } from '../records.ts';
import { compareRoutes } from '../routing/compare.ts';
import { type Routing, routingKinds, routingObjectsOf } from '../routing/objects.ts';
import type { TaskContext } from './run.ts';

/** `declared` are the keys of the objects that the repository has in place of ours. */
export type RoutesWork = Routing & { do: 'routes'; image: string; declared: string[] };

export async function routes({ image, declared, ...routing }: RoutesWork, run: TaskContext): Promise<void> {
  const endpoints = recall(run.records, run.dogu, 'image', image);
  if (!endpoints) throw new TrimtabError(`${image} has not been inspected.`, 'Plan again.');
  const wanted = routingObjectsOf(run.dogu, endpoints.routes, routing);
  const wasRouted = recall(run.records, run.dogu, 'routes') !== undefined;
  await converge(run, wanted, declared);
  if (wanted.length > 0 && !wasRouted) await remember(run, run.dogu, ['routes'], {});
}

export async function withdrawRoutes(run: TaskContext): Promise<void> {
  await converge(run, [], []);
  if (recall(run.records, run.dogu, 'routes')) await run.record(recordKey(run.dogu, 'routes'), undefined);
}

async function converge({ client, dogu }: TaskContext, all: KubeObject[], declared: string[]): Promise<void> {
  const lists = await Promise.all(routingKinds.map((kind) => client.list(kinds[kind], { namespace: dogu.namespace })));
  const isOurs = (object: KubeObject): boolean => !declared.includes(keyOf(refOf(object)));
  const wanted = all.filter(isOurs);
  for (const { before, after } of compareRoutes(dogu.name, wanted, lists.flat().filter(isOurs)).changes) {
    if (before && !after) await client.delete(refOf(before), { uid: before.metadata.uid });
    if (!after) continue;
    const object = wanted.filter((one) => keyOf(refOf(one)) === keyOf(refOf(after)));
    // Compared again at each attempt, since controllers write the status meanwhile.
    await editShared(
      client,
      refOf(after),
      (live, exists) => compareRoutes(dogu.name, object, exists ? [live] : []).changes[0]?.after,
    );
  }
}
