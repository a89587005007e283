import type { Gate } from '../../model/health.ts';
import { type KubeObject, keyOf, refOf } from '../../model/object.ts';
import type { Need } from '../../model/plan.ts';
import type { Position, Problem } from '../../model/problem.ts';
import type { DesiredObject, StepDetails } from '../../planner/module.ts';
import { type DoguRef, taskId } from './names.ts';
import { type DoguNamespace, whenDeclared } from './namespace.ts';
import type { DoguPlan, DoguTask, Work } from './tasks/index.ts';

export const applied = (step: string): Need => ({ step, gate: 'applied' });
export const at = (gate: Gate, { step }: Need): Need => ({ step, gate });

export type TaskDetails = Partial<Omit<DoguTask, 'id' | 'input'>>;

/** Collects the steps of one dogu. Each method gives the need with which a later step follows it. */
export class Steps {
  /** What every step from here on needs. */
  readonly after: Need[];
  readonly dogu: DoguRef;
  readonly #namespaceNeeds: Need[];
  readonly #position: Position | undefined;
  readonly #causedBy: string[] | undefined;
  readonly #objects: DesiredObject[] = [];
  readonly #tasks: DoguTask[] = [];
  readonly #removals: Record<string, StepDetails> = {};
  readonly #notices: string[] = [];
  readonly #problems: Problem[] = [];
  readonly #retained: string[] = [];

  constructor(ns: DoguNamespace, name: string, position?: Position) {
    this.dogu = { namespace: ns.namespace, name };
    this.#position = position;
    this.#causedBy = ns.causedBy;
    this.#namespaceNeeds = whenDeclared(ns.context, `Namespace/${ns.namespace}`);
    this.after = [...this.#namespaceNeeds, ...(ns.handedOver ?? [])];
  }

  object(object: KubeObject<unknown>, details: Omit<DesiredObject, 'object'> = {}): Need {
    this.#objects.push({ object, ...this.#complete(details) });
    return applied(keyOf(refOf(object)) + (details.phase ? `#${details.phase}` : ''));
  }

  task(what: string, work: Work, details: TaskDetails): Need {
    const id = taskId(this.dogu, what);
    const input = { ...work, dogu: this.dogu };
    this.#tasks.push({ id, action: 'run', target: { kind: 'Dogu', ...this.dogu }, input, ...this.#complete(details) });
    return applied(id);
  }

  prune(key: string, details: StepDetails = {}): Need {
    this.#removals[key] = this.#complete(details);
    return applied(key);
  }

  retain(...keys: string[]): void {
    this.#retained.push(...keys);
  }

  notice(message: string): void {
    this.#notices.push(message);
  }

  problem(problem: Problem): void {
    this.#problems.push(problem);
  }

  /** `group` is the heading under which the plan shows them. */
  under(group: string): DoguPlan {
    const grouped = <T extends StepDetails>(step: T): T => ({ ...step, group });
    return {
      objects: this.#objects.map(grouped),
      tasks: this.#tasks.map(grouped),
      removals: Object.fromEntries(Object.entries(this.#removals).map(([key, step]) => [key, grouped(step)])),
      retain: this.#retained,
      problems: this.#problems,
      notices: this.#notices.map((message) => ({ message, position: this.#position })),
    };
  }

  #complete<T extends StepDetails>(details: T): T {
    // A step that is no part of the DoguSet's change must not need the steps that wait with it.
    const earlier = details.causedBy?.length === 0 ? this.#namespaceNeeds : this.after;
    const needs = new Map([...earlier, ...(details.needs ?? [])].map((need) => [`${need.step} ${need.gate}`, need]));
    return { position: this.#position, causedBy: this.#causedBy, ...details, needs: [...needs.values()] };
  }
}

export function combine(plans: DoguPlan[]): DoguPlan {
  const lists = ['objects', 'tasks', 'retain', 'forget', 'dropRecords', 'problems', 'notices', 'health'] as const;
  return {
    ...Object.fromEntries(lists.map((list) => [list, plans.flatMap((plan): unknown[] => plan[list] ?? [])])),
    removals: Object.assign({}, ...plans.map(({ removals }) => removals)),
    order: Object.assign({}, ...plans.map(({ order }) => order)),
  };
}
