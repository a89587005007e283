import { posix } from 'node:path';
import { invalid, type Problem } from '../../model/problem.ts';
import { formatCount, limits } from '../limits.ts';
import { problemOf, SourceError } from '../source-error.ts';
import { decodeLines } from '../text.ts';
import { readWithinLimits, resolvePath } from '../tree/tree.ts';
import {
  type Amendment,
  type Kustomization,
  kustomizationIn,
  readKustomization,
  type Source,
} from './kustomization.ts';
import type { Mounts } from './mounts.ts';

export interface Graph {
  /** The kustomizations that no other includes, each followed by all that it includes, as often as it does. */
  builds: Kustomization[][];
  /** Every file that belongs to a kustomization, and so is no manifest of its own. */
  used: Set<string>;
  /** The kustomizations that another includes. */
  included: Set<string>;
  problems: Problem[];
  /** Reads one build again, following its remote addresses and rendering its charts. */
  complete(root: Kustomization, mounts: Mounts): Promise<Graph>;
}

/**
 * Follows kustomizations to all that they read. `amendment` changes the first of them, which need not exist.
 * Without `mounts` nothing is downloaded, and a kustomization that needs more only says so.
 */
export async function readGraph(
  source: Source,
  files: string[],
  amendment?: Amendment,
  mounts?: Mounts,
): Promise<Graph> {
  const all = new Map<string, Kustomization>();
  // Level by level, since each read from a commit starts a process.
  for (let level = files; level.length > 0; ) {
    const read =
      amendment && level === files
        ? readAmended(source, files[0] as string, amendment, mounts)
        : readLevel(source, level, undefined, mounts);
    for (const kustomization of await read) all.set(kustomization.file, kustomization);
    level = [...new Set(level.flatMap((file) => all.get(file)?.bases ?? []))].filter((file) => !all.has(file));
  }
  const included = new Set([...all.values()].flatMap(({ bases, inlined }) => [...bases, ...inlined]));
  const inputs = [...all.values()].flatMap(({ inputs }) => inputs.map(({ file }) => file));
  const circles = circlesIn(all);
  const problems = [...all.values()].flatMap(({ problems }) => problems).concat(circles);
  const roots = files.filter((file) => !included.has(file) && all.get(file)?.content.kind !== 'Component');
  return {
    builds: circles.length > 0 ? [] : roots.map((root) => expand(root, all)),
    used: new Set([...all.keys(), ...included, ...inputs]),
    included,
    problems,
    complete: ({ file }, its) =>
      readGraph({ ...source, tree: its.tree }, [file], file === files[0] ? amendment : undefined, its),
  };
}

async function readAmended(
  source: Source,
  file: string,
  amendment: Amendment,
  mounts?: Mounts,
): Promise<Kustomization[]> {
  if (await resolvePath(source.tree, file)) return readLevel(source, [file], amendment, mounts);
  return [await readKustomization(source, file, 'resources: []', amendment, mounts)];
}

async function readLevel(
  source: Source,
  files: string[],
  amendment?: Amendment,
  mounts?: Mounts,
): Promise<Kustomization[]> {
  const { tree } = source;
  const targets: string[] = [];
  for (const file of files) {
    const found = await resolvePath(tree, kustomizationIn(tree, posix.dirname(file)));
    if (found?.type !== 'file') throw new SourceError('The kustomization is no file.', { file });
    mounts?.checkStaysInside(file, found.path);
    targets.push(found.path);
  }
  const contents = await readWithinLimits(tree, targets);
  const read = async (file: string, index: number): Promise<Kustomization> => {
    try {
      return await readKustomization(source, file, decodeLines(contents[index] as Buffer, file), amendment, mounts);
    } catch (error) {
      return {
        file,
        content: {},
        bases: [],
        inputs: [],
        inlined: [],
        problems: [problemOf(error, { file })],
        locate: () => ({ file }),
      };
    }
  };
  return Promise.all(files.map(read));
}

function circlesIn(all: Map<string, Kustomization>): Problem[] {
  const problems: Problem[] = [];
  const done = new Set<string>();
  const visit = (file: string, way: string[]): void => {
    if (way.includes(file)) {
      const circle = [...way.slice(way.indexOf(file)), file].map((step) => posix.dirname(step)).join(' -> ');
      problems.push(invalid(`Kustomizations include each other in a circle: ${circle}.`, { file }));
    } else if (!done.has(file)) {
      for (const base of all.get(file)?.bases ?? []) visit(base, [...way, file]);
      done.add(file);
    }
  };
  for (const file of all.keys()) visit(file, []);
  return problems;
}

function expand(root: string, all: Map<string, Kustomization>): Kustomization[] {
  const build = [all.get(root) as Kustomization];
  for (const { bases } of build) {
    for (const base of bases) build.push(all.get(base) as Kustomization);
    if (build.length > limits.inclusions) {
      throw new SourceError(
        `The number of included kustomizations is past the limit of ${formatCount(limits.inclusions)}.`,
        { file: root },
      );
    }
  }
  return build;
}
