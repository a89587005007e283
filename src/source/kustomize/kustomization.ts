import { posix } from 'node:path';
import {
  type FieldPath,
  isJsonObject,
  type Json,
  type JsonObject,
  parseJson,
  stringifyJson,
  valueAt,
} from '../../model/json.ts';
import { invalid, type Position, type Problem } from '../../model/problem.ts';
import { didYouMean } from '../../model/suggestion.ts';
import { type ContentCache, contentKey } from '../content-cache.ts';
import { visible } from '../identity.ts';
import { problemOf, SourceError } from '../source-error.ts';
import { lineFinder, normalizeLines } from '../text.ts';
import { pathIn, type Resolved, readText, resolvePath, type Tree } from '../tree/tree.ts';
import { kustomizationNames } from '../tree/walk.ts';
import { offsetOf } from '../yaml/locate.ts';
import { allValues, checkLimits, onlyDocument, type YamlDocument } from '../yaml/parse.ts';
import type { Mounts } from './mounts.ts';
import { foldCase, kustomizationFields, pluginFields, type Reference, type Role, referencesIn } from './references.ts';

export interface Input {
  file: string;
  role: Exclude<Role, 'plugin' | 'inline'>;
}

export interface Kustomization {
  file: string;
  /** What Kustomize is given: each path is checked, passes through no link, and is that of `stagedName`. */
  content: JsonObject;
  /** The kustomizations that it includes. */
  bases: string[];
  inputs: Input[];
  /** Files that were written into `content`. */
  inlined: string[];
  problems: Problem[];
  /** It has remote addresses or charts, which have yet to be followed. */
  isIncomplete?: boolean;
  locate(path: FieldPath): Position;
}

/** What a declaration adds to a kustomization. */
export interface Amendment {
  apply(content: JsonObject): JsonObject;
  /** Where an added field is written. Undefined for one that `content` had. */
  locate(path: FieldPath, content: JsonObject): Position | undefined;
}

const header = ['apiVersion', 'kind'];
const remote = /^([a-z][\w+.-]*:\/\/|git::|[\w.-]+@[\w.-]+:)/i;
/** In the place of a remote address that is not followed. Kustomize must never see one. */
const leftOut = './(left out)';
const maximumPluginDepth = 10;

/** A file may have several roles, and is prepared differently for each. */
export function stagedName({ file, role }: Input): string {
  return role === 'content' || role === 'variables' ? `${file}~${role}` : file;
}

/** It only lists what it includes, and changes none of it. */
export function onlyLists(content: JsonObject): boolean {
  const isList = (value: Json | undefined): boolean =>
    value === null || (Array.isArray(value) && value.every((item) => typeof item === 'string' && item !== ''));
  return Object.entries(content).every(([key, value]) =>
    key === 'resources' ? isList(value) : key === 'apiVersion' || (key === 'kind' && value === 'Kustomization'),
  );
}

export interface Source {
  tree: Tree;
  cache?: ContentCache;
}

function parsed(text: string, file: string, cache: ContentCache | undefined): YamlDocument | undefined {
  const key = contentKey('kustomization', text);
  const cached = cache?.get<{ json: string }>(key);
  if (cached) return parseJson<YamlDocument>(cached.json);
  const document = onlyDocument(text, file);
  // A generator or a patch may hold a Secret's values.
  if (document)
    cache?.set(key, { json: stringifyJson(document) }, /secretGenerator|\bSecret\b|\b(string)?data\b/i.test(text));
  return document;
}

