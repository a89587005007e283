import { sameJson } from '../../model/json.ts';
import type { InventoryEntry } from '../../model/operation.ts';
import { type Accepted, declarationId, type PlannedApp } from '../../model/plan.ts';
import { appOf, type Notice, type Problem } from '../../model/problem.ts';
import type { Repository } from '../../model/repository.ts';
import type { Layout } from '../desired/layout.ts';
import type { ModuleRun } from '../desired/run-modules.ts';
import type { Draft } from '../draft.ts';
import type { OrderEdge } from '../order/edge.ts';
import type { Planning } from '../planning.ts';
import { AppSet } from './app-set.ts';
import { outsideNamespaces } from './confinement.ts';
import { fitToApps } from './module-runs.ts';
import { AppOrder } from './order.ts';
import { Sparing } from './sparing.ts';

const arranged = new WeakMap<Layout, Layout>();

/** What Apps add to the stages of one plan. A repository without any never loads this. */
export class AppStages {
  /** The modules' runs, fitted to the Apps. */
  readonly runs: ModuleRun[];
  readonly #planning: Planning;
  readonly #apps: AppSet;
  readonly #sparing: Sparing;

  constructor(planning: Planning, repository: Repository, runs: ModuleRun[]) {
    this.#planning = planning;
    this.#apps = AppSet.of(repository, planning.state);
    this.#sparing = new Sparing(this.#apps, runs, planning.state);
    this.runs = runs.map((run) => fitToApps(run, this.#apps, this.#sparing));
  }

  /** With what must be known of each App once its declaration is gone. */
  withTerms(candidate: Accepted): Accepted {
    const declarations = candidate.declarations.map((one) => {
      const terms = one.kind === 'App' && this.#apps.declared.has(one.name) ? this.#apps.termsOf(one.name) : {};
      return sameJson(terms, {}) ? one : { ...one, terms };
    });
    return { ...candidate, declarations };
  }

  /** Without the objects of suspended Apps, and with a problem for each object outside its App's namespaces. */
  arrange(layout: Layout): Layout {
    const known = arranged.get(layout);
    if (known) return known;
    const { repository, suspended } = this.#apps;
    const rests = ({ details }: Layout['desired'][number]): boolean => suspended.has(details.app ?? '');
    const desired = layout.desired.filter((one) => !rests(one));
    const hooks = layout.hooks.filter((one) => !rests(one));
    const placed = [...desired, ...hooks].map(({ ref, details }) => ({ ...details, target: ref }));
    const result = {
      ...layout,
      desired,
      hooks,
      resting: [...layout.desired, ...layout.hooks].filter(rests).map(({ entryKey }) => entryKey),
      problems: [...layout.problems, ...outsideNamespaces(repository, placed)],
    };
    arranged.set(layout, result);
    return result;
  }

  /** Of inventory entries, those that must not be pruned now. */
  spared(
    entries: Iterable<[string, InventoryEntry]>[],
    { desired }: Layout,
    retained: ReadonlySet<string>,
  ): { keys: string[]; notices: Notice[] } {
    const sparing = this.#sparing;
    if (sparing.isEmpty) return { keys: [], notices: [] };
    const declared = new Set(desired.map(({ entryKey }) => entryKey));
    const spared = entries
      .flatMap((some) => [...some])
      .flatMap(([key, entry]) => {
        const reason = declared.has(key) || retained.has(key) ? undefined : sparing.reasonFor(key, entry);
        return reason ? { key, isOthers: reason === 'may-have-moved' } : [];
      });
    const others = spared.flatMap(({ key, isOthers }) => (isOthers ? key : []));
    const more = others.length > 3 ? ` and ${others.length - 3} more` : '';
    const message = `Not pruned for now: ${others.slice(0, 3).join(', ')}${more}. They may have moved into the App ${sparing.opaque.join(' or ')}, which cannot be read.`;
    return { keys: spared.map(({ key }) => key), notices: others.length > 0 ? [{ message }] : [] };
  }

  /** An App that does not prune releases its manifests and its charts. A chart that stays still prunes within itself. */
  releases({ app, module, declaredBy = [] }: InventoryEntry): boolean {
    return !!app && !!this.#apps.termsOf(app).keep && (!module || !declaredBy.some((id) => this.#apps.isDeclared(id)));
  }

  /** Gives each draft its App and its ServiceAccount, and adds the steps and edges that order the Apps. */
  async order(
    given: Draft[],
    { desired }: Layout,
    earlier: Problem[],
  ): Promise<{ drafts: Draft[]; edges: OrderEdge[]; problems: Problem[] }> {
    const apps = this.#apps;
    const owned = this.#withOwners(given);
    const checked = owned.some(({ step }) => step.serviceAccount)
      ? await (await import('./service-accounts.ts')).checkAccountRights(this.#planning, owned)
      : { drafts: owned, problems: [] };
    // `arrange` has seen the declared objects. What the inventory lacks and is deleted is another tool's leftover.
    const isUnplaced = ({ id, operation, target }: Draft['step']): boolean =>
      operation?.type === 'task'
        ? !!(target.apiVersion || target.namespace)
        : operation?.type === 'remove' && !this.#planning.state.inventory.has(id);
    const unplaced = owned.flatMap(({ step, position }) => (isUnplaced(step) ? { ...step, position } : []));
    const problems = [
      ...(apps.repository.problems ?? []),
      ...apps.dependencies.problems,
      ...outsideNamespaces(apps.repository, unplaced),
      ...checked.problems,
    ];
    if (!owned.some(({ step }) => step.cause === 'repository')) return { drafts: checked.drafts, edges: [], problems };

    const invalid = new Set(
      [...earlier, ...problems].filter(({ type }) => type === 'invalid').flatMap((problem) => appOf(problem) ?? []),
    );
    const order = new AppOrder(this.#planning, apps, checked.drafts, desired);
    const writes = order.forWrites(invalid);
    return {
      drafts: [...writes.drafts, ...checked.drafts],
      edges: [...writes.edges, ...order.forRemovals()],
      problems,
    };
  }

  /** What `authorize` has to know of the Apps. */
  summary(): PlannedApp[] {
    const apps = this.#apps;
    const departed = apps.departed.flatMap(({ kind, name }) => (kind === 'App' ? name : []));
    return [...new Set([...apps.declared.keys(), ...apps.unreadable, ...departed])].sort().map((name) => {
      const dependsOn = [...new Set(apps.dependencies.of.get(name)?.flatMap((id) => apps.appOf(id) ?? []))].filter(
        (other) => other !== name,
      );
      const isUnseen =
        !apps.unreadable.has(name) && this.#sparing.declarations.has(declarationId({ kind: 'App', name }));
      const state =
        (apps.unreadable.has(name) && 'unreadable') ||
        (isUnseen && 'unseen') ||
        (apps.suspended.has(name) && 'suspended') ||
        (apps.dependencies.unresolved.has(name) && 'unresolved');
      return {
        name,
        parent: apps.declarerOf(`App/${name}`),
        dependsOn: dependsOn.length > 0 ? dependsOn : undefined,
        state: state || undefined,
      };
    });
  }

  #withOwners(drafts: Draft[]): Draft[] {
    const apps = this.#apps;
    const appOfDraft = ({ step }: Draft): string | undefined =>
      step.operation?.type === 'accept' ? apps.appOf(step.id) : step.app;
    const owners = new Map(drafts.map((draft) => [draft.step.id, appOfDraft(draft)]));
    return drafts.map((draft) => {
      const [{ step }, app] = [draft, appOfDraft(draft)];
      if (app === undefined && step.app === undefined) return draft;
      // A module has a removal wait for all of its releases, not knowing whose it is. That must not tie Apps together.
      const needs =
        step.operation?.type === 'remove' && step.module && step.target.kind !== 'Namespace'
          ? step.needs.filter((need) => owners.get(need.step) === app)
          : step.needs;
      const serviceAccount = step.operation?.type === 'accept' ? undefined : apps.termsOf(app).serviceAccount;
      return { ...draft, step: { ...step, app, needs, serviceAccount } };
    });
  }
}
