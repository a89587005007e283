import { Graph, graphlib, layout, type Point } from '@dagrejs/dagre';
import type { Edge, Node, Outline } from './outline.ts';

export const box = { width: 208, height: 42 };

export type Box = Node & Point;
export type Arrow = Edge & { points: Point[] };

export interface Drawing {
  width: number;
  height: number;
  boxes: Box[];
  arrows: Arrow[];
}

/** One drawing for each connected part, the largest first, so that they can share the width of the page. */
export function draw(outline: Outline): Drawing[] {
  const parts = graphlib.alg.components(outline).sort((left, right) => right.length - left.length);
  return parts.map((names) => {
    const graph = new Graph().setGraph({ rankdir: 'LR', nodesep: 10, edgesep: 6, ranksep: 44 });
    // Nodes are numbered in the order of the plan, which is also the order in which Tab reaches them.
    for (const name of names.sort((left, right) => Number(left) - Number(right))) graph.setNode(name, { ...box });
    const edges = outline.edges().filter(({ v }) => graph.hasNode(v));
    for (const edge of edges) graph.setEdge(edge, {});
    layout(graph);

    const { width, height } = graph.graph();
    const boxes = names.map((name) => ({ ...outline.node(name), ...graph.node(name) }));
    const arrows = edges.map((edge) => ({
      ...outline.edge(edge),
      points: courseOf(graph.node(edge.v), graph.edge(edge).points, graph.node(edge.w)),
    }));
    return { width, height, boxes, arrows };
  });
}

/** From the right side of one box to the left side of the other, through the lanes that the layout kept free. */
function courseOf(from: Point, points: Point[], to: Point): Point[] {
  const side = (at: Point, sign: number): Point => ({ x: at.x + (sign * box.width) / 2, y: at.y });
  // The points between its ends lie by turns in a gap and in a column of boxes.
  const lanes = points.slice(1, -1).filter((_, index) => index % 2 === 1);
  return [side(from, 1), ...lanes.flatMap((at) => [side(at, -1), side(at, 1)]), side(to, -1)];
}
