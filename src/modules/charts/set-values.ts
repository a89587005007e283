import { type FieldPath, isJsonObject, type Json, type JsonObject } from '../../model/json.ts';

/** What helm's `--set` and `--set-string` make of one name and its value. */

/** Helm's own limit. */
const highestIndex = 65_536;

/** Undefined for a name that is no path, such as `a..b`. */
export function pathOfName(name: string): FieldPath | undefined {
  const path: (string | number)[] = [];
  for (const part of splitAt('.', name)) {
    const [, key, indexes = ''] = /^((?:\\.|[^\\[\]])+)((?:\[\d+\])*)$/s.exec(part) ?? [];
    if (key === undefined) return undefined;
    path.push(unescaped(key), ...(indexes.match(/\d+/g) ?? []).map(Number));
  }
  return path.some((part) => typeof part === 'number' && part > highestIndex) ? undefined : path;
}

/** A comma outside braces is part of the value, where helm would start the next name. */
export function valueOfText(text: string, isString = false): Json {
  const one = (item: string): Json => (isString ? unescaped(item) : typed(unescaped(item)));
  return /^\{.*\}$/s.test(text) ? splitAt(',', text.slice(1, -1)).map(one) : one(text);
}

function typed(text: string): Json {
  if (/^(true|false|null)$/i.test(text)) return JSON.parse(text.toLowerCase());
  if (!/^(0|[1-9]\d*|[-+]\d+)$/.test(text) || BigInt.asIntN(64, BigInt(text)) !== BigInt(text)) return text;
  return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
}

function splitAt(separator: string, text: string): string[] {
  const parts = [''];
  for (const [piece] of text.matchAll(/\\?./gs)) {
    if (piece === separator) parts.push('');
    else parts[parts.length - 1] += piece;
  }
  return parts;
}

function unescaped(text: string): string {
  return text.replace(/\\(.)/gs, '$1');
}

/** A copy of `base` with one value set. A list keeps its other items, and is filled up with nulls. */
export function withValueAt(base: Json | undefined, [key, ...rest]: FieldPath, value: Json): Json {
  if (key === undefined) return value;
  if (typeof key === 'string') {
    const map: JsonObject = isJsonObject(base) ? base : {};
    return { ...map, [key]: withValueAt(Object.hasOwn(map, key) ? map[key] : undefined, rest, value) };
  }
  const list = Array.isArray(base) ? base : [];
  return Array.from({ length: Math.max(list.length, key + 1) }, (_, index) =>
    index === key ? withValueAt(list[key], rest, value) : (list[index] ?? null),
  );
}
