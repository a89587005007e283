import { closure } from '../../model/graph.ts';
import { groupBy } from '../../model/group-by.ts';
import { declarationApiVersion } from '../../model/names.ts';
import { isBuiltIn } from '../../model/object.ts';
import { declarationId } from '../../model/plan.ts';
import type { Desired } from '../desired/desired.ts';
import { type Draft, outline } from '../draft.ts';
import { type OrderEdge, preference, soft } from '../order/edge.ts';
import type { Planning } from '../planning.ts';
import type { AppSet } from './app-set.ts';

/** These are healthy by existing, so one without a step is not worth a read. */
const inert =
  /^(ConfigMap|Secret|ServiceAccount|(Cluster)?Role(Binding)?|NetworkPolicy|LimitRange|ResourceQuota|\w+Class|\w+WebhookConfiguration)$/;

const isAcceptance = ({ step }: Draft): boolean => step.operation?.type === 'accept';
const isRemoval = ({ step }: Draft): boolean => step.operation?.type === 'remove';

/**
 * Orders Apps through their own steps, so that the number of edges is the sum of two Apps' objects and not their product:
 * an App's step follows what it depends on, and its other steps follow it. In removing, both are reversed. Every edge is
 * soft, since what Kubernetes itself needs first has to win.
 */
export class AppOrder {
  readonly #apps: AppSet;
  readonly #planning: Planning;
  readonly #desired: Desired[];
  readonly #drafts: Draft[];
  readonly #ids: ReadonlySet<string>;
  readonly #changesByApp: Map<string, Draft[]>;
  #desiredByApp: Map<string, Desired[]> | undefined;

  constructor(planning: Planning, apps: AppSet, drafts: Draft[], desired: Desired[]) {
    this.#planning = planning;
    this.#apps = apps;
    this.#desired = desired;
    this.#drafts = drafts;
    this.#ids = new Set(drafts.map(({ step }) => step.id));
    const changes = drafts.filter(
      ({ step }) => step.app && step.cause === 'repository' && step.id !== `App/${step.app}`,
    );
    this.#changesByApp = groupBy(changes, ({ step }) => step.app as string);
  }

