import { posix } from 'node:path';
import { type FieldPath, isJsonObject, type Json, type JsonObject } from '../../../model/json.ts';
import { merged } from '../../../model/merge-patch.ts';
import { matchesSelector } from '../../../model/selector.ts';
import { formatCount, limits } from '../../limits.ts';
import { SourceError } from '../../source-error.ts';
import { normalizeLines } from '../../text.ts';
import { filesBelow, foldersMatching, matcherOf } from '../../tree/glob.ts';
import { pathFromRoot } from '../../tree/paths.ts';
import { readText, resolvePath, type Tree } from '../../tree/tree.ts';
import { onlyDocument } from '../../yaml/parse.ts';
import type { Context } from '../context.ts';
import type { ValueOf } from '../fields.ts';
import { otherGenerators, generator as table } from './fields.ts';
import { sourceOf } from './repositories.ts';
import { countGenerated } from './set-limits.ts';
import { type ApplicationSet, fill, type Parameters } from './templates.ts';

export type Generator = ValueOf<typeof table>;
type Git = NonNullable<Generator['git']>;

interface Place {
  set: ApplicationSet;
  path: FieldPath;
  context: Context;
}

const supported = ['list', 'git', 'matrix'];

export async function parametersOf(generator: Generator, place: Place): Promise<Parameters[]> {
  const { set, path } = place;
  const [type, second] = Object.keys(generator).filter((key) => key !== 'selector');
  if (!type || second) return set.refuse(path, 'An entry needs exactly one generator.', 'Write list, git or matrix.');
  if (!supported.includes(type))
    set.refuse([...path, type], `The ${type} generator is not supported.`, otherGenerators);
  const inner = { ...place, path: [...path, type] };
  const { list, git, matrix, selector } = generator;
  const all = git
    ? await fromGit(git, inner)
    : matrix
      ? await fromMatrix(matrix.generators, inner)
      : fromList(list ?? {}, inner);
  checkRows(all, inner);
  countGenerated(set, 'rows', all.length, inner.path);
  return all.filter((parameters) => matchesSelector(selector, flattened(parameters)));
}

function checkRows({ length }: Parameters[], { set, path }: Place): void {
  if (length > limits.apps)
    set.refuse(path, `It gives more than ${formatCount(limits.apps)} rows, which is the limit.`, 'Narrow it.');
}

function fromList({ elements = [], elementsYaml }: NonNullable<Generator['list']>, { set, path }: Place): Parameters[] {
  const more = elementsYaml ? set.parse(elementsYaml, [...path, 'elementsYaml']) : [];
  if (!Array.isArray(more) || !more.every(isJsonObject))
    return set.refuse([...path, 'elementsYaml'], 'It holds no list of maps.', 'Correct it.');
  return [...elements, ...more].map((element) => (set.spec.goTemplate ? element : flattened(element)));
}

async function fromMatrix(generators: JsonObject[], place: Place): Promise<Parameters[]> {
  const { set, path } = place;
  const [first, second, third] = generators;
  if (!first || !second || third)
    return set.refuse(
      [...path, 'generators'],
      'A matrix must have exactly two generators.',
      'Nest one matrix in another.',
    );
  const of = (generator: JsonObject, index: number): Promise<Parameters[]> => {
    const at = [...path, 'generators', index];
    return parametersOf(set.checked(generator, table, at), { ...place, path: at });
  };
  const rows = await of(first, 0);
  // The second generator may use the first one's parameters. Its `values` see its own as well, so they are filled later.
  const { values, ...git } = isJsonObject(second.git) ? second.git : ({} as JsonObject);
  const filled = await fill(set, values ? { ...second, git } : second, [...path, 'generators', 1], rows);
  const all: Parameters[] = [];
  for (const [index, row] of rows.entries()) {
    const combined = (await of(filled[index] as JsonObject, 1)).map((column) => {
      const clash = Object.keys(column).find((key) => Object.hasOwn(row, key) && row[key] !== column[key]);
      if (clash && !set.spec.goTemplate)
        set.refuse(
          path,
          `Both generators give the parameter ${set.quote(clash)}.`,
          'Rename one, or set pathParamPrefix.',
        );
      return merged(column, row);
    });
    all.push(...(await withValues(combined, values, { ...place, path: [...path, 'generators', 1, 'git'] })));
    checkRows(all, place);
  }
  return all;
}

