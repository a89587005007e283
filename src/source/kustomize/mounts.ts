import { digestText } from '../../model/digest.ts';
import type { Notice, Position } from '../../model/problem.ts';
import type { ReadContext } from '../part.ts';
import type { Reference } from '../remote/references.ts';
import { fileNameOf } from '../remote/web-origins.ts';
import { NotDownloaded, SourceError } from '../source-error.ts';
import { type EntryType, pathIn, type Tree } from '../tree/tree.ts';
import { parseRemoteAddress } from './remote-address.ts';

/** The folder below which remote files appear to a build, and in messages. */
const mountPoint = '(remote)';

/** The folder of the remote tree that a path lies in. Undefined for the repository's own files. */
function mountOf(path: string): string | undefined {
  return /^\(remote\)\/[^/]+/.exec(path)?.[0];
}

/** The repository's tree with remote ones mounted in it, so that Kustomize itself downloads nothing. */
export class Mounts {
  readonly tree: Tree;
  readonly context: ReadContext;
  readonly notices: Notice[] = [];
  /** Something has not been downloaded. */
  isIncomplete = false;
  readonly #trees = new Map<string, Tree>();

  constructor(context: ReadContext) {
    this.context = context;
    const own = context.tree;
    const route = (path: string): [Tree, string] => {
      const mount = mountOf(path);
      return mount ? [this.#trees.get(mount) as Tree, path.slice(mount.length + 1) || '.'] : [own, path];
    };
    const at =
      <T>(ask: (tree: Tree, path: string) => T) =>
      (path: string): T =>
        ask(...route(path));
    const entries = (folder: string): ReadonlyMap<string, EntryType> => {
      if (folder === '.') return new Map([...own.entries('.'), [mountPoint, 'folder']]);
      if (folder !== mountPoint) return at((tree, path) => tree.entries(path))(folder);
      return new Map([...this.#trees.keys()].map((mount) => [mount.slice(mountPoint.length + 1), 'folder']));
    };
    const read = async (files: string[]): Promise<Buffer[]> => {
      const contents = new Map<string, Buffer>();
      for (const mount of new Set(files.map(mountOf))) {
        const those = files.filter((file) => mountOf(file) === mount);
        const bytes = await route(mount ?? '.')[0].read(those.map((file) => route(file)[1]));
        for (const [index, file] of those.entries()) contents.set(file, bytes[index] as Buffer);
      }
      return files.map((file) => contents.get(file) as Buffer);
    };
    this.tree = {
      ...own,
      entries,
      read,
      size: at((tree, path) => tree.size(path)),
      linkTarget: at((tree, path) => tree.linkTarget(path)),
    };
  }

  /** Gives the folder at which the tree appears. */
  mount(name: string, tree: Tree): string {
    const readable = name.replace(/^[a-z]+:\/\/|^[\w.-]+@/, '').replace(/[^\w.@-]+/g, '_');
    const folder = pathIn(mountPoint, `${readable.slice(0, 120)}_${digestText(name).slice(0, 8)}`);
    this.#trees.set(folder, tree);
    return folder;
  }

  /** As `mount`. Undefined, with a notice, if nothing may be downloaded. */
  async download(name: string, reference: Reference, position: Position): Promise<string | undefined> {
    try {
      return this.mount(name, await this.context.remotes.open(name, reference));
    } catch (error) {
      if (!(error instanceof NotDownloaded)) throw error;
      this.isIncomplete = true;
      this.notices.push({ message: `Left out: ${error.message}`, position });
      return undefined;
    }
  }

  /** The folder in which to look for a remote address, and its path from there. */
  async locate(
    address: string,
    mayBeFolder: boolean,
    position: Position,
  ): Promise<[folder: string, path: string] | undefined> {
    const { reference, path } = parseRemoteAddress(address, mayBeFolder);
    // The query of a signed URL is a credential.
    const withoutQuery = address.replace(/\?.*/s, (query) => `?${digestText(query).slice(0, 8)}`);
    const name = 'git' in reference ? `${reference.git}@${reference.ref ?? 'HEAD'}` : withoutQuery;
    const folder = await this.download(name, reference, position);
    return folder ? [folder, path ?? fileNameOf(address)] : undefined;
  }

  /** A remote base must not reach this repository's files, which may be decrypted. */
  checkStaysInside(folder: string, path: string): void {
    if (mountOf(folder) === mountOf(path) && path !== mountPoint) return;
    throw new SourceError('The path leads out of the repository that it is written in.');
  }
}
