import type { KubeObject } from '../../../model/object.ts';
import type { ReleaseObject } from '../items.ts';
import { generatedFields } from './fields.ts';
import { bcryptHash, match, type Pattern, timestamp } from './pattern.ts';

/** Renders again, with the nth result of a random function replaced. Undefined if the chart cannot be rendered so. */
export type Replay = (
  given: ReadonlyMap<number, string>,
) => Promise<{ items: ReleaseObject[]; calls: ReadonlyMap<string, number> } | undefined>;

interface Field {
  item: ReleaseObject;
  path: string;
  pattern: Pattern;
}

/** All by the value that the ordinary render has. */
export interface Derived {
  /** What the chart makes instead, given the values that the release keeps. */
  values: Map<string, string>;
  /** The same, of those that it makes otherwise each time. */
  samples: Map<string, string>;
  /** What the chart's random functions were made to return. */
  given: string[];
  /** Those that may not fit the values that the release keeps. */
  doubtful: Set<string>;
}

/** Nothing else is made from these. */
const isEndProduct = (value: string): boolean => bcryptHash.test(value) || timestamp.test(value);

/**
 * A render's hash is that of the render's own password, which is thrown away. This has helm work out such values again
 * from the passwords that stay. `fresh` are the render's generated values, and `kept` has those that stay in their place.
 */
export async function derive(
  fields: Field[],
  { fresh, kept, isNew }: { fresh: string[]; kept: ReadonlyMap<string, string>; isNew(value: string): boolean },
  replay: Replay,
): Promise<Derived> {
  const trial = await replay(new Map());
  const inTrial = valuesIn(fields, trial?.items, ({ object }) => object);
  const callOf = (value: string): number | undefined => trial?.calls.get(inTrial.get(value) ?? '');
  const random = fresh.filter((value) => callOf(value) !== undefined);
  const others = fresh.filter((value) => callOf(value) === undefined);
  const given = new Map(random.map((value) => [callOf(value) as number, kept.get(value) ?? value]));

  const replayed = random.length > 0 && others.length > 0 ? await replay(given) : undefined;
  const first = valuesIn(fields, replayed?.items, ({ object }) => object);
  const second = valuesIn(fields, replayed?.items, ({ object, again }) => again ?? object);
  const isDetermined = (value: string): boolean => first.has(value) && first.get(value) === second.get(value);
  const [determined, varying] = [others.filter(isDetermined), others.filter((value) => !isDetermined(value))];

  // A certificate and its key must come from one render.
  const isWhole = varying.every((value) => kept.has(value) || first.has(value));
  const isOutOfReach = (value: string): boolean => kept.has(value) && !isEndProduct(value);
  const mayNotFit = varying.some(isOutOfReach) || (!isWhole && random.some((value) => kept.has(value)));
  const replaced = determined.filter((value) => kept.has(value) && kept.get(value) !== first.get(value));
  const from = (values: string[]): Map<string, string> =>
    new Map(values.flatMap((value) => (first.has(value) ? [[value, first.get(value) as string] as const] : [])));
  return {
    values: from([...determined, ...(isWhole ? varying.filter((value) => !kept.has(value)) : [])]),
    samples: from(varying),
    given: [...given.values()],
    doubtful: new Set([
      ...(mayNotFit ? varying.filter((value) => isNew(value) && !timestamp.test(value)) : []),
      // The chart may only now show what such a value was made from, and the old one cannot be had again.
      ...(random.some(isNew) ? replaced : []),
    ]),
  };
}

/** For each value of the ordinary render, what another render has in its place. */
function valuesIn(
  fields: Field[],
  items: ReleaseObject[] | undefined,
  objectOf: (item: ReleaseObject) => KubeObject,
): Map<string, string> {
  const values = new Map<string, string>();
  for (const { item, path, pattern } of fields) {
    const other = items?.find(({ key, events }) => key === item.key && String(events) === String(item.events));
    const differences = other && generatedFields(objectOf(other), structuredClone(item.again as KubeObject), undefined);
    const text = differences?.find((field) => field.path === path)?.first;
    const found = text === undefined ? undefined : match(pattern, text);
    for (const [gap, value] of (found ?? []).entries()) values.set(pattern.generated[gap] as string, value);
  }
  return values;
}
