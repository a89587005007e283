import { type FieldPath, isJsonObject, type Json } from '../../../model/json.ts';
import { TrimtabError } from '../../../model/problem.ts';
import { parseFieldPattern } from '../../../ssa/ignored-fields.ts';

export const everyItem = Symbol('every item');
export type Pattern = readonly (string | typeof everyItem)[];

/** One value of a `defaults` or `computed` tree. */
export interface Leaf {
  /** The fields of an object that it is for. */
  pattern: Pattern;
  /** Where it is written in the tree. */
  written: FieldPath;
  value: Json;
}

export function leavesOf(tree: unknown, pattern: Pattern = [], written: FieldPath = []): Leaf[] {
  if (tree === undefined) return [];
  if (!isJsonObject(tree) || Object.keys(tree).length === 0) return [{ pattern, written, value: tree as Json }];
  return Object.entries(tree).flatMap(([key, value]) => {
    const parts: Pattern = key.endsWith('[*]') ? [key.slice(0, -3), everyItem] : [key];
    return leavesOf(value, [...pattern, ...parts], [...written, key]);
  });
}

/** Reads an entry of `remove`. */
export function patternOf(text: string): Pattern {
  return parseFieldPattern(text).map((part) => {
    if (typeof part === 'string' && !/^\d+$/.test(part)) return part === '*' ? everyItem : part;
    const remedy = 'Write [*] for every item. To drop some items, overwrite the list with a computed one.';
    throw new TrimtabError(`"${text}" picks single items of a list.`, remedy);
  });
}

/** The paths that match `pattern`, with a value or without. A list is never made up. */
export function pathsIn(node: Json | undefined, pattern: Pattern, path: FieldPath = []): FieldPath[] {
  const part = pattern[path.length];
  if (node === undefined) {
    const rest = pattern.slice(path.length);
    return rest.includes(everyItem) ? [] : [[...path, ...(rest as string[])]];
  }
  if (part === everyItem) {
    return Array.isArray(node) ? node.flatMap((item, index) => pathsIn(item, pattern, [...path, index])) : [];
  }
  if (part === undefined) return [path];
  if (!isJsonObject(node)) return [];
  return pathsIn(Object.hasOwn(node, part) ? node[part] : undefined, pattern, [...path, part]);
}

/** The smallest value that holds `value` at `pattern`. */
export function nest(pattern: Pattern, value: Json): Json {
  return pattern.reduceRight<Json>((inner, part) => (part === everyItem ? [inner] : { [part]: inner }), value);
}

/** Whether one of the two is, or lies inside, the other. */
export function overlap(left: Pattern, right: Pattern): boolean {
  return left.slice(0, right.length).every((part, index) => part === right[index]);
}
