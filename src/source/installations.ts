import { posix } from 'node:path';
import type { DataFileOwner } from '../model/repository.ts';
import { isInstallation } from './declarations.ts';
import { readGraph } from './kustomize/graph.ts';
import type { Kustomization } from './kustomize/kustomization.ts';
import { parseFile } from './parsed-file.ts';
import { problemOf } from './source-error.ts';
import { decodeLines } from './text.ts';
import { isInside, type Opened, readWithinLimits, type Tree } from './tree/tree.ts';
import { findManifests } from './tree/walk.ts';
import { documentFilesIn, interpretingFiles } from './unlisted.ts';

/** The folders at or below the opened one that each are the PATH of an Installation. Never empty. */
export async function installationFolders({ tree, folder }: Opened, modules: DataFileOwner[]): Promise<string[]> {
  try {
    const { plain, built, interpreting } = await search(tree, folder, modules);
    // A single Installation may stand anywhere among its manifests, unless those are another tool's.
    if (built.length === 0 && plain.length <= 1 && interpreting.length === 0) return [folder];
    return [...new Set([...plain, ...built, ...interpreting])].sort();
  } catch (error) {
    // The error is ignored here: loading the folder meets it again, and reports it.
    problemOf(error);
    return [folder];
  }
}

async function search(
  tree: Tree,
  folder: string,
  modules: DataFileOwner[],
): Promise<Record<'plain' | 'built' | 'interpreting', string[]>> {
  const { files, kustomizations, dataFolders } = await findManifests(tree, folder, { modules, nested: true });
  const { builds, used, problems } = await readGraph({ tree }, kustomizations);
  // Only kustomizations that include each other in a cycle leave no root to build.
  if (builds.length === 0 && problems.length > 0) return { plain: [], built: [], interpreting: [] };
  const resourcesOf = (build: Kustomization[]): string[] =>
    build.flatMap(({ inputs }) => inputs.filter(({ role }) => role === 'resource').map(({ file }) => file));
  const loose = files.filter((file) => !used.has(file));
  const holders = await withInstallation(tree, [...new Set([...loose, ...builds.flatMap(resourcesOf)])]);

  const plain = loose.filter((file) => holders.has(file)).map((file) => posix.dirname(file));
  const candidates = [
    ...loose.filter((file) => holders.has(file)),
    ...dataFolders.flatMap(({ path }) => documentFilesIn(tree, path)),
  ];
  const interpreting = (await interpretingFiles(tree, candidates)).map((file) => posix.dirname(file));
  // What a broken kustomization would have included is not known, so it is checked, unless another tool's objects say what is read.
  const isBroken = (build: Kustomization[]): boolean =>
    interpreting.length === 0 && build.some(({ problems }) => problems.length > 0);
  const built = builds
    .filter((build) => isBroken(build) || resourcesOf(build).some((file) => holders.has(file)))
    .map(([root]) => posix.dirname((root as Kustomization).file));
  // Below a plain Installation's folder, a kustomization is part of that Installation.
  return { plain, interpreting, built: built.filter((path) => !plain.some((outer) => isInside(outer, path))) };
}

async function withInstallation(tree: Tree, files: string[]): Promise<Set<string>> {
  const holders = new Set<string>();
  for (const [index, bytes] of (await readWithinLimits(tree, files)).entries()) {
    const file = files[index] as string;
    // Without its zero bytes, UTF-16 reads as ASCII.
    if (!/kind["']?\s*:\s*["']?Installation\b/.test(bytes.toString('latin1').replaceAll('\0', ''))) continue;
    const parsed = await parseFile(decodeLines(bytes, file), file);
    if (parsed.entries.some(isInstallation) || parsed.problems.length > 0 || parsed.encrypted) holders.add(file);
  }
  return holders;
}
