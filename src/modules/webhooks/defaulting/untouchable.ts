import { type FieldPath, isJsonObject, type Json, type JsonObject, sameJson, valueAt } from '../../../model/json.ts';
import { groupKindOf, type KindRef, type ManagedFieldsEntry } from '../../../model/object.ts';

const lastApplied = ['metadata', 'annotations', 'kubectl.kubernetes.io/last-applied-configuration'];

/**
 * Built-in kinds drop an explicit `0`, `false` or `""` before a webhook sees the object. Both kinds of apply leave a
 * trace of what the user wrote, so such a field can be told from one that was left out.
 */
export function isExplicitZero(object: JsonObject, path: FieldPath): boolean {
  const entries = (valueAt(object, ['metadata', 'managedFields']) ?? []) as unknown as ManagedFieldsEntry[];
  return (
    entries.some(({ operation, fieldsV1 }) => operation === 'Apply' && owns(fieldsV1, object, path)) ||
    [0, false, ''].includes(valueAt(lastAppliedTo(object), path) as number)
  );
}

function owns(fields: Json | undefined, node: Json | undefined, [part, ...rest]: FieldPath): boolean {
  if (!isJsonObject(fields)) return false;
  if (part === undefined) return true;
  const child = valueAt(node, [part]);
  const key = typeof part === 'string' ? `f:${part}` : Object.keys(fields).find((each) => identifies(each, child));
  return key !== undefined && owns(fields[key], child, rest);
}

/** A list item is named by some of its fields: `k:{"name":"web"}`. */
function identifies(key: string, item: Json | undefined): boolean {
  if (!key.startsWith('k:')) return false;
  return Object.entries(JSON.parse(key.slice(2))).every(([field, value]) => valueAt(item, [field]) === value);
}

const parsed = new WeakMap<JsonObject, unknown>();

function lastAppliedTo(object: JsonObject): unknown {
  if (!parsed.has(object)) {
    try {
      parsed.set(object, JSON.parse(String(valueAt(object, lastApplied) ?? '{}')));
    } catch {
      // Anyone can write anything into an annotation.
      parsed.set(object, {});
    }
  }
  return parsed.get(object);
}

const immutableParts: Record<string, FieldPath> = {
  Pod: ['spec'],
  PersistentVolumeClaim: ['spec'],
  'Job.batch': ['spec', 'template'],
  'StatefulSet.apps': ['spec', 'volumeClaimTemplates'],
};

/** Changing an immutable field of an object that is older than the rule would make every update of it fail. */
export function isTooLate(oldObject: JsonObject, object: JsonObject, path: FieldPath): boolean {
  const isFrozen =
    oldObject.immutable === true
      ? path[0] !== 'metadata'
      : immutableParts[groupKindOf(oldObject as unknown as KindRef)]?.every((part, index) => path[index] === part);
  return isFrozen === true && sameJson(valueAt(oldObject, path), valueAt(object, path));
}
