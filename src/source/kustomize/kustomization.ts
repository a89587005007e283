import { posix } from 'node:path';
import {
  type FieldPath,
  isJsonObject,
  type Json,
  type JsonObject,
  parseJson,
  stringifyJson,
} from '../../model/json.ts';
import { invalid, type Position, type Problem } from '../../model/problem.ts';
import { didYouMean } from '../../model/suggestion.ts';
import { visible } from '../identity.ts';
import { problemOf, SourceError } from '../source-error.ts';
import { lineFinder, normalizeLines } from '../text.ts';
import { pathIn, type Resolved, readText, resolvePath, type Tree } from '../tree/tree.ts';
import { kustomizationNames } from '../tree/walk.ts';
import { offsetOf } from '../yaml/locate.ts';
import { allValues, checkLimits, onlyDocument } from '../yaml/parse.ts';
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

export async function readKustomization(
  tree: Tree,
  file: string,
  text: string,
  amendment?: Amendment,
): Promise<Kustomization> {
  const at = (offset: number): Position => ({ file, ...lineFinder(text)(offset) });
  const document = onlyDocument(text, file);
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
  for (const key of Object.keys(result.content).filter((key) => foldCase(key).startsWith('helmchart'))) {
    const position = locate([key]);
    result.problems.push(invalid('Kustomize may not run Helm here.', position, 'Declare a HelmChart instead.'));
  }
  for (const reference of referencesIn(result.content, kustomizationFields)) {
    await follow(tree, reference, result).catch((error) => {
      result.problems.push(problemOf(error, locate(reference.path)));
    });
  }
  return result;
}

async function follow(tree: Tree, reference: Reference, result: Kustomization): Promise<void> {
  const { role, text } = reference;
  const folder = posix.dirname(result.file);
  const isInline = reference.mayBeInline && /\n|^\s*\{/.test(text);
  if (role === 'plugin') {
    const plugins = isInline
      ? readInline(text, allValues)
      : await pluginsAt(tree, await find(tree, folder, text), result, 0);
    return reference.replace(await inlinePlugins(tree, plugins, result));
  }
  if (role === 'inline' || isInline) readInline(text, checkLimits);
  if (role === 'inline') return;
  // Kustomize tries text that does not parse as a path. The added line end makes sure that it names no file.
  if (isInline) return reference.replace(`${text}\n`);

  const [, key, path = text] = role === 'content' ? (/^([^=]+)=(.+)$/s.exec(text) ?? []) : [];
  const found = await find(tree, folder, path);
  const relative = (to: string): string => `./${posix.relative(`/${folder}`, `/${to}`)}`;
  if (found.type === 'folder') {
    if (role !== 'resource') throw new SourceError(`"${path}" is a folder, where a file is needed.`);
    result.bases.push(kustomizationIn(tree, found.path));
    return reference.replace(relative(found.path));
  }
  const input = { file: found.path, role };
  result.inputs.push(input);
  reference.replace((role === 'content' ? `${key ?? posix.basename(path)}=` : '') + relative(stagedName(input)));
}

async function find(tree: Tree, folder: string, path: string): Promise<Resolved> {
  const found = remote.test(path)
    ? undefined
    : await resolvePath(tree, posix.isAbsolute(path) ? path : pathIn(folder, path));
  if (found) return found;
  if (remote.test(path) || /^(github|gitlab)\.com[/:]/.test(path)) {
    const remedy = 'Copy it into the repository, for example with "kustomize localize".';
    throw new SourceError('This is a remote address, and trimtab reads only what the commit holds.', undefined, remedy);
  }
  const parent = await resolvePath(tree, pathIn(folder, posix.dirname(path)));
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
async function pluginsAt(tree: Tree, { path, type }: Resolved, result: Kustomization, depth: number): Promise<Json[]> {
  const { path: file } = type === 'file' ? { path } : await find(tree, '.', kustomizationIn(tree, path));
  const values = allValues(normalizeLines(await readText(tree, file)), file);
  result.inlined.push(file);
  if (type === 'file') return values;
  const [content] = values;
  if (!isJsonObject(content) || !onlyLists(content) || depth > maximumPluginDepth || result.inlined.length > 1000) {
    throw new SourceError('A kustomization of generators or transformers may only list their files.', { file });
  }
  const plugins: Json[] = [];
  for (const entry of (content.resources ?? []) as string[]) {
    plugins.push(...(await pluginsAt(tree, await find(tree, path, entry), result, depth + 1)));
  }
  return plugins;
}

async function inlinePlugins(tree: Tree, plugins: Json[], result: Kustomization): Promise<string> {
  const copies = parseJson<Json[]>(stringifyJson(plugins));
  for (const plugin of copies) {
    if (!isJsonObject(plugin) || plugin.apiVersion !== 'builtin' || /List$|^Helm/.test(String(plugin.kind))) {
      const remedy = 'Use "apiVersion: builtin". For a chart, declare a HelmChart; list encrypted files as resources.';
      throw new SourceError('Kustomize runs no plug-ins here.', undefined, remedy);
    }
    for (const reference of referencesIn(plugin, pluginFields)) await follow(tree, reference, result);
  }
  return copies.map((plugin) => `---\n${stringifyJson(plugin)}\n`).join('');
}
