import { Environment } from '@marcbachmann/cel-js';
import { isJsonObject } from './json.ts';

export type CelProgram = (variables: Record<string, unknown>) => unknown;

/** JSON as Kubernetes hands it to CEL: whole numbers are ints. */
export function toCel(value: unknown): unknown {
  if (typeof value === 'number') return Number.isInteger(value) ? BigInt(value) : value;
  if (Array.isArray(value)) return value.map(toCel);
  if (!isJsonObject(value)) return value;
  const defined = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(defined.map(([key, item]) => [key, toCel(item)]));
}

/** Throws on a syntax error, a type error or an unknown variable. Pass the variables through `toCel`. */
export function compileCel(expression: string, variables: string[]): CelProgram {
  const environment = new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false });
  for (const name of variables) environment.registerVariable(name, 'dyn');
  const { error } = environment.check(expression);
  if (error) throw error;
  return environment.parse(expression);
}
