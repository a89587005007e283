import type { Part, ReadContext } from './part.ts';
import { readPlainFiles } from './plain-files.ts';
import { pathIn, readWithinLimits, type Tree } from './tree/tree.ts';

/** The files of a folder that may hold an Installation with `interpret`. */
export async function interpretingFiles(tree: Tree, files: string[]): Promise<string[]> {
  const texts = (await readWithinLimits(tree, files)).map(String);
  return files.filter((_, index) =>
    [/\btrimtab\.dev\//, /\bInstallation\b/, /\binterpret["']?\s*:/].every((sign) => sign.test(texts[index] ?? '')),
  );
}

export function documentFilesIn(tree: Tree, folder: string): string[] {
  return [...tree.entries(folder)].flatMap(([name, type]) =>
    type === 'file' && /\.(ya?ml|json)$/i.test(name) ? pathIn(folder, name) : [],
  );
}

/** An Installation with `interpret` is one added file, so the kustomization or the chart beside it need not list it. */
export async function readUnlisted(
  folder: string,
  read: string[],
  context: ReadContext,
): Promise<{ parts: Part[]; files: string[] }> {
  const unread = documentFilesIn(context.tree, folder).filter((file) => !read.includes(file));
  const files = await interpretingFiles(context.tree, unread);
  return { parts: await readPlainFiles(files, context), files };
}
