import { isInteger, parse as parseLossless, stringify as stringifyLossless } from 'lossless-json';
import stringifySorted from 'safe-stable-stringify';

/** Integers that a double cannot hold are bigints, so that int64 fields survive. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json | undefined;
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

const longInteger = /\d{16}[,\]}\s]/;

export function parseJson<T = Json>(text: string): T {
  // The lossless parser is several times slower, and almost no text needs it.
  if (!longInteger.test(text)) return JSON.parse(text);
  return parseLossless(text, null, (digits) =>
    isInteger(digits) && !Number.isSafeInteger(Number(digits)) ? BigInt(digits) : Number(digits),
  ) as T;
}

/** Undefined for any other text. The parser's own message would quote it. */
export function parseJsonObject<T = JsonObject>(text: string): T | undefined {
  try {
    const value = parseJson(text);
    return isJsonObject(value) ? (value as T) : undefined;
  } catch {
    return undefined;
  }
}

/** Keeps the order of keys. */
export function stringifyJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, null, indent);
  } catch {
    return stringifyLossless(value, null, indent) as string;
  }
}

/** Sorts keys, so that equal values give equal text. */
export function canonicalJson(value: unknown): string {
  return stringifySorted(value) ?? 'null';
}

export function sameJson(left: unknown, right: unknown): boolean {
  return canonicalJson(left) === canonicalJson(right);
}

/** Map keys and list indexes, from the top of a document. */
export type FieldPath = readonly (string | number)[];

export function valueAt(root: unknown, path: FieldPath): Json | undefined {
  let value = root;
  for (const part of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, part)) return undefined;
    value = (value as JsonObject)[part];
  }
  return value as Json | undefined;
}

export function formatPath(path: FieldPath): string {
  const parts = path.map((part) =>
    typeof part === 'string' && /^[\w-]+$/.test(part) ? `.${part}` : `[${JSON.stringify(part)}]`,
  );
  return parts.join('').replace(/^\./, '');
}

/** The maps in the list at a path; none if there is no list. */
export function objectsAt(root: unknown, ...path: string[]): JsonObject[] {
  const list = valueAt(root, path);
  return Array.isArray(list) ? list.filter(isJsonObject) : [];
}
