import picomatch from 'picomatch';
import { pathIn, type Tree } from './tree.ts';

/** The paths that a pattern matches part by part, as in Go's `path.Match`: no wildcard crosses a slash. Sorted. */
export function pathsMatching(tree: Tree, pattern: string): { path: string; isFolder: boolean }[] {
  const parts = pattern.split('/').filter((part) => part !== '' && part !== '.');
  return parts.reduce<{ path: string; isFolder: boolean }[]>(
    (found, part) => {
      const fits = picomatch(part, { dot: true, nobrace: true, noextglob: true, nonegate: true });
      return found.flatMap(({ path, isFolder }) =>
        (isFolder ? [...tree.entries(path)] : [])
          .filter(([name]) => name !== '.git' && fits(name))
          .map(([name, type]) => ({ path: pathIn(path, name), isFolder: type === 'folder' }))
          .sort((one, other) => (one.path < other.path ? -1 : 1)),
      );
    },
    [{ path: '.', isFolder: true }],
  );
}

export function foldersMatching(tree: Tree, pattern: string): string[] {
  return pathsMatching(tree, pattern).flatMap(({ path, isFolder }) => (isFolder ? path : []));
}

/** Every file and link below a folder. No link is followed. */
export function filesBelow(tree: Tree, folder: string): string[] {
  return [...tree.entries(folder)]
    .filter(([name, type]) => name !== '.git' && type !== 'submodule')
    .flatMap(([name, type]) => (type === 'folder' ? filesBelow(tree, pathIn(folder, name)) : pathIn(folder, name)))
    .sort();
}

/** For a glob in which `*` also crosses slashes, as Argo CD's and git's do. */
export function matcherOf(pattern: string): (path: string) => boolean {
  const fits = picomatch(pattern.replace(/\*+/g, '*'), {
    bash: true,
    dot: true,
    nonegate: true,
    noextglob: true,
    fastpaths: false,
  });
  return (path) => fits(path);
}
