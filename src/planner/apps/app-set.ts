import type { App } from '../../generated/app.ts';
import { closure } from '../../model/graph.ts';
import { type AcceptedDeclaration, type AppTerms, declarationId } from '../../model/plan.ts';
import type { Declaration, Repository } from '../../model/repository.ts';
import type { State } from '../../state/state.ts';
import { appsOf, type Dependencies, dependenciesOf } from './dependencies.ts';

const known = new WeakMap<Repository, { accepted: State['accepted']; apps: AppSet }>();

/** The Apps of a repository, together with those that only the accepted state has. */
export class AppSet {
  readonly repository: Repository;
  readonly declared: ReadonlyMap<string, Declaration<App>>;
  readonly dependencies: Dependencies;
  readonly unreadable: ReadonlySet<string>;
  readonly suspended: ReadonlySet<string>;
  /** The accepted declarations, of any kind, that the repository lacks. */
  readonly departed: AcceptedDeclaration[];
  readonly #accepted: ReadonlyMap<string, AcceptedDeclaration>;
  readonly #declarations: ReadonlyMap<string, Declaration>;

  /** The agent plans one repository again for every hand edit. */
  static of(repository: Repository, { accepted }: State): AppSet {
    const last = known.get(repository);
    const apps = last && last.accepted === accepted ? last.apps : new AppSet(repository, accepted?.declarations ?? []);
    known.set(repository, { accepted, apps });
    return apps;
  }

  constructor(repository: Repository, accepted: AcceptedDeclaration[]) {
    const apps = appsOf(repository);
    this.repository = repository;
    this.declared = new Map(apps.map((app) => [app.name, app]));
    this.dependencies = dependenciesOf(repository);
    this.unreadable = new Set(
      [...(repository.apps ?? [])].flatMap(([name, { isReadable }]) => (isReadable ? [] : name)),
    );
    this.suspended = new Set(apps.flatMap(({ name, value }) => (value.spec.suspend ? name : [])));
    this.#accepted = new Map(accepted.map((one) => [declarationId(one), one]));
    this.#declarations = new Map(repository.declarations.map((one) => [declarationId(one), one]));
    this.departed = accepted.filter((one) => !this.#declarations.has(declarationId(one)));
  }

  /** The App that declares a declaration, or that did. */
  declarerOf(id: string): string | undefined {
    return (this.#declarations.get(id) ?? this.#accepted.get(id))?.app;
  }

  /** The App whose unit a declaration is part of. An App is its own. */
  appOf(id: string): string | undefined {
    return id.startsWith('App/') ? id.slice('App/'.length) : this.declarerOf(id);
  }

  /** The App, the one that declares it, and so on. */
  lineageOf(app: string | undefined): string[] {
    return [...closure(app ? [app] : [], (name) => [this.declarerOf(`App/${name}`) ?? []].flat())];
  }

  isDeclared(id: string): boolean {
    return this.#declarations.has(id);
  }

  /** As declared, or else as accepted. */
  termsOf(app: string | undefined): AppTerms {
    const declaration = this.declared.get(app ?? '');
    if (!declaration) {
      const terms = this.#accepted.get(`App/${app}`)?.terms ?? {};
      return this.#isOrphaned(app) ? { ...terms, keep: true } : terms;
    }
    const dependsOn = this.dependencies.of.get(declaration.name);
    return {
      keep: declaration.value.spec.prune === false || undefined,
      keepOnRemoval: declaration.value.spec.onRemoval === 'keep' || undefined,
      dependsOn: dependsOn?.length ? dependsOn : undefined,
      serviceAccount: this.repository.apps?.get(declaration.name)?.serviceAccount,
    };
  }

  /** Whether an App that has left git keeps its objects: by its own terms, or because what declared it releases it. */
  #isOrphaned(app: string | undefined): boolean {
    for (const name of this.lineageOf(app)) {
      const declaration = this.declared.get(name);
      if (declaration) return declaration.value.spec.prune === false;
      const { keep, keepOnRemoval } = this.#accepted.get(`App/${name}`)?.terms ?? {};
      if (keep || keepOnRemoval) return true;
    }
    return false;
  }
}
