import pLimit from 'p-limit';
import type { Json, JsonObject } from '../../../model/json.ts';
import { keyOf, type ObjectRef } from '../../../model/object.ts';
import type { ExecuteContext, ObserveContext, PlanContext } from '../../../planner/module.ts';
import type { Registration } from '../registration.ts';
import { Defaulter } from './defaulter.ts';
import { filledBy, writer } from './preview.ts';

// The plan that changes a Defaults shows what it will fill into which objects, but cannot write them before the rule is
// served. It records them instead, and writing them is then upkeep: whoever accepted the rule has seen it.

/** The id of the task that changes the rules, and the key of its record. */
export const rolloutId = ({ id }: Pick<Registration, 'id'>): string => `${id}/rules`;

function recorded(records: PlanContext['records'], id: string): ObjectRef[] {
  const record = records.get(id) as { formatVersion: number; objects: ObjectRef[] } | undefined;
  return record?.formatVersion === 1 ? record.objects : [];
}

export async function recordRollout(id: string, shown: ObjectRef[], context: ExecuteContext): Promise<void> {
  const objects = new Map([...recorded(context.records, id), ...shown].map((ref) => [keyOf(ref), ref]));
  if (objects.size > 0)
    await context.record(id, { formatVersion: 1, objects: [...objects.values()] } as unknown as Json);
}

/** The keys of the recorded objects that still lack something which the accepted rule fills in. */
export async function stillUnfilled(registration: Registration, { records, live }: ObserveContext): Promise<string[]> {
  const refs = recorded(records, rolloutId(registration));
  if (!registration.defaults || refs.length === 0) return [];
  const defaulter = new Defaulter({ ...registration.defaults, trackAuthors: false });
  const lacking = await pLimit(16).map(refs, async (ref) => {
    const object = (await live.get(ref)) as JsonObject | undefined;
    if (!object) return [];
    const write = {
      ...ref,
      operation: 'UPDATE',
      object,
      oldObject: structuredClone(object),
      userInfo: writer,
    } as const;
    return filledBy(defaulter, write).length > 0 ? [keyOf(ref)] : [];
  });
  return lacking.flat();
}
