import { compileCel } from '../../../model/cel.ts';
import { type FieldPath, formatPath, isJsonObject, type Json } from '../../../model/json.ts';
import { messageOf } from '../../../model/problem.ts';

export const variableNames = ['object', 'oldObject', 'user', 'request'];

export type Variables = Record<string, unknown>;
export type Expression<Result> = (variables: Variables) => Result;

/** `where` names the expression in the errors that evaluating it throws. */
export function compileExpression<Result>(
  text: string,
  where: FieldPath,
  convert: (result: unknown) => Result,
): Expression<Result> {
  const program = compileCel(text, [...variableNames, 'item']);
  return (variables) => {
    try {
      return convert(program(variables));
    } catch (error) {
      throw new Error(`${formatPath(where)}: ${messageOf(error).split('\n')[0]}`);
    }
  };
}

export function asBoolean(result: unknown): boolean {
  if (typeof result !== 'boolean') throw new Error('The result is neither true nor false.');
  return result;
}

export function asJson(result: unknown): Json {
  if (typeof result === 'bigint') return Number.isSafeInteger(Number(result)) ? Number(result) : result;
  if (result === null || typeof result === 'string' || typeof result === 'boolean') return result;
  if (typeof result === 'number' && Number.isFinite(result)) return result;
  if (Array.isArray(result)) return result.map(asJson);
  if (isJsonObject(result) && [Object.prototype, null].includes(Object.getPrototypeOf(result))) {
    return Object.fromEntries(Object.entries(result).map(([key, value]) => [key, asJson(value)]));
  }
  throw new Error('The result has no JSON form. Convert it with string() or int().');
}
