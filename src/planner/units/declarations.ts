import { digestOf } from '../../model/digest.ts';
import { sameJson } from '../../model/json.ts';
import { declarationApiVersion } from '../../model/names.ts';
import { type Accepted, type AcceptedDeclaration, declarationId, type Step } from '../../model/plan.ts';
import type { Declaration, Repository } from '../../model/repository.ts';
import type { ModuleRun } from '../desired/run-modules.ts';
import type { Planning } from '../planning.ts';
import { declaredPolicies } from '../policy/policies.ts';

export interface DeclarationChange extends Pick<Step, 'id' | 'action' | 'target'> {
  before?: AcceptedDeclaration;
  after?: AcceptedDeclaration;
}

export function acceptedForm({ kind, name, value, sensitive, app }: Declaration, key: Uint8Array): AcceptedDeclaration {
  return {
    kind,
    name,
    digest: digestOf(value, sensitive ? key : undefined),
    value: sensitive ? undefined : value,
    app,
  };
}

/** A declaration from the state, which keeps no file or line. */
export function storedDeclaration<Value>(kind: string, name: string, value: Value): Declaration<Value> {
  const position = { file: '(accepted revision)' };
  return { kind, name, value, position, locate: () => position };
}

/** The one of these declarations that is exactly the accepted one, under the name that it was accepted with. */
export function findAccepted(
  one: AcceptedDeclaration,
  declarations: Declaration[],
  key: Uint8Array,
): Declaration | undefined {
  const [name] = one.name.split('@');
  const found = declarations.find(
    (its) => its.kind === one.kind && its.value.metadata.name === name && acceptedForm(its, key).digest === one.digest,
  );
  return found && found.name !== one.name ? { ...found, name: one.name } : found;
}

/** Holds a declaration to what its references stood for when it was accepted. */
export function pinned(declaration: Declaration, { resolved }: AcceptedDeclaration): Declaration {
  return resolved ? { ...declaration, resolved } : declaration;
}

/** What applying the repository would accept. A declaration that could not be planned stays as it is. */
export function candidateOf({ settings, state }: Planning, repository: Repository, runs: ModuleRun[]): Accepted {
  const { accepted, key } = state;
  const runOf = new Map(runs.flatMap((run) => run.entry.kinds.map((kind) => [kind, run] as const)));
  const stays = (one: { kind: string; name: string }): boolean => {
    const run = runOf.get(one.kind);
    return !run || run.failed || !!run.result.unplanned?.includes(declarationId(one));
  };
  const resolvedOf = (one: Declaration): Pick<AcceptedDeclaration, 'resolved'> => {
    const resolved = runOf.get(one.kind)?.result.declarations?.[declarationId(one)]?.resolved;
    return resolved ? { resolved } : {};
  };
  return {
    revision: repository.revision,
    dirty: repository.dirty || undefined,
    resolved: repository.resolved,
    settings,
    policies: Object.fromEntries(declaredPolicies(repository).map(({ name, value }) => [name, value.spec])),
    declarations: [
      ...repository.declarations.flatMap((one) =>
        stays(one) ? [] : { ...acceptedForm(one, key), ...resolvedOf(one) },
      ),
      ...(accepted?.declarations ?? []).flatMap((one) =>
        stays(one) ? { ...one, revision: one.revision ?? accepted?.revision } : [],
      ),
    ],
  };
}

/** The modules' declarations that differ between the two. */
export function declarationChanges(accepted: Accepted | undefined, candidate: Accepted): DeclarationChange[] {
  const byId = (all: AcceptedDeclaration[] = []): Map<string, AcceptedDeclaration> =>
    new Map(all.map((one) => [declarationId(one), one]));
  const [were, are] = [byId(accepted?.declarations), byId(candidate.declarations)];
  return [...new Map([...are, ...were])].flatMap(([id, { kind, name }]): DeclarationChange[] => {
    const [before, after] = [were.get(id), are.get(id)];
    if (before?.digest === after?.digest && sameJson(before?.resolved ?? {}, after?.resolved ?? {})) return [];
    const action = before ? (after ? 'update' : 'delete') : 'create';
    return [{ id, action, target: { apiVersion: declarationApiVersion, kind, name }, before, after }];
  });
}