async function fromGit(git: Git, place: Place): Promise<Parameters[]> {
  const { set, path, context } = place;
  const { directories = [], files = [] } = git;
  if (directories.length === 0 && files.length === 0)
    set.refuse(path, 'It has neither directories nor files.', 'Write one.');
  const tree = await context.treeOf(sourceOf(git.repoURL, git.revision, context), { user: set.document });
  const entry = (content: JsonObject, folder: string, file?: string): Parameters => {
    const own = set.spec.goTemplate ? nestedPath(folder, file, git) : flatPath(folder, file, git);
    return { ...(set.spec.goTemplate ? content : flattened(content)), ...own };
  };
  const all: Parameters[] = [];
  if (directories.length > 0) {
    const folders = chosen(directories, (pattern) => foldersMatching(tree, pattern));
    all.push(...folders.filter((folder) => !/(^|\/)\./.test(folder)).map((folder) => entry({}, folder)));
  } else {
    const every = filesBelow(tree, '.');
    for (const file of chosen(files, (pattern) => every.filter(matcherOf(pathFromRoot(pattern)))))
      for (const content of await mapsIn(tree, file)) {
        all.push(entry(content, posix.dirname(file), posix.basename(file)));
        checkRows(all, place);
      }
  }
  return withValues(all, git.values, place);
}

function chosen(entries: NonNullable<Git['files']>, matching: (pattern: string) => string[]): string[] {
  const matches = (isExcluded: boolean): string[] =>
    entries.flatMap(({ path, exclude = false }) => (exclude === isExcluded ? matching(path) : []));
  const excluded = new Set(matches(true));
  return [...new Set(matches(false))].filter((path) => !excluded.has(path)).sort();
}

async function mapsIn(tree: Tree, file: string): Promise<JsonObject[]> {
  const found = await resolvePath(tree, file);
  const text = found?.type === 'file' ? normalizeLines(await readText(tree, found.path)) : '[]';
  const maps = [onlyDocument(text, file)?.value ?? {}].flat();
  if (maps.every(isJsonObject)) return maps;
  throw new SourceError("A git generator's file must hold a map, or a list of maps.", { file });
}

async function withValues(all: Parameters[], values: Json | undefined, { set, path }: Place): Promise<Parameters[]> {
  if (!isJsonObject(values)) return all;
  const filled = await fill(set, values, [...path, 'values'], all);
  return all.map((parameters, index) =>
    set.spec.goTemplate
      ? merged(parameters, { values: filled[index] })
      : { ...parameters, ...flattened({ values: filled[index] }) },
  );
}

function names(folder: string, file: string | undefined): Record<string, string> {
  const normalized = (name: string): string =>
    name
      .toLowerCase()
      .replace(/[^-a-z0-9.]/g, '-')
      .slice(0, 253)
      .replace(/^[-.]+|[-.]+$/g, '');
  const basename = posix.basename(folder);
  return {
    basename,
    basenameNormalized: normalized(basename),
    ...(file && { filename: file, filenameNormalized: normalized(file) }),
  };
}

function nestedPath(folder: string, file: string | undefined, { pathParamPrefix }: Git): Parameters {
  const path = { path: folder, segments: folder.split('/'), ...names(folder, file) };
  return pathParamPrefix ? { [pathParamPrefix]: { path } } : { path };
}

function flatPath(folder: string, file: string | undefined, { pathParamPrefix }: Git): Parameters {
  const name = pathParamPrefix ? `${pathParamPrefix}.path` : 'path';
  const segments = folder.split('/').map((segment, index) => [`${name}[${index}]`, segment]);
  return { [name]: folder, ...flattened({ [name]: names(folder, file) }), ...Object.fromEntries(segments) };
}

/** `{a: {b: [1]}}` as `{"a.b.0": "1"}`. */
function flattened(map: JsonObject | Json[], prefix = ''): Record<string, string> {
  const entries = Object.entries(map).flatMap(([key, value]) =>
    typeof value === 'object' && value !== null
      ? Object.entries(flattened(value, `${prefix}${key}.`))
      : [[prefix + key, String(value ?? '<nil>')]],
  );
  return Object.fromEntries(entries);
}
