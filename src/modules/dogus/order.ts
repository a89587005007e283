import type { Descriptor } from './descriptor.ts';
import { type DoguSet, dependenciesOf } from './dogu-set.ts';

/** For each dogu, the dogus that come directly before it. */
export type Graph = Map<string, string[]>;

/** The way from one dogu to another along its dependencies, without the first. */
function pathBetween(graph: Graph, from: string, to: string, seen = new Set<string>()): string[] | undefined {
  for (const next of graph.get(from) ?? []) {
    if (next === to) return [next];
    if (seen.has(next)) continue;
    const rest = pathBetween(graph, next, to, seen.add(next));
    if (rest) return [next, ...rest];
  }
  return undefined;
}

/** An edge that would close a cycle is left out. That is reported unless the dependency is optional. */
export function orderOf(set: DoguSet, descriptors: Descriptor[]): { graph: Graph; cycles: string[][] } {
  const graph: Graph = new Map(descriptors.map(({ name }) => [name, []]));
  const cycles: string[][] = [];
  const edges = descriptors
    .flatMap((descriptor) =>
      dependenciesOf(set, descriptor).map((dependency) => ({ from: descriptor.name, ...dependency })),
    )
    .filter(({ name }) => graph.has(name))
    .sort((left, right) => Number(left.optional) - Number(right.optional));
  for (const { from, name, optional } of edges) {
    const back = from === name ? [] : pathBetween(graph, name, from);
    if (!back) graph.get(from)?.push(name);
    else if (!optional) cycles.push([from, name, ...back]);
  }
  return { graph, cycles };
}

/** Everything that comes before these dogus, and then they themselves, each after what it depends on. */
export function withAncestors(graph: Graph, names: Iterable<string>, found = new Set<string>()): Set<string> {
  for (const name of names) {
    if (!found.has(name)) withAncestors(graph, graph.get(name) ?? [], found).add(name);
  }
  return found;
}
