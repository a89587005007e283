import { isDeepStrictEqual } from 'node:util';
import type { Defaults } from '../../../generated/defaults.ts';
import { type FieldPath, formatPath, type Json, type JsonObject, valueAt } from '../../../model/json.ts';
import { asBoolean, asJson, compileExpression, type Expression, type Variables } from './expression.ts';
import type { PatchBuilder } from './patch-builder.ts';
import { leavesOf, type Pattern, pathsIn, patternOf } from './template.ts';
import { isExplicitZero, isTooLate } from './untouchable.ts';

export interface Rule {
  operations: string[];
  when?: Expression<boolean>;
  fills: { pattern: Pattern; value: Expression<Json> }[];
  overwrites: boolean;
  removals: Pattern[];
  denial?: Expression<string>;
}

export function compileRule(rule: NonNullable<Defaults['spec']['rules']>[number], where: FieldPath): Rule {
  const { operations = ['CREATE', 'UPDATE'], when, deny, denyExpression } = rule;
  const fixed = leavesOf(rule.defaults).map(({ pattern, value }) => ({ pattern, value: () => asJson(value) }));
  const computed = leavesOf(rule.computed).map(({ pattern, written, value }) => ({
    pattern,
    value: compileExpression(value as string, [...where, 'computed', ...written], asJson),
  }));
  const fixedDenial = deny === undefined ? undefined : () => deny;
  return {
    operations,
    when: when === undefined ? undefined : compileExpression(when, [...where, 'when'], asBoolean),
    fills: [...fixed, ...computed],
    overwrites: rule.overwrite ?? false,
    removals: (rule.remove ?? []).map(patternOf),
    denial: denyExpression ? compileExpression(denyExpression, [...where, 'denyExpression'], String) : fixedDenial,
  };
}

/** The work of all rules on one write. */
export interface Review {
  builder: PatchBuilder;
  variables: Variables;
  oldObject?: JsonObject;
  subResource?: string;
  /** No default fills these paths again. */
  removed: Set<string>;
}

export function applyRule({ fills, overwrites, removals, when }: Rule, review: Review): void {
  const { builder, variables, oldObject, subResource, removed } = review;
  const { object } = builder;
  const pathsOf = (pattern: Pattern): FieldPath[] =>
    subResource && pattern[0] !== subResource
      ? []
      : pathsIn(object, pattern).filter((path) => !oldObject || !isTooLate(oldObject, object, path));
  // A condition is evaluated only if there is something to do, and before the rule has done any of it.
  let verdict: boolean | undefined;
  const holds = (): boolean => {
    verdict ??= when?.(variables) ?? true;
    return verdict;
  };

  for (const { pattern, value } of fills) {
    for (const path of pathsOf(pattern)) {
      const present = valueAt(object, path);
      if (!overwrites && (present !== undefined || (removed.size > 0 && removed.has(formatPath(path))))) continue;
      if (!holds()) return;
      const filling = value(withItem(variables, path));
      if (filling === null || (present !== undefined && isDeepStrictEqual(filling, present))) continue;
      if (overwrites || typeof filling === 'object' || !isExplicitZero(object, path)) builder.set(path, filling);
    }
  }
  for (const path of removals.flatMap(pathsOf)) {
    if (valueAt(object, path) === undefined) continue;
    if (!holds()) return;
    builder.remove(path);
    removed.add(formatPath(path));
  }
}

function withItem(variables: Variables, path: FieldPath): Variables {
  const itemPath = path.slice(0, path.findLastIndex((part) => typeof part === 'number') + 1);
  return Object.defineProperty(variables, 'item', {
    get: () => valueAt(variables.object, itemPath),
    configurable: true,
    enumerable: true,
  });
}
