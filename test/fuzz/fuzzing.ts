// What the fuzz tests share. TRIMTAB_FUZZ multiplies the number of cases, and TRIMTAB_SEED picks other ones.
import fc from 'fast-check';
import { TrimtabError } from '../../src/model/problem.ts';

const seed = Number(process.env.TRIMTAB_SEED ?? 1);
const factor = Number(process.env.TRIMTAB_FUZZ ?? 1);

export const cases = (count: number) => ({ seed, numRuns: count * factor });

export const oneOf = fc.constantFrom;

/** Texts put together from the pieces of a grammar, mostly in the wrong order. */
export const jumble = (pieces: string[], maxLength = 10) => fc.string({ unit: oneOf(...pieces), maxLength });

/** A sound text with a few pieces put in, in place of up to two characters each. */
export function damaged(text: string, pieces: string[]) {
  const edit = fc.tuple(fc.noBias(fc.nat(text.length)), fc.nat(2), oneOf('', ...pieces));
  return fc
    .array(edit, { minLength: 1, maxLength: 3 })
    .map((edits) => edits.reduce((it, [at, cut, piece]) => it.slice(0, at) + piece + it.slice(at + cut), text));
}

/** Every path to a value in a JSON value, with its own. */
export function pathsOf(value: unknown): (string | number)[][] {
  if (typeof value !== 'object' || value === null) return [[]];
  const below = Object.entries(value).flatMap(([key, item]) =>
    pathsOf(item).map((path) => [Array.isArray(value) ? Number(key) : key, ...path]),
  );
  return [[], ...below];
}

/** A sound JSON value in which one part is missing or of another type. */
export function misshapen(sound: object) {
  const stranger = oneOf<unknown[]>(undefined, null, true, -1, 1.5, '', 'text', [], [null], ['text'], {}, { a: 1 });
  return fc.tuple(oneOf(...pathsOf(sound)), stranger).map(([path, value]) => {
    const holder = structuredClone({ sound });
    const steps = ['sound', ...path];
    steps.slice(0, -1).reduce((part: any, key) => part[key], holder)[steps.at(-1)!] = value;
    return holder.sound as any;
  });
}

/** What a parser gives, or its refusal. Any other error would reach people as a stack trace, and fails the test. */
export function outcomeOf<T>(parse: () => T): { value?: T; refusal?: string } {
  try {
    return { value: parse() };
  } catch (error) {
    if (error instanceof TrimtabError) return { refusal: error.message };
    throw error;
  }
}