export async function readKustomization(
  { tree, cache }: Source,
  file: string,
  text: string,
  amendment?: Amendment,
  mounts?: Mounts,
): Promise<Kustomization> {
  const at = (offset: number): Position => ({ file, ...lineFinder(text)(offset) });
  const document = parsed(text, file, cache);
  if (!isJsonObject(document?.value) || Object.keys(document.value).every((key) => header.includes(key))) {
    throw new SourceError('The kustomization is empty.', { file }, 'If that is meant, write "resources: []".');
  }
  const written = document.value;
  const locate = (path: FieldPath): Position =>
    amendment?.locate(path, written) ?? at(offsetOf(text, document.start, path));
  const result: Kustomization = { file, content: {}, bases: [], inputs: [], inlined: [], problems: [], locate };
  // A copy, since aliases share their values and references are rewritten in place.
  result.content = parseJson<JsonObject>(stringifyJson(amendment?.apply(written) ?? written));
  for (const { key, offset } of document.repeatedKeys) {
    result.problems.push(invalid(`The key ${visible(key)} is written twice.`, at(offset), 'Merge the two.'));
  }
  const reading = { tree, result, mounts };
  const failsAt = (path: FieldPath) => (error: unknown) => void result.problems.push(problemOf(error, locate(path)));
  const strays = Object.keys(result.content).filter(
    (key) => foldCase(key).startsWith('helmchart') && key !== 'helmCharts',
  );
  for (const key of strays) result.problems.push(invalid(`${key} is not read.`, locate([key]), 'Write helmCharts.'));
  for (const reference of referencesIn(result.content, kustomizationFields)) {
    await follow(reading, reference).catch(failsAt(reference.path));
  }
  for (const [key, list] of Object.entries(result.content)) {
    if (Array.isArray(list)) result.content[key] = list.filter((item) => item !== leftOut);
  }
  const { helmCharts = null, helmGlobals: _, ...rest } = result.content;
  if (helmCharts !== null) {
    if (!Array.isArray(helmCharts)) throw new SourceError('helmCharts must be a list.', locate(['helmCharts']));
    const rendered: string[] = [];
    for (const index of helmCharts.keys()) {
      const path = await addChart(reading, index).catch(failsAt(['helmCharts', index]));
      if (path) rendered.push(path);
    }
    result.content = { ...rest, resources: [...[rest.resources ?? []].flat(), ...rendered] };
  }
  return result;
}

interface Reading {
  tree: Tree;
  result: Kustomization;
  mounts?: Mounts;
}

/** Gives the chart's output as an entry for `resources`. */
async function addChart(reading: Reading, index: number): Promise<string | undefined> {
  const { result, mounts } = reading;
  const folder = posix.dirname(result.file);
  if (!mounts) {
    result.isIncomplete = true;
    const chart = valueAt(result.content, ['helmCharts', index]);
    for (const path of [valueAt(chart, ['valuesFile']), valueAt(chart, ['additionalValuesFiles'])].flat()) {
      const found = typeof path === 'string' && (await find(reading, folder, path, ['helmCharts', index]));
      if (found) result.inlined.push(found.path);
    }
    return undefined;
  }
  const { renderHelmChart } = await import('./helm-charts.ts');
  const base = await renderHelmChart(
    result,
    index,
    mounts,
    async (path, field) => (await find(reading, folder, path, field))?.path,
  );
  if (base) result.bases.push(kustomizationIn(mounts.tree, base));
  return base && relativeTo(folder, base);
}

function relativeTo(folder: string, path: string): string {
  return `./${posix.relative(`/${folder}`, `/${path}`)}`;
}

