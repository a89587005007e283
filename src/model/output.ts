import { isJsonObject } from './json.ts';

/** Stands in a module's object for a string that a step makes while applying. */
export type OutputRef = { $output: { step: string; name: string; base64?: boolean } };

export type Outputs = Record<string, string>;

export const knownAfterApply = '(known after apply)';

export function outputOf(step: string, name: string, options: { base64?: boolean } = {}): OutputRef {
  return { $output: { step, name, ...options } };
}

/** A copy of `value` with each reference replaced by what `resolve` gives. */
export function replaceOutputRefs<T>(value: T, resolve: (ref: OutputRef['$output']) => unknown): T {
  if (Array.isArray(value)) return value.map((item) => replaceOutputRefs(item, resolve)) as T;
  if (!isJsonObject(value)) return value;
  if (isJsonObject(value.$output)) return resolve((value as unknown as OutputRef).$output) as T;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, replaceOutputRefs(item, resolve)])) as T;
}

export function outputValue({ name, base64 }: OutputRef['$output'], outputs: Outputs | undefined): string | undefined {
  const value = outputs?.[name];
  return value !== undefined && base64 ? Buffer.from(value).toString('base64') : value;
}
