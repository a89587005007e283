import { isDeepStrictEqual } from 'node:util';
import { type JsonObject, valueAt } from '../../../model/json.ts';
import { groupOf } from '../../../model/object.ts';
import type { Draft } from './draft.ts';

export const authorRoles = ['creator', 'lastModifier'] as const;
type Role = (typeof authorRoles)[number];

export function authorAnnotation(apiVersion: string, role: Role): string {
  const group = groupOf(apiVersion);
  return group ? `${group}/${role}` : role;
}

/** Makes the annotation say `author`, or without one what it said before, whatever the request wrote there. */
export function recordAuthor(draft: Draft, role: Role, oldObject: JsonObject | undefined, author?: string): void {
  const path = ['metadata', 'annotations', authorAnnotation(draft.object.apiVersion as string, role)];
  const wanted = author ?? valueAt(oldObject, path);
  if (valueAt(draft.object, path) === wanted) return;
  if (wanted === undefined) draft.remove(path);
  else draft.set(path, wanted);
}

/** A kind without `spec`, such as ConfigMap, keeps its content at the top. */
export function sameSpec(left: JsonObject, right: JsonObject): boolean {
  const content = ({ metadata: _, status: __, ...rest }: JsonObject): JsonObject => rest;
  return isDeepStrictEqual(content(left), content(right));
}
