import { posix } from 'node:path';
import type { Json } from '../model/json.ts';
import type { Files } from '../model/repository.ts';
import { formatCount, limits } from './limits.ts';
import { SourceError } from './source-error.ts';
import { decodeText, lineFinder, normalizeLines } from './text.ts';
import { isInside, pathIn, readWithinLimits, resolvePath, type Tree } from './tree/tree.ts';
import { Fault } from './yaml/fault.ts';
import { parseYaml } from './yaml/parse.ts';

export function filesOf(tree: Tree): Files {
  const readText = async (path: string): Promise<string | undefined> => {
    const found = await resolvePath(tree, path);
    if (found?.type !== 'file') return undefined;
    const [bytes] = await readWithinLimits(tree, [found.path]);
    return decodeText(bytes as Buffer, found.path);
  };
  return {
    readText,
    list: async (folder) => (await filesBelow(tree, folder)).map(({ name }) => name).sort(),
    async pathOnDisk(path) {
      const found = await resolvePath(tree, path);
      if (!found)
        throw new SourceError(`"${path}" does not exist.`, undefined, "Paths start at the repository's root.");
      const below = found.type === 'folder' ? await filesBelow(tree, found.path) : [{ needs: [found.path] }];
      return tree.onDisk(found.path, [...new Set(below.flatMap(({ needs }) => needs))]);
    },
    async readValues(path) {
      const text = await readText(path);
      return text === undefined ? undefined : { value: singleValue(normalizeLines(text), path), sensitive: false };
    },
  };
}

/** What a file of one document holds; null if it is empty. */
export function singleValue(text: string, file: string): Json {
  const [first, second] = parseYaml(text);
  const fault = [first, second].find((document) => document instanceof Fault);
  if (fault) throw new SourceError(fault.message, { file, ...lineFinder(text)(fault.offset) }, fault.remedy);
  if (second) throw new SourceError('The file must hold one document.', { file, ...lineFinder(text)(second.offset) });
  return first instanceof Fault ? null : (first?.value ?? null);
}

/** Each file by the name that it has below the folder, with the real file and the links that it needs. */
async function filesBelow(tree: Tree, folder: string): Promise<{ name: string; needs: string[] }[]> {
  const files: { name: string; needs: string[] }[] = [];
  let visits = 0;
  const visit = async (name: string, path: string, links: string[], above: string[]): Promise<void> => {
    if (++visits > limits.files) throw new SourceError(`"${folder}" holds over ${formatCount(limits.files)} files.`);
    const found = await resolvePath(tree, path);
    if (!found) return;
    const followed = [...links, ...found.links];
    if (found.type === 'file') return void files.push({ name, needs: [...followed, found.path] });
    if (above.some((outer) => isInside(found.path, outer))) {
      throw new SourceError('The link leads round in a circle.', { file: path });
    }
    for (const entry of tree.entries(found.path).keys()) {
      await visit(pathIn(name, entry), pathIn(found.path, entry), followed, [...above, found.path]);
    }
  };
  if ((await resolvePath(tree, folder))?.type === 'folder')
    await visit(posix.join(folder, '.').replace(/\/$/, ''), folder, [], []);
  return files;
}
