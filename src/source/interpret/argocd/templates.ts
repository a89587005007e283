import { type FieldPath, isJsonObject, type Json, type JsonObject, stringifyJson } from '../../../model/json.ts';
import type { ValueOf } from '../fields.ts';
import type { Foreign } from '../foreign.ts';
import type { applicationSet } from './fields.ts';
import { runTemplates, TemplateFailed } from './go-templates.ts';
import { countGenerated } from './set-limits.ts';

export type ApplicationSet = Foreign<ValueOf<typeof applicationSet>>;

/** What one element of a generator gives. Without `goTemplate` it is flat, and its values are strings. */
export type Parameters = JsonObject;

/** A copy of `template` for each set of parameters, with them in its strings and keys. */
export async function fill<T extends Json>(
  set: ApplicationSet,
  template: T,
  path: FieldPath,
  all: Parameters[],
): Promise<T[]> {
  countGenerated(set, 'bytes', all.length * stringifyJson(template).length, path);
  const counted = (value: string): string => {
    countGenerated(set, 'bytes', value.length, path);
    return value;
  };
  if (!set.spec.goTemplate) {
    const replace = (text: string, parameters: Parameters): string =>
      text.replace(/\{\{(.*?)(\}\}|$)/gs, (whole, name, end) =>
        end && Object.hasOwn(parameters, name.trim()) ? counted(String(parameters[name.trim()])) : whole,
      );
    return all.map((parameters) => mapStrings(template, path, (text) => replace(text, parameters)) as T);
  }

  const places = new Map<string, FieldPath>();
  mapStrings(template, path, (text, at) => {
    if (text.includes('{{') && !places.has(text)) places.set(text, at);
    return text;
  });
  const texts = [...places.keys()];
  const results = await runTemplates(texts, all, !set.document.sensitive).catch((error) => {
    if (!(error instanceof TemplateFailed)) throw error;
    const reason = set.document.sensitive ? '' : `: ${error.message}`;
    return set.refuse(
      places.get(texts[error.index ?? -1] ?? '') ?? path,
      `The template fails${reason}.`,
      'Correct it.',
    );
  });
  const indexes = new Map(texts.map((text, index) => [text, index]));
  const isStrict = set.spec.goTemplateOptions?.includes('missingkey=error');
  return results.map(
    (result) =>
      mapStrings(template, path, (text, at) => {
        const filled = indexes.has(text) ? counted(result[indexes.get(text) as number] ?? text) : text;
        if (isStrict && filled.includes('<no value>'))
          set.refuse(
            at,
            'The template names a parameter that an element lacks.',
            'Add it there, or use "dig" or "index".',
          );
        return filled;
      }) as T,
  );
}

function mapStrings(value: Json, path: FieldPath, change: (text: string, path: FieldPath) => string): Json {
  if (typeof value === 'string') return change(value, path);
  if (Array.isArray(value)) return value.map((item, index) => mapStrings(item, [...path, index], change));
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value).filter(([, inner]) => inner !== undefined);
  return Object.fromEntries(
    entries.map(([key, inner]) => [change(key, [...path, key]), mapStrings(inner as Json, [...path, key], change)]),
  );
}
