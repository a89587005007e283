import { isDeepStrictEqual } from 'node:util';
import { toCel } from '../../../model/cel.ts';
import { type FieldPath, type Json, type JsonObject, valueAt } from '../../../model/json.ts';
import { nest } from './template.ts';

export type PatchOperation = { op: 'add'; path: string; value: Json } | { op: 'remove'; path: string };

const pointerTo = (path: FieldPath): string =>
  path.map((part) => `/${String(part).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');

/** Managed fields are often most of an object, and converting them would be most of a review's time. */
export function celView(object: JsonObject): unknown {
  return toCel({ ...object, metadata: { ...(object.metadata as JsonObject), managedFields: undefined } });
}

/** An object that is being changed in place, and the JSON Patch that makes the same changes. */
export class PatchBuilder {
  readonly object: JsonObject;
  readonly patch: PatchOperation[] = [];
  /** Every path that was set or removed, in order. */
  readonly changed: FieldPath[] = [];
  readonly #added = new Set<string>();
  #view: unknown;

  constructor(object: JsonObject) {
    this.object = object;
  }

  /** The object as expressions see it. */
  get view(): unknown {
    this.#view ??= celView(this.object);
    return this.#view;
  }

  /** Sets a field of a map, and makes the maps above it that are missing. `value` is not copied. */
  set(path: FieldPath, value: Json): void {
    let depth = path.length - 1;
    while (valueAt(this.object, path.slice(0, depth)) == null) depth--;
    const target = path.slice(0, depth + 1);
    const nested = nest(path.slice(depth + 1) as string[], value);
    assign(this.object, target, nested);
    if (this.#view) assign(this.#view, target, toCel(nested));
    this.#record({ op: 'add', path: pointerTo(target), value: nested });
    this.changed.push(path);
  }

  remove(path: FieldPath): void {
    delete (valueAt(this.object, path.slice(0, -1)) as JsonObject)[path.at(-1) as string];
    this.#view = undefined;
    this.#record({ op: 'remove', path: pointerTo(path) });
    this.changed.push(path);
  }

  /** Makes the changes that another builder has made to a copy of the object, but none that it took back. */
  adopt({ object, changed }: PatchBuilder): void {
    for (const path of changed.toSorted((left, right) => left.length - right.length)) {
      const value = valueAt(object, path);
      if (isDeepStrictEqual(value, valueAt(this.object, path))) continue;
      if (value === undefined) this.remove(path);
      else this.set(path, structuredClone(value));
    }
  }

  /** An earlier operation shares its value with the object, so it already holds any change made inside that. */
  #record(operation: PatchOperation): void {
    const isInsideAdded = (end: number): boolean =>
      end > 0 &&
      (this.#added.has(operation.path.slice(0, end)) || isInsideAdded(operation.path.lastIndexOf('/', end - 1)));
    if (isInsideAdded(operation.path.lastIndexOf('/'))) return;
    this.patch.push(operation);
    this.#added.add(operation.path);
  }
}

function assign(root: unknown, path: FieldPath, value: unknown): void {
  (valueAt(root, path.slice(0, -1)) as Record<string, unknown>)[path.at(-1) as string] = value;
}