async function follow(reading: Reading, reference: Reference): Promise<void> {
  const { tree, result } = reading;
  const { role, text } = reference;
  const folder = posix.dirname(result.file);
  const isInline = reference.mayBeInline && /\n|^\s*\{/.test(text);
  if (role === 'plugin') {
    const plugins = isInline ? readInline(text, allValues) : await pluginsAt(reading, folder, text, reference.path, 0);
    return reference.replace(await inlinePlugins(reading, plugins));
  }
  if (role === 'inline' || isInline) readInline(text, checkLimits);
  if (role === 'inline') return;
  // Kustomize tries text that does not parse as a path. The added line end makes sure that it names no file.
  if (isInline) return reference.replace(`${text}\n`);

  const [, key, path = text] = role === 'content' ? (/^([^=]+)=(.+)$/s.exec(text) ?? []) : [];
  const found = await find(reading, folder, path, reference.path, role === 'resource');
  if (!found) return reference.replace(leftOut);
  const relative = (to: string): string => relativeTo(folder, to);
  if (found.type === 'folder') {
    if (role !== 'resource') throw new SourceError(`"${path}" is a folder, where a file is needed.`);
    result.bases.push(kustomizationIn(tree, found.path));
    return reference.replace(relative(found.path));
  }
  const input = { file: found.path, role };
  result.inputs.push(input);
  reference.replace((role === 'content' ? `${key ?? posix.basename(path)}=` : '') + relative(stagedName(input)));
}

/** Undefined for a remote address that is not followed now. */
async function find(
  reading: Reading,
  from: string,
  written: string,
  field: FieldPath,
  mayBeFolder = false,
): Promise<Resolved | undefined> {
  const { tree, result, mounts } = reading;
  const look = (folder: string, path: string): Promise<Resolved | undefined> =>
    resolvePath(tree, posix.isAbsolute(path) ? path : pathIn(folder, path));
  const isRemote = remote.test(written) || (/^(github|gitlab)\.com[/:]/.test(written) && !(await look(from, written)));
  result.isIncomplete ||= isRemote && !mounts;
  const place = isRemote ? await mounts?.locate(written, mayBeFolder, result.locate(field)) : [from, written];
  if (!place) return undefined;
  const [folder = '', path = ''] = place;
  const found = await look(folder, path);
  if (found) {
    mounts?.checkStaysInside(folder, found.path);
    return found;
  }
  const parent = await resolvePath(tree, pathIn(folder, posix.dirname(path)));
  if (parent) mounts?.checkStaysInside(folder, parent.path);
  const siblings = parent?.type === 'folder' ? tree.entries(parent.path).keys() : [];
  throw new SourceError(`${visible(path)} does not exist.`, undefined, didYouMean(posix.basename(path), siblings));
}

export function kustomizationIn(tree: Tree, folder: string): string {
  const [name, second] = kustomizationNames.filter((candidate) => tree.entries(folder).has(candidate));
  if (!name) throw new SourceError(`The folder ${folder} has no kustomization.yaml.`);
  if (second) throw new SourceError(`The folder ${folder} has both ${name} and ${second}.`, undefined, 'Remove one.');
  return pathIn(folder, name);
}

/** A fault's place within the text is of no use: it is reported at the field that holds the text. */
function readInline<T>(text: string, read: (text: string, file: string) => T): T {
  try {
    return read(normalizeLines(text), '');
  } catch (error) {
    const { message, remedy } = problemOf(error);
    throw new SourceError(message, undefined, remedy);
  }
}

/** The settings of generators or transformers, from a file or from a folder whose kustomization lists such files. */
async function pluginsAt(
  reading: Reading,
  folder: string,
  written: string,
  field: FieldPath,
  depth: number,
): Promise<Json[]> {
  const { tree, result } = reading;
  const found = await find(reading, folder, written, field, true);
  if (!found) return [];
  const { path, type } = found;
  const file =
    type === 'file'
      ? path
      : ((await find(reading, path, posix.basename(kustomizationIn(tree, path)), field))?.path as string);
  const values = allValues(normalizeLines(await readText(tree, file)), file);
  result.inlined.push(file);
  if (type === 'file') return values;
  const [content] = values;
  if (!isJsonObject(content) || !onlyLists(content) || depth > maximumPluginDepth || result.inlined.length > 1000) {
    throw new SourceError('A kustomization of generators or transformers may only list their files.', { file });
  }
  const plugins: Json[] = [];
  for (const entry of (content.resources ?? []) as string[]) {
    plugins.push(...(await pluginsAt(reading, path, entry, field, depth + 1)));
  }
  return plugins;
}

async function inlinePlugins(reading: Reading, plugins: Json[]): Promise<string> {
  const copies = parseJson<Json[]>(stringifyJson(plugins));
  for (const plugin of copies) {
    if (!isJsonObject(plugin) || plugin.apiVersion !== 'builtin' || /List$|^Helm/.test(String(plugin.kind))) {
      const remedy = 'Use "apiVersion: builtin". For a chart, declare a HelmChart; list encrypted files as resources.';
      throw new SourceError('Kustomize runs no plug-ins here.', undefined, remedy);
    }
    for (const reference of referencesIn(plugin, pluginFields)) await follow(reading, reference);
  }
  return copies.map((plugin) => `---\n${stringifyJson(plugin)}\n`).join('');
}
