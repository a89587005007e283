import { pathFromRoot } from '../tree/paths.ts';
import { resolvePath, type Tree } from '../tree/tree.ts';

/** The Kustomize components that `ignoreMissingComponents` leaves. */
export async function existing(components: string[] | undefined, folder: string, tree: Tree): Promise<string[]> {
  const all = components ?? [];
  const found = await Promise.all(
    all.map((path) => path.includes('://') || resolvePath(tree, pathFromRoot(folder, path))),
  );
  return all.filter((_, index) => found[index]);
}
