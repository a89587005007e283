import { type FieldPath, formatPath, isJsonObject, type Json, type JsonObject } from '../model/json.ts';

export interface FieldError {
  path: FieldPath;
  message: string;
  remedy?: string;
}

export const ignoreHint = 'If the file is no manifest, list it in .trimtabignore.';

const identityKeys = ['apiVersion', 'kind'];
const lettersOf = (key: string): string => key.toLowerCase().replace(/[^a-z]/g, '');
const spellingOf = (map: JsonObject, key: string): string | undefined =>
  Object.keys(map).find((written) => lettersOf(written) === key.toLowerCase());

/** Whether its author meant it as a manifest. Skipping such a document would prune the object. */
export function resemblesManifest(value: Json): boolean {
  if (typeof value === 'string') return /\b(apiVersion|kind)\s*[:=：]/i.test(value);
  if (Array.isArray(value)) return value.some((item) => isJsonObject(item) && spellingOf(item, 'apiVersion'));
  return isJsonObject(value) && ('kind' in value || identityKeys.some((key) => spellingOf(value, key)));
}

/** Why a document does not say what kind of object it is. */
export function kindErrors(value: Json): FieldError[] {
  if (Array.isArray(value)) {
    return [{ path: [], message: 'The document is a list.', remedy: 'Separate objects with "---", or use a List.' }];
  }
  if (!isJsonObject(value)) {
    return [{ path: [], message: 'The document is no map.', remedy: 'Write each field as "key: value".' }];
  }
  const fieldErrors = identityKeys.flatMap((key) => keyFlaw(value, key) ?? []);
  if (fieldErrors.length > 0 && !resemblesManifest(value)) {
    return [{ path: [], message: 'The document has no apiVersion and no kind.', remedy: 'Look for a stray "---".' }];
  }
  return fieldErrors;
}

function keyFlaw(map: JsonObject, key: string): FieldError | undefined {
  const value = map[key];
  if (typeof value === 'string' && value !== '') return undefined;
  if (value !== undefined) return { path: [key], message: `${key} must be a string that is not empty.` };
  const written = spellingOf(map, key);
  if (written)
    return { path: [written], message: `Unknown field ${visible(written)}.`, remedy: `Did you mean "${key}"?` };
  return { path: [], message: `The document has no ${key}.`, remedy: `Add it. ${ignoreHint}` };
}

/** In quotes, with no-break spaces and other invisible characters spelt out. */
export function visible(text: string): string {
  return JSON.stringify(text).replace(
    /(?! )[\p{Z}\p{C}]/gu,
    (character) => `\\u${character.codePointAt(0)?.toString(16).padStart(4, '0')}`,
  );
}

/** Why an object cannot be told from others, or labelled. Until it is known whether they are substituted, variables pass. */
export function metadataErrors(object: JsonObject, mayHoldVariables = false): FieldError[] {
  const { metadata, kind } = object;
  if (kind === 'List') return [{ path: ['items'], message: 'A List needs "items", which is a list.' }];
  if (!isJsonObject(metadata) || metadata.name === undefined || metadata.name === null || metadata.name === '') {
    return [{ path: ['metadata'], message: `The ${kind} has no metadata.name.`, remedy: nameRemedy(object) }];
  }
  const fieldErrors = ['name', 'namespace'].flatMap((field) => nameErrors(metadata, field, mayHoldVariables));
  for (const field of ['labels', 'annotations']) {
    const map = metadata[field] ?? {};
    if (!isJsonObject(map))
      fieldErrors.push({ path: ['metadata', field], message: `metadata.${field} must be a map.` });
    else for (const key in map) fieldErrors.push(...stringErrors(map[key], ['metadata', field, key]));
  }
  return fieldErrors;
}

function nameRemedy(object: JsonObject): string {
  const { metadata } = object;
  if (isJsonObject(metadata) && metadata.generateName) {
    return 'generateName would make a new object on every sync: give it a name, or make it a hook.';
  }
  const written = isJsonObject(metadata) ? spellingOf(metadata, 'name') : spellingOf(object, 'metadata');
  if (written && written !== 'name' && written !== 'metadata') return `Check the spelling of ${visible(written)}.`;
  return metadata === undefined ? `Add one. ${ignoreHint}` : 'Add one, or check the indentation.';
}

function nameErrors(metadata: JsonObject, field: string, mayHoldVariables: boolean): FieldError[] {
  const [value, path] = [metadata[field], ['metadata', field]];
  if (typeof value !== 'string') return stringErrors(value, path);
  return /[/%]|^\.\.?$/.test(mayHoldVariables ? value.replace(/\$\{[^}]*\}/g, 'x') : value)
    ? [{ path, message: `${formatPath(path)} cannot hold "/" or "%", or be dots.` }]
    : [];
}

function stringErrors(value: Json | undefined, path: FieldPath): FieldError[] {
  if (typeof value === 'string' || value === undefined || value === null) return [];
  return [
    { path, message: `${formatPath(path)} must be a string, not ${typeName(value)}.`, remedy: 'Put it in quotes.' },
  ];
}

export function typeName(value: unknown): string {
  if (value === null) return 'empty';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'a map';
  return typeof value === 'bigint' ? 'a number' : `a ${typeof value}`;
}
