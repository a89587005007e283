import { type FieldPath, formatPath, isJsonObject, type Json } from '../../model/json.ts';
import { didYouMean } from '../../model/suggestion.ts';
import { type FieldError, typeName, visible } from '../identity.ts';

/** What trimtab does with one field of another tool's object. It is honoured unless it says otherwise. */
export interface Field<Value = unknown> {
  type?: 'string' | 'boolean' | 'list' | 'map';
  /** The only strings that it may be. */
  options?: readonly string[];
  /** For a map with fixed keys. */
  fields?: Fields;
  /** For a list, or a map with any keys. */
  each?: Field;
  isRequired?: boolean;
  /** Why it has no effect here. */
  noEffect?: string;
  /** What to do instead. */
  refused?: string;
  /** For the manual: where it is honoured otherwise than its tool does. */
  note?: string;
  /** Never set: it carries the type. */
  value?: Value;
}

export type Fields = Record<string, Field>;
export type ValueOf<F> = F extends Field<infer Value> ? Value : never;
type Needed = { isRequired: true };
type Shape<T extends Fields> = { [K in keyof T as T[K] extends Needed ? K : never]: ValueOf<T[K]> } & {
  [K in keyof T as T[K] extends Needed ? never : K]?: ValueOf<T[K]>;
};

export const text: Field<string> = { type: 'string' };
export const flag: Field<boolean> = { type: 'boolean' };
export const anything: Field<Json> = {};
export const oneOf = <const T extends string>(...options: T[]): Field<T> => ({ type: 'string', options });
export const listOf = <T>(each: Field<T>): Field<T[]> => ({ type: 'list', each });
export const mapOf = <T>(each: Field<T>): Field<Record<string, T>> => ({ type: 'map', each });
export const record = <T extends Fields>(fields: T): Field<Shape<T>> => ({ type: 'map', fields });
export const required = <T>(field: Field<T>): Field<T> & Needed => ({ ...field, isRequired: true });
export const noted = <F extends Field>(field: F, note: string): F => ({ ...field, note });
export const noEffect = (reason: string): Field<Json> => ({ noEffect: reason });
export const refused = (remedy: string): Field<never> => ({ refused: remedy });

/** Everything in a value that its table refuses, lacks or does not know. No message quotes a value. */
export function fieldErrors(value: Json | undefined, field: Field, path: FieldPath): FieldError[] {
  const error = (complaint: string, remedy?: string): FieldError[] => [
    { path, message: `${formatPath(path)} ${complaint}.`, remedy },
  ];
  if (value === undefined || value === null) return field.isRequired ? error('is required') : [];
  if (field.refused) return isZero(value) ? [] : error('is not supported', field.refused);
  if (!field.type) return [];
  const type = Array.isArray(value) ? 'list' : isJsonObject(value) ? 'map' : typeof value;
  if (type !== field.type) {
    const remedy = field.type === 'string' && typeof value !== 'object' ? 'Put it in quotes.' : undefined;
    return error(`must be a ${field.type}, not ${typeName(value)}`, remedy);
  }
  if (field.options && value !== '' && !field.options.includes(value as string))
    return error(`must be one of ${field.options.join(', ')}`);
  const { each, fields } = field;
  if (each) {
    const entries = Array.isArray(value) ? [...value.entries()] : Object.entries(value);
    const item = Array.isArray(value) ? required(each) : each;
    return entries.flatMap(([key, inner]) => fieldErrors(inner, item, [...path, key]));
  }
  if (!fields || !isJsonObject(value)) return [];
  const known = Object.keys(fields);
  const unknown = Object.keys(value).filter((key) => !Object.hasOwn(fields, key));
  return [
    ...unknown.map((key) => ({
      path: [...path, key],
      message: `Unknown field ${visible(key)} in ${formatPath(path)}.`,
      remedy: didYouMean(key, known) ?? `The fields there are ${known.join(', ')}.`,
    })),
    ...known.flatMap((key) => fieldErrors(value[key], fields[key] as Field, [...path, key])),
  ];
}

/** Go cannot tell these from a field that is left out, and exported objects are full of them. */
function isZero(value: Json): boolean {
  return typeof value === 'object' ? Object.keys(value ?? {}).length === 0 : !value;
}

/** A value that has passed `fieldErrors`, with no null where its table names a field. */
export function withoutNulls(value: Json | undefined, { each, fields }: Field): Json | undefined {
  if (each && Array.isArray(value)) return value.map((item) => withoutNulls(item, each) as Json);
  if (!isJsonObject(value) || !(fields || each?.type)) return value;
  const entries = Object.entries(value).filter(([, inner]) => inner !== null);
  return Object.fromEntries(entries.map(([key, inner]) => [key, withoutNulls(inner, fields?.[key] ?? each ?? {})]));
}
