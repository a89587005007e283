import { posix } from 'node:path';
import { matcherOf } from '../tree/glob.ts';
import type { Selection } from '../tree/walk.ts';
import type { AppDeclaration } from './context.ts';

/** Which files below an App's folder are read as manifests. */
export function selectionOf({ value: { spec } }: AppDeclaration, folder: string): Selection | undefined {
  if (!spec.directory) return undefined;
  const { recurse = true, include, exclude, ignore, ignoreFile } = spec.directory;
  const [isIncluded, isExcluded] = [include, exclude].map((pattern) => (pattern ? matcherOf(pattern) : undefined));
  return {
    ignore,
    ignoreFile,
    skips(path, isFolder) {
      if (isFolder) return !recurse;
      const below = posix.relative(`/${folder}`, `/${path}`);
      return (isIncluded && !isIncluded(below)) || !!isExcluded?.(below);
    },
  };
}
