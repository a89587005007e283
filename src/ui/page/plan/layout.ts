import { Graph, layout, type Point } from '@dagrejs/dagre';
import { groupBy } from '../../../model/group-by.ts';
import type { Entry, Link } from './entries.ts';

export const box = { width: 200, height: 42 };

/** Past this many steps, each stage is one box. */
const mostSingleSteps = 40;
const mostBoxes = 80;

export interface Box extends Point {
  entries: [Entry, ...Entry[]];
  /** It is here only because a chosen step is linked to it. */
  isContext: boolean;
}

export interface Arrow {
  points: Point[];
  gate: Link['gate'];
  ends: Entry[];
}

export interface Drawing {
  width: number;
  height: number;
  boxes: Box[];
  arrows: Arrow[];
  /** How many steps did not fit. */
  leftOut: number;
  /** How many are linked to no other. */
  independent: number;
}

/** Draws those of the chosen steps that are linked to any other, with their neighbours. */
export function draw(chosen: Entry[]): Drawing {
  const linked = new Set(chosen.filter(({ needs, neededBy }) => needs.length + neededBy.length > 0));
  const all = new Set(linked);
  for (const { needs, neededBy } of linked) for (const { entry } of [...needs, ...neededBy]) all.add(entry);
  const keyOf = ({ stage, step }: Entry): string => (all.size > mostSingleSteps ? stage : step.id);
  const inOrder = [...all].sort((left, right) => left.depth - right.depth);
  const groups = [...groupBy(inOrder, keyOf).values()].slice(0, mostBoxes) as Box['entries'][];
  const indexes = new Map(groups.map(([first], index) => [keyOf(first), index]));

  const graph = new Graph().setGraph({ rankdir: 'LR', nodesep: 10, edgesep: 6, ranksep: 44, marginx: 16, marginy: 16 });
  const ancestors: Set<number>[] = [];
  for (const [index, entries] of groups.entries()) {
    graph.setNode(`${index}`, { ...box });
    const parents = new Map<number, Link>();
    for (const link of entries.flatMap(({ needs }) => needs)) {
      const parent = all.has(link.entry) ? indexes.get(keyOf(link.entry)) : undefined;
      if (parent !== undefined) parents.set(parent, link);
    }
    // An arrow that a longer path implies is clutter.
    const implied = new Set([...parents.keys()].flatMap((parent) => [...(ancestors[parent] ?? [])]));
    for (const [parent, { gate, entry }] of parents) {
      if (!implied.has(parent)) graph.setEdge(`${parent}`, `${index}`, { gate, ends: [entry, entries[0]] });
    }
    ancestors.push(new Set([...implied, ...parents.keys()]));
  }
  if (groups.length > 0) layout(graph);

  const { width = 0, height = 0 } = graph.graph();
  const boxes = groups.map((entries, index): Box => {
    const { x, y } = graph.node(`${index}`);
    return { x, y, entries, isContext: !entries.some((entry) => linked.has(entry)) };
  });
  const arrows = graph.edges().map((edge) => arrowOf(graph.edge(edge), graph.node(edge.v), graph.node(edge.w)));
  const leftOut = all.size - groups.flat().length;
  return { width, height, boxes, arrows, leftOut, independent: chosen.length - linked.size };
}

/** From the right side of one box to the left side of the other, through the lanes that the layout kept free. */
function arrowOf({ points, gate, ends }: Arrow, from: Point, to: Point): Arrow {
  const side = (at: Point, sign: number): Point => ({ x: at.x + (sign * box.width) / 2, y: at.y });
  // The points between its ends lie by turns in a gap and in a column of boxes.
  const lanes = points.slice(1, -1).filter((_, index) => index % 2 === 1);
  return { gate, ends, points: [side(from, 1), ...lanes.flatMap((at) => [side(at, -1), side(at, 1)]), side(to, -1)] };
}
