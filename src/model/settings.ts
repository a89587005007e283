import picomatch from 'picomatch';
import type { Installation } from '../generated/installation.ts';
import { invalid, type Problem } from './problem.ts';
import type { Declaration } from './repository.ts';

type Spec = Installation['spec'];
type Sync = NonNullable<Spec['sync']>;
export type Mode = NonNullable<Spec['mode']>;

/** The boundary of an installation. */
export interface Scope {
  mode: Mode;
  /** Where the agent and its state live. */
  namespace: string;
  /** Sorted. Empty in AllNamespaces, and only there. */
  targetNamespaces: string[];
  excludeNamespaces: string[];
}

/** An Installation's spec with every default filled in. */
export interface Settings
  extends Scope,
    Pick<Spec, 'agent' | 'dataKinds' | 'decryption' | 'interpret' | 'unverifiedSources' | 'notifications' | 'review'> {
  defaultNamespace?: string;
  sync: Required<Omit<Sync, Later>> & Pick<Sync, Later>;
}

/** These get no default here, which would change the accepted settings of installations that are older. */
type Later = 'shadow' | 'after' | 'onFailure';

export const defaultStateNamespace = 'trimtab-system';

export function settingsOf({ spec }: Installation): Settings {
  const namespace = spec.namespace ?? defaultStateNamespace;
  const mode = spec.mode ?? impliedMode(spec.targetNamespaces ?? [], namespace);
  const targetNamespaces = mode === 'OwnNamespace' ? [namespace] : (spec.targetNamespaces ?? []).toSorted();
  return {
    ...spec,
    mode,
    namespace,
    targetNamespaces,
    excludeNamespaces: (spec.excludeNamespaces ?? []).toSorted(),
    defaultNamespace: spec.defaultNamespace ?? (targetNamespaces.length === 1 ? targetNamespaces[0] : undefined),
    sync: { interval: '1m', timeout: '5m', approval: 'auto', drift: 'correct', windows: [], signers: [], ...spec.sync },
  };
}

function impliedMode(targets: string[], namespace: string): Mode {
  if (targets.length !== 1) return 'MultiNamespace';
  return targets[0] === namespace ? 'OwnNamespace' : 'SingleNamespace';
}

/** Tells whether a namespace is inside the scope. */
export function namespaceFilter(scope: Scope): (namespace: string) => boolean {
  if (scope.mode !== 'AllNamespaces') {
    const targets = new Set(scope.targetNamespaces);
    return (namespace) => targets.has(namespace);
  }
  const excluded = picomatch(scope.excludeNamespaces, { nonegate: true });
  return (namespace) => !excluded(namespace);
}

/** What the schema cannot say: whether the mode and the namespaces agree. */
export function checkSettings({ value, locate }: Declaration<Installation>): Problem[] {
  const { mode, namespace, excludeNamespaces, defaultNamespace, ...scope } = settingsOf(value);
  const targets = value.spec.targetNamespaces ?? [];
  const problem = (field: string, message: string, remedy: string): Problem[] => [
    invalid(message, locate(['spec', field]), remedy),
  ];

  if (!value.spec.mode && targets.length === 0) {
    return problem('mode', 'The Installation has no scope.', 'List targetNamespaces, or set "mode: AllNamespaces".');
  }
  const wanted: Record<Mode, [boolean, string]> = {
    OwnNamespace: [targets.every((target) => target === namespace), `no target but its own namespace, ${namespace}`],
    SingleNamespace: [targets.length === 1, 'exactly one target namespace'],
    MultiNamespace: [targets.length > 0, 'at least one target namespace'],
    AllNamespaces: [targets.length === 0, 'no target namespaces'],
  };
  const [fits, expectation] = wanted[mode];
  if (!fits)
    return problem('targetNamespaces', `${mode} takes ${expectation}.`, 'Change targetNamespaces or the mode.');
  if (mode !== 'AllNamespaces' && excludeNamespaces.length > 0) {
    return problem('excludeNamespaces', `excludeNamespaces has no meaning in ${mode}.`, 'Remove it.');
  }
  if (defaultNamespace && !namespaceFilter({ ...scope, mode, namespace, excludeNamespaces })(defaultNamespace)) {
    const message = `The default namespace "${defaultNamespace}" is outside the scope.`;
    return problem('defaultNamespace', message, 'Choose a namespace that the installation manages.');
  }
  return checkPromotion(value, locate);
}

function checkPromotion({ metadata, spec }: Installation, locate: Declaration['locate']): Problem[] {
  return (spec.sync?.after ?? []).flatMap(({ installation }, index) => {
    const problem = (message: string, remedy: string): Problem =>
      invalid(message, locate(['spec', 'sync', 'after', index]), remedy);
    if (!spec.review) return problem('sync.after is answered through the forge.', 'Add spec.review.');
    return installation === metadata.name ? problem('It would wait for itself.', 'Name another installation.') : [];
  });
}