  /** `drafts` are for the Apps that need a step of their own and have none. `invalid` Apps do not run, and nor do their dependents. */
  forWrites(invalid: ReadonlySet<string | undefined>): { drafts: Draft[]; edges: OrderEdge[] } {
    const drafts: Draft[] = [];
    const edges: OrderEdge[] = [];
    for (const [app, changes] of this.#changesByApp) {
      const direct = this.#apps.dependencies.of.get(app) ?? [];
      const writes = changes.filter((draft) => !isAcceptance(draft) && draft.step.operation?.type !== 'record');
      if (direct.length === 0 || writes.length === 0) continue;
      const id = `App/${app}`;
      if (!this.#ids.has(id)) drafts.push(this.#waitingDraft(app, direct));
      for (const { step } of writes) edges.push(soft(step.id, id));
      for (const unit of this.#awaitedUnits(app, direct)) {
        if (!invalid.has(this.#apps.appOf(unit.id))) edges.push(...this.#edgesTo(id, unit));
      }
    }
    return { drafts, edges };
  }

  forRemovals(): OrderEdge[] {
    const removalsOf = (id: string): Draft[] => this.#changesOf(id).filter(isRemoval);
    const removed = this.#drafts.filter(
      (draft) => isAcceptance(draft) && draft.step.action === 'delete' && draft.step.target.kind === 'App',
    );
    const leaving = new Set(removed.map(({ step }) => step.id));
    const ofRemoved = removed.flatMap(({ step: { id, app } }) => {
      const { dependsOn = [] } = this.#apps.termsOf(app);
      const parent = `App/${this.#apps.declarerOf(id)}`;
      // The parent may be what grants the rights with which the App's objects are deleted.
      const ofParent = removalsOf(parent).filter(
        ({ step }) => leaving.has(parent) || /Role|ServiceAccount/.test(step.target.kind),
      );
      const later = [...dependsOn.flatMap(removalsOf), ...ofParent].map(({ step }) => step.id);
      return [
        // The App stays accepted until it is empty, so that a crash does not lose how it is to be removed.
        ...this.#changesOf(id).map(({ step }) => soft(id, step.id)),
        ...[...later, ...[...dependsOn, parent].filter((other) => leaving.has(other))].map((other) => soft(other, id)),
      ];
    });
    const ofStaying = [...this.#changesByApp.keys()].flatMap((app) => {
      const first = removalsOf(`App/${app}`);
      const later = first.length > 0 ? (this.#apps.dependencies.of.get(app) ?? []).flatMap(removalsOf) : [];
      return later.flatMap((one) => first.map(({ step }) => preference(one.step.id, step.id)));
    });
    return [...ofRemoved, ...ofStaying];
  }

  /** An App counts with the Apps that it declares. Of what it depends on in turn, only what changes now is waited for. */
  #awaitedUnits(app: string, direct: string[]): { id: string; isDirect: boolean }[] {
    const apps = this.#apps;
    const dependenciesOf = (id: string): string[] =>
      (id.startsWith('App/') && apps.dependencies.of.get(apps.appOf(id) as string)) || [];
    const own = new Set(apps.lineageOf(app).map((name) => `App/${name}`));
    const outer = direct.filter((id) => !own.has(id));
    const members = [...apps.declared.keys()]
      .filter((name) =>
        apps
          .lineageOf(name)
          .slice(1)
          .some((above) => outer.includes(`App/${above}`)),
      )
      .map((name) => `App/${name}`)
      .filter((id) => !closure([id], dependenciesOf).has(`App/${app}`));
    const near = new Set([...direct, ...members]);
    return [...closure(near, dependenciesOf)]
      .filter((id) => id !== `App/${app}`)
      .map((id) => ({ id, isDirect: near.has(id) }));
  }

  #edgesTo(from: string, { id, isDirect }: { id: string; isDirect: boolean }): OrderEdge[] {
    const isApp = id.startsWith('App/');
    const gate =
      isApp && this.#apps.declared.get(this.#apps.appOf(id) as string)?.value.spec.wait === false
        ? 'applied'
        : 'healthy';
    const changes = this.#changesOf(id).filter((draft) => !isRemoval(draft) && !isAcceptance(draft));
    this.#desiredByApp ??= groupBy(this.#desired, ({ details }) => details.app ?? details.causedBy?.[0] ?? '');
    const members = isDirect ? (this.#desiredByApp.get(this.#apps.appOf(id) ?? id) ?? []) : [];
    const standing = members.filter(({ key, ref, details }) => {
      const mayBeGone = this.#planning.state.inventory.get(key)?.selfDeleting;
      return (isApp || details.causedBy?.includes(id)) && !mayBeGone && !(isBuiltIn(ref) && inert.test(ref.kind));
    });
    return [...changes.map(({ step }) => step.id), ...standing.map(({ key }) => key)].map((to) => soft(from, to, gate));
  }

  /** The steps of an App or of a HelmChart. */
  #changesOf(id: string): Draft[] {
    if (id.startsWith('App/')) return this.#changesByApp.get(id.slice('App/'.length)) ?? [];
    return this.#drafts.filter(({ step }) => step.cause === 'repository' && step.causedBy?.includes(id));
  }

  #waitingDraft(app: string, dependencies: string[]): Draft {
    const target = { apiVersion: declarationApiVersion, kind: 'App', name: app };
    const position = this.#apps.declared.get(app)?.position;
    const summary = `wait for ${dependencies.map((id) => id.replace('/', ' ')).join(', ')}`;
    const step = outline(
      { id: declarationId(target), action: 'run', target, cause: 'repository', operation: { type: 'accept' } },
      { position, summary, app },
    );
    return { step, position, diff: () => '', covers: null };
  }
}
