import { setImmediate } from 'node:timers/promises';
import type { Tree } from './tree.ts';

/** For many readers at once. Each read from a commit starts a process, so those of one turn are made as one. */
export function coalescingReads(tree: Tree): Tree {
  let next: { files: string[]; contents: Promise<Buffer[]> } | undefined;
  const gather = async (files: string[]): Promise<Buffer[]> => {
    await setImmediate();
    next = undefined;
    return tree.read(files);
  };
  return {
    ...tree,
    async read(wanted) {
      if (wanted.length === 0) return [];
      if (!next) {
        const files: string[] = [];
        next = { files, contents: gather(files) };
      }
      const { files, contents } = next;
      const start = files.length;
      for (const file of wanted) files.push(file);
      // One reader's unreadable file must not fail the others.
      return contents.then(
        (all) => all.slice(start, start + wanted.length),
        () => tree.read(wanted),
      );
    },
  };
}
