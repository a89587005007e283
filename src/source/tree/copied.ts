import { posix } from 'node:path';
import picomatch from 'picomatch';
import { isJsonObject, type JsonObject, stringifyJson } from '../../model/json.ts';
import { mergedValues } from '../../model/merge-patch.ts';
import { TrimtabError } from '../../model/problem.ts';
import { SourceError } from '../source-error.ts';
import { decodeLines } from '../text.ts';
import { onlyDocument } from '../yaml/parse.ts';
import { filesBelow, pathsMatching } from './glob.ts';
import { memoryTree } from './memory-tree.ts';
import { pathFromRoot } from './paths.ts';
import { readWithinLimits, resolvePath, type Tree } from './tree.ts';

/** One step of putting files together, as in Flux's ArtifactGenerator. */
export interface Copy {
  from: string;
  to: string;
  exclude?: string[];
  /** A YAML file is merged into one that is there already, as Helm merges values. */
  merge?: boolean;
}

/** A step that copies nothing. */
export class CopyFailed extends TrimtabError {
  readonly index: number;

  constructor(index: number, message: string) {
    super(message, "Name files or a folder, from the source's root.");
    this.index = index;
  }
}

/** By each path of the result, the files that make it: one, or those that are merged. */
export async function copiedFiles(tree: Tree, steps: Copy[]): Promise<Map<string, string[]>> {
  const files = new Map<string, string[]>();
  for (const [index, step] of steps.entries()) {
    const pairs = await pairsOf(tree, step, files);
    if (pairs.length === 0) throw new CopyFailed(index, `There is nothing to copy at "${step.from}".`);
    for (const [from, to] of pairs) {
      const found = await resolvePath(tree, from);
      if (found?.type === 'file') files.set(to, [...((step.merge && files.get(to)) || []), found.path]);
    }
  }
  return files;
}

/** As `cp -r` does it, except that a glob's matches keep their whole paths unless it ends in `/**`. */
async function pairsOf(
  tree: Tree,
  { from, to, exclude = [] }: Copy,
  before: Map<string, unknown>,
): Promise<[string, string][]> {
  const isGlob = /[*?[\]]/.test(from);
  const source = isGlob ? undefined : await resolvePath(tree, pathFromRoot(from));
  const matches = isGlob
    ? pathsMatching(tree, from)
    : source
      ? [{ path: source.path, isFolder: source.type === 'folder' }]
      : [];
  const base = pathFromRoot(isGlob ? from.replace(/(^|\/)[^/]*[*?[\]].*/, '') : from);
  const isExcluded =
    exclude.length > 0
      ? picomatch(
          exclude.flatMap((one) => [one, `${one}/**`]),
          { dot: true },
        )
      : () => false;
  const isIntoFolder = to.endsWith('/') || [...before.keys()].some((file) => file.startsWith(`${pathFromRoot(to)}/`));

  return matches.flatMap(({ path, isFolder }) => {
    const prefix = from.endsWith('/**') ? `${pathFromRoot(from.slice(0, -3))}/` : '';
    const name = isGlob
      ? path.slice(path.startsWith(prefix) ? prefix.length : 0)
      : isFolder || isIntoFolder
        ? posix.basename(pathFromRoot(from))
        : '';
    return (isFolder ? filesBelow(tree, path) : [path])
      .filter(
        (file) =>
          ![file, posix.relative(`/${base}`, `/${file}`), posix.basename(file)].some((one) => one && isExcluded(one)),
      )
      .map((file): [string, string] => [file, pathFromRoot(to, name, posix.relative(`/${path}`, `/${file}`))]);
  });
}

export async function copiedTree(tree: Tree, files: ReadonlyMap<string, string[]>): Promise<Tree> {
  const origins = [...new Set([...files.values()].flat())];
  const read = await readWithinLimits(tree, origins);
  const bytes = new Map(origins.map((file, index) => [file, read[index] as Buffer]));
  const mapIn = (file: string): JsonObject => {
    const value = onlyDocument(decodeLines(bytes.get(file) as Buffer, file), file)?.value ?? {};
    if (isJsonObject(value)) return value;
    throw new SourceError('A file that is merged must hold a map.', { file });
  };
  const contentOf = (parts: string[]): Buffer =>
    parts.length === 1
      ? (bytes.get(parts[0] as string) as Buffer)
      : Buffer.from(stringifyJson(parts.map(mapIn).reduce(mergedValues), 2));
  return memoryTree(new Map([...files].map(([path, parts]) => [path, contentOf(parts)])));
}
