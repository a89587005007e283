import { type Alias, isAlias, isMap, isScalar, isSeq, type ParsedNode, type Scalar, type YAMLMap } from 'yaml';
import { isJsonObject, type Json, type JsonObject } from '../../model/json.ts';
import { formatBytes, limits } from '../limits.ts';
import { Fault, noBreakSpace } from './fault.ts';
import { resolvePlain, type ScalarValue, spellKey } from './scalars.ts';
import { tooDeep } from './syntax.ts';

export interface RepeatedKey {
  key: string;
  offset: number;
  depth: number;
}

const standardTag = 'tag:yaml.org,2002:';
const tagTypes: Record<string, string[]> = {
  bool: ['boolean'],
  int: ['number', 'bigint'],
  float: ['number', 'bigint'],
  null: ['object'],
};

/** Turns the syntax trees of one file into the JSON that kubectl makes of them. Throws a `Fault`. */
export class ValueReader {
  /** Those of the last document read. As in kubectl, the later value counts. */
  repeatedKeys: RepeatedKey[] = [];
  readonly #anchors = new Map<string, { value: Json; bytes: number; height: number }>();
  #aliasBytes = 0;
  #deepest = 0;

  read(contents: ParsedNode | null): Json {
    this.repeatedKeys = [];
    this.#anchors.clear();
    return this.#value(contents, 0);
  }

  #value(node: ParsedNode | null, depth: number): Json {
    if (node === null) return null;
    if (isAlias(node)) return this.#expand(node, depth);
    if (!node.anchor) return this.#content(node, depth);

    const [aliasBytes, deepest] = [this.#aliasBytes, this.#deepest];
    this.#deepest = depth;
    this.#anchors.delete(node.anchor);
    const value = this.#content(node, depth);
    const bytes = node.range[1] - node.range[0] + 1 + this.#aliasBytes - aliasBytes;
    this.#anchors.set(node.anchor, { value, bytes, height: this.#deepest - depth });
    this.#deepest = Math.max(deepest, this.#deepest);
    return value;
  }

  #content(node: Exclude<ParsedNode, Alias.Parsed>, depth: number): Json {
    this.#reach(depth, node);
    if (isMap(node)) return this.#map(node, depth);
    if (isSeq(node)) return node.items.map((item) => this.#value(item, depth + 1));
    const value = scalarValue(node);
    if (typeof value !== 'number' || Number.isFinite(value)) return value;
    throw new Fault(node.range[0], 'JSON has no infinite numbers and no NaN.', 'Put the value in quotes.');
  }

  #reach(depth: number, node: ParsedNode): void {
    if (depth > limits.nesting) throw tooDeep(node.range[0]);
    if (depth > this.#deepest) this.#deepest = depth;
  }

  #expand(alias: Alias.Parsed, depth: number): Json {
    const anchor = this.#anchors.get(alias.source);
    if (!anchor) {
      const message = 'This alias has no complete anchor before it in the same document.';
      throw new Fault(alias.range[0], message, 'A value that starts with "*" needs quotes.');
    }
    this.#reach(depth + anchor.height, alias);
    this.#aliasBytes += anchor.bytes;
    if (this.#aliasBytes <= limits.aliasBytes) return anchor.value;
    throw new Fault(alias.range[0], `Aliases expand past the limit of ${formatBytes(limits.aliasBytes)} for a file.`);
  }

  #map(node: YAMLMap.Parsed, depth: number): JsonObject {
    const map: JsonObject = {};
    let merged: Set<string> | undefined;
    for (const { key: keyNode, value: valueNode } of node.items) {
      if (isMergeKey(keyNode)) {
        merged = merge(map, this.#value(valueNode, depth), keyNode, merged);
        continue;
      }
      const key = this.#key(keyNode);
      if (Object.hasOwn(map, key) && !merged?.delete(key)) {
        this.repeatedKeys.push({ key, offset: keyNode.range[0], depth });
      }
      put(map, key, this.#value(valueNode, depth + 1));
    }
    return map;
  }

  #key(node: ParsedNode): string {
    const key = isScalar(node) && !node.anchor ? scalarValue(node) : this.#value(node, 0);
    if (typeof key === 'string') {
      if (key[0] === '\u00a0' && isScalar(node) && node.type === 'PLAIN') throw noBreakSpace(node.range[0]);
      return key;
    }
    if (typeof key !== 'object') return spellKey(key, isScalar(node) ? node.source : String(key));
    if (key === null) throw new Fault(node.range[0], 'A key cannot be empty or null.', 'Put it in quotes.');
    const remedy = 'Render a template such as {{ name }} first, or put it in quotes.';
    throw new Fault(node.range[0], 'A key cannot be a map or a list.', remedy);
  }
}

export function isMergeKey(node: unknown): boolean {
  return isScalar(node) && node.source === '<<' && (node.type === 'PLAIN' || node.tag === `${standardTag}merge`);
}

/** In kubectl, unlike in the YAML specification, a merge overrides the keys that are written above it. */
function merge(map: JsonObject, value: Json, at: ParsedNode, merged = new Set<string>()): Set<string> {
  for (const source of Array.isArray(value) ? value.toReversed() : [value]) {
    if (!isJsonObject(source)) throw new Fault(at.range[0], '"<<" takes a map or a list of maps.');
    for (const [key, item] of Object.entries(source)) {
      put(map, key, item);
      merged.add(key);
    }
  }
  return merged;
}

function put(map: JsonObject, key: string, value: Json | undefined): void {
  if (key !== '__proto__') map[key] = value;
  else Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}

function scalarValue({ source, type, tag, range }: Scalar.Parsed): ScalarValue {
  if (!tag) return type === 'PLAIN' ? resolvePlain(source) : source;
  if (tag === `${standardTag}binary`) return Buffer.from(source, 'base64').toString();
  if (!tag.startsWith(standardTag) && tag !== '!') {
    // kubectl drops the tag, so the password "!abc" would become an empty string.
    throw new Fault(range[0], 'A value that starts with "!" is a YAML tag, which has no meaning here.', 'Quote it.');
  }
  const types = tagTypes[tag.slice(standardTag.length)];
  if (!Array.isArray(types)) return source;
  const value = resolvePlain(source);
  if (types.includes(typeof value)) return value;
  throw new Fault(range[0], `The value is not what its tag !!${tag.slice(standardTag.length)} says.`);
}
