import { posix } from 'node:path';
import { formatBytes, limits } from '../limits.ts';
import { SourceError } from '../source-error.ts';
import { decodeText } from '../text.ts';

export type EntryType = 'file' | 'folder' | 'link' | 'submodule';

/** A folder on disk or a commit. Paths are relative to the root, which is `.`, and pass through no link. */
export interface Tree {
  entries(folder: string): ReadonlyMap<string, EntryType>;
  linkTarget(link: string): Promise<string>;
  size(file: string): number;
  read(files: string[]): Promise<Buffer[]>;
  /** Where a file or folder can be found on disk, given the files that it holds. */
  onDisk(path: string, files: NamedFile[]): Promise<string>;
}

/** A file, and the path by which it was reached, which may pass through links. */
export interface NamedFile {
  name: string;
  path: string;
}

export interface Version {
  revision?: string;
  dirty?: boolean;
}

export interface Opened {
  tree: Tree;
  root: string;
  /** The folder that was asked for, relative to the root. */
  folder: string;
  /** Takes the files that were read, and the saved plans among them. */
  version(read: string[], savedPlans: string[]): Promise<Version>;
}

export interface Resolved {
  path: string;
  type: 'file' | 'folder';
}

const maximumLinks = 40;

export function pathIn(folder: string, name: string): string {
  return folder === '.' ? name : `${folder}/${name}`;
}

export function isInside(folder: string, path: string): boolean {
  return folder === '.' || path === folder || path.startsWith(`${folder}/`);
}

/** Follows a path as the operating system would. Undefined when nothing is there; throws when it leaves the root. */
export async function resolvePath(tree: Tree, path: string): Promise<Resolved | undefined> {
  const found: Resolved = { path: '.', type: 'folder' };
  const links: string[] = [];
  const ahead = path.split('/');
  if (posix.isAbsolute(path)) throw outside(path);
  for (let name = ahead.shift(); name !== undefined; name = ahead.shift()) {
    if (found.type !== 'folder') return undefined;
    if (name === '' || name === '.') continue;
    if (name === '..') {
      if (found.path === '.') throw outside(path, links.at(-1));
      found.path = posix.dirname(found.path);
      continue;
    }
    const [next, type] = [pathIn(found.path, name), tree.entries(found.path).get(name)];
    if (type === undefined) return undefined;
    if (type === 'submodule') throw submodule(next);
    if (type !== 'link') Object.assign(found, { path: next, type });
    else ahead.unshift(...(await follow(tree, next, links)).split('/'));
  }
  return found;
}

async function follow(tree: Tree, link: string, followed: string[]): Promise<string> {
  if (followed.push(link) > maximumLinks) throw new SourceError('The link leads round in a circle.', { file: link });
  const target = await tree.linkTarget(link);
  if (posix.isAbsolute(target)) throw outside(link, link);
  return target;
}

function outside(path: string, link?: string): SourceError {
  if (!link)
    return new SourceError(
      `"${path}" is outside the repository.`,
      undefined,
      "Its root is git's, or without git the folder that was named.",
    );
  return new SourceError('The link leads out of the repository.', { file: link }, 'Copy the files in instead.');
}

export function submodule(file: string): SourceError {
  const remedy = 'Commit its files to this repository, or list it in .trimtabignore.';
  return new SourceError('This is a git submodule, and trimtab reads none.', { file }, remedy);
}

/** Reads files, unless they are past the limits of size. */
export async function readWithinLimits(tree: Tree, files: string[]): Promise<Buffer[]> {
  let total = 0;
  for (const file of files) {
    const size = tree.size(file);
    total += size;
    if (size > limits.fileBytes) {
      const message = `The file is past the size limit of ${formatBytes(limits.fileBytes)}.`;
      throw new SourceError(message, { file }, 'Split it, or list it in .trimtabignore.');
    }
    if (total > limits.totalBytes) {
      const message = `Together the files are past the size limit of ${formatBytes(limits.totalBytes)}.`;
      throw new SourceError(message, { file }, 'Split them over several Installations.');
    }
  }
  return tree.read(files);
}

/** For a command that goes through the same files several times. */
export function readingOnce(tree: Tree): Tree {
  const known = new Map<string, Buffer>();
  return {
    ...tree,
    size: (file) => known.get(file)?.length ?? tree.size(file),
    async read(files) {
      const unread = files.filter((file) => !known.has(file));
      for (const [index, bytes] of (await tree.read(unread)).entries()) known.set(unread[index] as string, bytes);
      return files.map((file) => known.get(file) as Buffer);
    },
  };
}

export async function readText(tree: Tree, file: string): Promise<string> {
  const [bytes] = await readWithinLimits(tree, [file]);
  return decodeText(bytes as Buffer, file);
}

/** Stands for files that could not be had. */
export function unreadableTree(reason: Error): Tree {
  const fail = (): never => {
    throw reason;
  };
  return { entries: fail, linkTarget: fail, size: fail, read: fail, onDisk: fail };
}
