import { type Dirent, readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, sep } from 'node:path';
import { pace } from '../pace.ts';
import { type EntryType, pathIn, type Tree } from './tree.ts';

export function withSlashes(path: string): string {
  return path.split(sep).join('/') || '.';
}

/** Synchronous calls read thousands of small files several times faster than promises do. */
export function folderTree(root: string): Tree {
  const listed = new Map<string, Map<string, EntryType>>();
  const list = (folder: string): Map<string, EntryType> => {
    const entries = new Map<string, EntryType>();
    for (const entry of readdirSync(join(root, folder), { withFileTypes: true })) {
      const type = submodules.has(pathIn(folder, entry.name)) ? 'submodule' : typeOf(entry);
      if (type && entry.name !== '.git') entries.set(entry.name, type);
    }
    listed.set(folder, entries);
    return entries;
  };
  const submodules = submodulesOf(root);

  return {
    entries: (folder) => listed.get(folder) ?? list(folder),
    async linkTarget(link) {
      const target = readlinkSync(join(root, link));
      return withSlashes(isAbsolute(target) ? relative(dirname(join(root, link)), target) : target);
    },
    size: (file) => statSync(`${root}/${file}`).size,
    async read(files) {
      const contents: Buffer[] = [];
      for (const file of files) {
        if (contents.push(readFileSync(`${root}/${file}`)) % 64 === 0) await pace();
      }
      return contents;
    },
    onDisk: async (path) => join(root, path),
  };
}

function typeOf(entry: Dirent): EntryType | undefined {
  if (entry.isSymbolicLink()) return 'link';
  if (entry.isDirectory()) return 'folder';
  return entry.isFile() ? 'file' : undefined;
}

/** Checked out or not, a submodule is refused here as it is in a commit, so that a plan shows what the agent will do. */
function submodulesOf(root: string): Set<string> {
  const file = join(root, '.gitmodules');
  const text = statSync(file, { throwIfNoEntry: false })?.isFile() ? readFileSync(file, 'utf8') : '';
  return new Set([...text.matchAll(/^[ \t]*path[ \t]*=[ \t]*"?([^"\r\n]+)/gm)].map(([, path = '']) => path.trim()));
}
