import { posix } from 'node:path';
import { canonicalJson } from '../model/json.ts';
import type { Files } from '../model/repository.ts';
import { formatCount, limits } from './limits.ts';
import { holdsCiphertext, isEncrypted, reveal, strayCiphertext, withoutSopsData } from './sops/ciphertext.ts';
import { type Decrypt, sealedDocuments } from './sops/sealed.ts';
import { SourceError } from './source-error.ts';
import { normalizeLines } from './text.ts';
import { isInside, type NamedFile, pathIn, readText, resolvePath, type Tree } from './tree/tree.ts';
import { onlyDocument } from './yaml/parse.ts';

export function filesOf(tree: Tree, decrypt: Decrypt): Files {
  const files: Files = {
    async readText(path) {
      const found = await resolvePath(tree, path);
      return found?.type === 'file' ? readText(tree, found.path) : undefined;
    },
    async list(folder) {
      if ((await resolvePath(tree, folder))?.type !== 'folder') return [];
      const below = await filesAt(tree, posix.normalize(folder).replace(/\/$/, ''));
      return below.map(({ name }) => name).sort();
    },
    async pathOnDisk(path) {
      const found = await resolvePath(tree, path);
      if (!found)
        throw new SourceError(`"${path}" does not exist.`, undefined, "Paths start at the repository's root.");
      return tree.onDisk(found.path, await filesAt(tree, found.path));
    },
    async readValues(path) {
      const written = await files.readText(path);
      if (written === undefined) return undefined;
      const text = normalizeLines(written);
      const document = onlyDocument(text, path)?.value ?? null;
      const plaintexts = isEncrypted(document) ? await decrypt(sealedDocuments(path, text)) : undefined;
      if (plaintexts?.areStandIns) return { value: undefined, sensitive: true };
      const value = plaintexts ? reveal(withoutSopsData(document), plaintexts) : document;
      if (holdsCiphertext(canonicalJson(value))) throw strayCiphertext({ file: path });
      return { value, sensitive: plaintexts !== undefined };
    },
  };
  return files;
}

/** The file at a path, or every file below it. */
async function filesAt(tree: Tree, start: string): Promise<NamedFile[]> {
  const files: NamedFile[] = [];
  let visits = 0;
  const visit = async (name: string, path: string, above: string[]): Promise<void> => {
    if (++visits > limits.files) throw new SourceError(`"${start}" holds over ${formatCount(limits.files)} files.`);
    const found = await resolvePath(tree, path);
    if (found?.type === 'file') files.push({ name, path: found.path });
    if (found?.type !== 'folder') return;
    if (above.some((outer) => isInside(found.path, outer))) {
      throw new SourceError('The link leads round in a circle.', { file: path });
    }
    for (const entry of tree.entries(found.path).keys()) {
      await visit(pathIn(name, entry), pathIn(found.path, entry), [...above, found.path]);
    }
  };
  await visit(start, start, []);
  return files;
}
