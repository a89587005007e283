import { isJsonObject, type Json, type JsonObject } from './json.ts';

/** A JSON merge patch (RFC 7386): maps are merged, anything else is replaced, and null removes. */
export function merged(base: JsonObject, patch: JsonObject): JsonObject {
  const entries = Object.entries(patch).map(([key, value]): [string, Json | undefined] => {
    const below = Object.hasOwn(base, key) ? base[key] : undefined;
    return [key, isJsonObject(value) ? merged(isJsonObject(below) ? below : {}, value) : value];
  });
  return Object.fromEntries([...new Map([...Object.entries(base), ...entries])].filter(([key]) => patch[key] !== null));
}

/** As Helm merges its `--values`: maps key by key, anything else whole. A null stays, to remove the chart's default. */
export function mergedValues(base: JsonObject, override: JsonObject): JsonObject {
  const merged = Object.entries(override).map(([key, value]) => {
    const below = base[key];
    return [key, isJsonObject(below) && isJsonObject(value) ? mergedValues(below, value) : value];
  });
  return { ...base, ...Object.fromEntries(merged) };
}
