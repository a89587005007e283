import { isJsonObject, type Json, type JsonObject, valueAt } from '../../../model/json.ts';
import { groupOf, type KubeObject } from '../../../model/object.ts';
import { selectorOf, type Target } from '../../../model/patch-target.ts';
import { messageOf, TrimtabError } from '../../../model/problem.ts';
import { SourceError } from '../../../source/source-error.ts';
import { allValues } from '../../../source/yaml/parse.ts';
import type { Release } from '../release.ts';

export interface Patch {
  /** Its place in `spec.patches`. */
  index: number;
  /** A strategic merge patch, or the operations of a JSON patch. */
  body: JsonObject | JsonObject[];
  selects(object: KubeObject): boolean;
}

const operations = ['add', 'remove', 'replace', 'move', 'copy', 'test'];

/** Throws, at its line, what is wrong with a patch. */
export function patchesOf({ spec, declaration, namespace }: Release): Patch[] {
  return (spec.patches ?? []).flatMap(({ patch, target }, index) => {
    try {
      const bodies = allValues(patch, 'patch').filter((body) => body !== null);
      if (bodies.length === 0) throw new TrimtabError('It is empty.', 'Remove it.');
      return bodies
        .map(checked)
        .map((body) => ({ index, body, selects: selectorOf(target ?? targetOf(body), namespace) }));
    } catch (error) {
      const position = declaration.locate(['spec', 'patches', index]);
      if (declaration.sensitive) throw new SourceError(`patches[${index}] is not valid.`, position);
      throw new SourceError(`patches[${index}]: ${messageOf(error)}`, position, (error as TrimtabError).remedy);
    }
  });
}

function checked(body: Json): Patch['body'] {
  if (isJsonObject(body)) return body;
  const isOperation = (one: Json): one is JsonObject =>
    isJsonObject(one) && operations.includes(String(one.op)) && String(one.path).startsWith('/');
  if (!Array.isArray(body) || !body.every(isOperation)) {
    const remedy = 'Write a part of an object, or a list like [{op: remove, path: /spec/replicas}].';
    throw new TrimtabError('It is neither a strategic merge patch nor a JSON patch.', remedy);
  }
  const identity = /^\/(apiVersion|kind|metadata|metadata\/name)$/;
  if (
    body.some(
      ({ op, path, from }) =>
        op !== 'test' && (identity.test(String(path)) || (op === 'move' && identity.test(String(from)))),
    )
  ) {
    throw new TrimtabError(
      'A patch cannot change the kind or the name of an object.',
      "Use the chart's values for that.",
    );
  }
  return body;
}

function targetOf(body: Patch['body']): Target {
  const [apiVersion, kind, name, namespace] = [
    ['apiVersion'],
    ['kind'],
    ['metadata', 'name'],
    ['metadata', 'namespace'],
  ].map((path) => {
    const value = valueAt(body, path);
    return typeof value === 'string' ? value : undefined;
  });
  if (!kind || !name) throw new TrimtabError('It does not say which object it is for.', 'Give it a target.');
  const exactly = (text?: string): string | undefined => text && `\\Q${text}\\E`;
  return {
    group: exactly(apiVersion && groupOf(apiVersion)),
    kind: exactly(kind),
    name: exactly(name),
    namespace: exactly(namespace),
  };
}

export function deletesObject({ body }: Patch): boolean {
  return !Array.isArray(body) && body.$patch === 'delete';
}

export function movesValues({ body }: Patch): boolean {
  return Array.isArray(body) && body.some(({ op }) => op === 'copy' || op === 'move');
}
