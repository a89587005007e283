import { closure, cycleClosers, cycleProblem, dependentsIn, topologicalSort } from '../../model/graph.ts';
import { groupBy } from '../../model/group-by.ts';
import type { Gate } from '../../model/health.ts';
import { describe, type ObjectRef } from '../../model/object.ts';
import type { Need, Step } from '../../model/plan.ts';
import type { Problem } from '../../model/problem.ts';
import { objectKeyOf } from '../../model/step-id.ts';
import type { Draft } from '../draft.ts';
import type { NeedEdge, OrderEdge } from './edge.ts';

export type Prerequisites = Pick<Step, 'needs' | 'awaits' | 'after'>;

export interface Resolution {
  /** Each after its prerequisites, and otherwise in the given order. */
  drafts: Draft[];
  /** By step id. */
  prerequisites: Map<string, Prerequisites>;
  problems: Problem[];
}

export interface ResolverOptions {
  /** The ids of steps that could not be planned. Whatever needs one of them is left out. */
  unplanned: ReadonlySet<string>;
  /** The object that a key names, if it can name one. */
  refOf(key: string): ObjectRef | undefined;
}

const strictness: Gate[] = ['applied', 'running', 'healthy'];

/** Turns the rules' edges into the order of the plan. No rule has to know about cycles. */
export function resolve(all: Draft[], edges: OrderEdge[], { unplanned, refOf }: ResolverOptions): Resolution {
  const needs = withoutCycles(edges.filter(isNeed));
  const { drafts, problems } = withoutBlocked(all, needs, unplanned);
  const byId = new Map(drafts.map((draft) => [draft.step.id, draft]));
  const preferences = edges.filter((edge) => !isNeed(edge) && byId.has(edge.from) && byId.has(edge.to));
  const contradicted = cycleClosers<OrderEdge>(needs, preferences);
  const byStep = groupBy([...needs, ...preferences.filter((edge) => !contradicted.has(edge))], ({ from }) => from);

  const prerequisites = new Map<string, Prerequisites>();
  for (const id of byId.keys()) prerequisites.set(id, prerequisitesFrom(byStep.get(id) ?? [], byId, refOf));
  const { sorted, cycle } = topologicalSort(byId.keys(), (id) => byStep.get(id)?.map(({ to }) => to) ?? []);
  const cycles = cycle ? [cycleProblem(cycle, cycle.map((id) => byId.get(id)?.position).find(Boolean))] : [];
  return { drafts: sorted.map((id) => byId.get(id) as Draft), prerequisites, problems: [...problems, ...cycles] };
}

/** Leaves out the soft needs that would close a cycle. Of two that contradict each other, the earlier stays. */
export function withoutCycles(needs: NeedEdge[]): NeedEdge[] {
  const closers = cycleClosers(
    needs.filter(({ type }) => type === 'hard'),
    needs.filter(({ type }) => type === 'soft'),
  );
  return closers.size === 0 ? needs : needs.filter((edge) => !closers.has(edge));
}

export function isNeed(edge: OrderEdge): edge is NeedEdge {
  return edge.type !== 'preference';
}

function withoutBlocked(
  drafts: Draft[],
  needs: NeedEdge[],
  unplanned: ReadonlySet<string>,
): { drafts: Draft[]; problems: Problem[] } {
  if (unplanned.size === 0) return { drafts, problems: [] };
  const blocked = closure(unplanned, dependentsIn(needs));
  const obstacles = groupBy(
    needs.filter(({ to }) => blocked.has(to)),
    ({ from }) => from,
  );
  return {
    drafts: drafts.filter(({ step }) => !obstacles.has(step.id)),
    problems: drafts.flatMap(({ step, position }): Problem[] => {
      const obstacle = obstacles.get(step.id)?.[0];
      if (!obstacle) return [];
      const message = `${describe(step.target)} waits for ${obstacle.to}, which could not be planned.`;
      return [{ type: 'unknown', message, position, target: step.id, app: step.app }];
    }),
  };
}

/** A need on something that has no step is met already, unless it asks for health: then the object is awaited. */
function prerequisitesFrom(
  edges: OrderEdge[],
  steps: ReadonlyMap<string, Draft>,
  refOf: ResolverOptions['refOf'],
): Prerequisites {
  const needs = strictest(edges.filter(isNeed));
  const awaits = needs.flatMap(({ step, gate }) => {
    const target = steps.has(step) || gate === 'applied' ? undefined : refOf(objectKeyOf(step));
    return target ? [{ target, gate }] : [];
  });
  const after = edges.filter((edge) => !isNeed(edge)).map(({ to }) => to);
  return {
    needs: needs.filter(({ step }) => steps.has(step)),
    awaits: awaits.length > 0 ? awaits : undefined,
    after: after.length > 0 ? after : undefined,
  };
}

function strictest(edges: NeedEdge[]): Need[] {
  const gates = new Map<string, Gate>();
  for (const { to, gate } of edges) {
    if (strictness.indexOf(gate) >= strictness.indexOf(gates.get(to) ?? 'applied')) gates.set(to, gate);
  }
  return [...gates].map(([step, gate]) => ({ step, gate }));
}
