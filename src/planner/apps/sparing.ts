import { declaredNamespace } from '../../model/declaration-names.ts';
import { parseKey } from '../../model/object.ts';
import type { InventoryEntry } from '../../model/operation.ts';
import { declarationId } from '../../model/plan.ts';
import { objectKeyOf } from '../../model/step-id.ts';
import type { State } from '../../state/state.ts';
import type { ModuleRun } from '../desired/run-modules.ts';
import type { AppSet } from './app-set.ts';

/** What stays as it is although nothing seems to declare it, because its App rests or it may have moved out of sight. */
export class Sparing {
  /** The Apps whose objects are not all known: they cannot be read, or a chart of theirs cannot be rendered. */
  readonly opaque: string[];
  /** The ids of the declarations to leave alone: suspended Apps' own, and the departed that may not have departed. */
  readonly declarations: ReadonlySet<string>;
  readonly #apps: AppSet;
  /** Where the opaque Apps may put objects. Undefined for anywhere. */
  readonly #reach: ReadonlySet<string> | undefined;

  constructor(apps: AppSet, runs: ModuleRun[], { inventory }: State) {
    const { repository, unreadable, suspended, departed } = apps;
    const unrendered = runs
      .filter(({ entry }) => entry.namespaced)
      .flatMap(({ failed, context, result }) =>
        failed ? context.declarations.map(declarationId) : (result.unplanned ?? []),
      );
    this.#apps = apps;
    this.opaque = [...new Set([...unreadable, ...unrendered.flatMap((id) => apps.appOf(id) ?? [])])].sort();
    const reaches = this.opaque.map((name) => repository.apps?.get(name)?.namespaces);
    this.#reach = reaches.includes(undefined) ? undefined : new Set((reaches as string[][]).flat());

    // A chart that cannot be rendered hides objects, but no declarations.
    const unseen = (unreadable.size > 0 ? departed : []).filter((one) => {
      if (apps.lineageOf(apps.appOf(declarationId(one))).some((name) => unreadable.has(name))) return true;
      if (one.kind !== 'App') return this.#mayHold(declaredNamespace(one.value));
      return !this.#reach || [...inventory].some(([key, { app }]) => app === one.name && this.#mayHoldObject(key));
    });
    const resting = suspended.size > 0 ? [...repository.declarations, ...departed] : [];
    this.declarations = new Set(
      [...unseen, ...resting.filter(({ kind, app }) => kind !== 'App' && app && suspended.has(app))].map(declarationId),
    );
  }

  get isEmpty(): boolean {
    return this.opaque.length + this.#apps.suspended.size === 0;
  }

  /** Whether nothing of the App is planned. */
  rests(app: string | undefined): boolean {
    if (app === undefined) return false;
    return this.#apps.unreadable.has(app) || this.#apps.suspended.has(app) || this.declarations.has(`App/${app}`);
  }

  /** Why an object is not pruned, if it is not. */
  reasonFor(key: string, { app, generated }: InventoryEntry): 'rests' | 'may-have-moved' | undefined {
    if (this.rests(app)) return 'rests';
    return !generated && this.#mayHoldObject(key) ? 'may-have-moved' : undefined;
  }

  #mayHoldObject(key: string): boolean {
    const { groupKind, namespace, name } = parseKey(objectKeyOf(key));
    return this.#mayHold(groupKind === 'Namespace' ? name : namespace);
  }

  #mayHold(namespace: string | undefined): boolean {
    return !this.#reach || (namespace !== undefined && this.#reach.has(namespace));
  }
}
