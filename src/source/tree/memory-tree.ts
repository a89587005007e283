import { hash } from 'node:crypto';
import { join, posix } from 'node:path';
import { digestOf } from '../../model/digest.ts';
import { exportedFolder } from './exports.ts';
import type { EntryType, Tree } from './tree.ts';

/** A tree of these files, by their normalised paths. It has no links. */
export function memoryTree(files: ReadonlyMap<string, Buffer>): Tree {
  const folders = new Map<string, Map<string, EntryType>>();
  for (const file of files.keys()) {
    for (let path = file, isNew = true; path !== '.' && isNew; path = posix.dirname(path)) {
      const parent = posix.dirname(path);
      isNew = !folders.has(parent);
      const type = folders.has(path) ? 'folder' : 'file';
      folders.set(parent, (folders.get(parent) ?? new Map()).set(posix.basename(path), type));
    }
  }
  const bytesOf = (file: string): Buffer => files.get(file) as Buffer;
  return {
    entries: (folder) => folders.get(folder) ?? new Map(),
    linkTarget: async () => '.',
    size: (file) => bytesOf(file).length,
    read: async (wanted) => wanted.map(bytesOf),
    async onDisk(path, named) {
      const key = digestOf([path, named.map((file) => [file.name, hash('sha256', bytesOf(file.path))])]);
      return join(await exportedFolder(key, async () => named.map((file) => [file.name, bytesOf(file.path)])), path);
    },
  };
}
