import { Graph } from '@dagrejs/dagre';
import { groupBy } from '../../../model/group-by.ts';
import type { Entry, Link } from './entries.ts';

/** Past this many steps, each stage is one node. */
const mostSingleSteps = 40;
const mostNodes = 80;

export interface Node {
  entries: [Entry, ...Entry[]];
  /** It is here only because a chosen step is linked to it. */
  isContext: boolean;
}

export interface Edge {
  gate: Link['gate'];
  ends: Entry[];
}

export type Outline = Graph<object, Node, Edge>;

/** A graph of the chosen steps and their neighbours that is small enough to read, and how many steps it lacks. */
export function outlineOf(chosen: Entry[]): { outline: Outline; leftOut: number } {
  const isChosen = new Set(chosen);
  const all = new Set(chosen);
  for (const { needs, neededBy } of chosen) for (const { entry } of [...needs, ...neededBy]) all.add(entry);
  const keyOf = ({ stage, step }: Entry): string => (all.size > mostSingleSteps ? stage : step.id);
  const inOrder = [...all].sort((left, right) => left.depth - right.depth);
  const groups = [...groupBy(inOrder, keyOf).values()].slice(0, mostNodes) as Node['entries'][];
  const names = new Map(groups.map(([first], index) => [keyOf(first), `${index}`]));

  const outline: Outline = new Graph();
  const ancestors = new Map<string, string[]>();
  for (const [index, entries] of groups.entries()) {
    const name = `${index}`;
    outline.setNode(name, { entries, isContext: !entries.some((entry) => isChosen.has(entry)) });
    const parents = new Map<string, Link>();
    for (const link of entries.flatMap(({ needs }) => needs)) {
      const parent = all.has(link.entry) && names.get(keyOf(link.entry));
      if (parent) parents.set(parent, link);
    }
    // An edge that a longer path implies is clutter.
    const implied = new Set([...parents.keys()].flatMap((parent) => ancestors.get(parent) ?? []));
    for (const [parent, { gate, entry }] of parents) {
      if (!implied.has(parent)) outline.setEdge(parent, name, { gate, ends: [entry, entries[0]] });
    }
    ancestors.set(name, [...implied, ...parents.keys()]);
  }
  return { outline, leftOut: all.size - groups.flat().length };
}
