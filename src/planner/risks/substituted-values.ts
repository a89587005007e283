import { type FieldPath, formatPath, isJsonObject, type Json, valueAt } from '../../model/json.ts';
import { isSecret, type KubeObject } from '../../model/object.ts';
import type { Risk } from '../../model/plan.ts';
import { ownerOf } from '../../ssa/ownership.ts';

const variable = /\$\{#?[_A-Za-z]/;
const mostNamed = 5;

/** Adopting an object of Flux's would write `${NAME}` where Flux has put that variable's value. */
export function substitutedValues(current: KubeObject, next: KubeObject): Risk[] {
  if (ownerOf(current) || !isFluxs(current)) return [];
  const textOf = (value: string, path: FieldPath): string =>
    isSecret(next) && path[0] === 'data' ? Buffer.from(value, 'base64').toString() : value;
  const fields = [...stringsIn(next as Json, [])]
    .filter(([path, value]) => variable.test(textOf(value, path)) && (valueAt(current, path) ?? value) !== value)
    .map(([path]) => formatPath(path));
  if (fields.length === 0) return [];
  const named = fields.slice(0, mostNamed).join(', ') + (fields.length > mostNamed ? ' and more' : '');
  const detail = `Flux substituted a variable in ${named}, and git has only its name; set "interpret: [flux]", or give an App that variable`;
  return [{ type: 'substituted-value', detail }];
}

function isFluxs({ metadata: { labels = {}, managedFields = [] } }: KubeObject): boolean {
  return (
    ['kustomize', 'helm'].some((tool) => `${tool}.toolkit.fluxcd.io/name` in labels) ||
    managedFields.some(({ manager }) => manager === 'kustomize-controller')
  );
}

function* stringsIn(value: Json | undefined, path: FieldPath): Iterable<[FieldPath, string]> {
  if (typeof value === 'string') yield [path, value];
  const entries = Array.isArray(value) ? value.entries() : isJsonObject(value) ? Object.entries(value) : [];
  for (const [key, inner] of entries) yield* stringsIn(inner, [...path, key]);
}
