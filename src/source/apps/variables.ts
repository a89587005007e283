import { isJsonObject, parseJson } from '../../model/json.ts';
import { labels, statePrefix } from '../../model/names.ts';
import { describe, type KubeObject, keyOf, type ObjectRef } from '../../model/object.ts';
import type { Position } from '../../model/problem.ts';
import type { Manifest } from '../../model/repository.ts';
import { namespaceFilter, type Settings } from '../../model/settings.ts';
import { SourceError, Unavailable } from '../source-error.ts';
import { type Confinement, homesOf } from './confinement.ts';
import type { AppDeclaration } from './context.ts';

export interface Variable {
  value: string;
  /** Set if the value is secret: says where it is from. */
  secret?: string;
}

export interface Variables {
  values: ReadonlyMap<string, Variable>;
  /** Some are in a cluster that cannot be asked. */
  isPartial: boolean;
}

/** An entry of `substituteFrom`. */
export interface VariableSource {
  ref: ObjectRef;
  optional?: boolean;
  locate(): Position;
}

/** Where an entry's object is: in the commit, in the cluster, nowhere, or in a cluster that cannot be asked. */
export type Supply = Manifest | { live: KubeObject | undefined } | 'offline';

/** Throws if an entry names what the App may not read. One that has only a ServiceAccount reads in that account's namespace. */
export function variableSourcesOf(
  { value, locate }: AppDeclaration,
  settings: Settings,
  confinement: Confinement,
): VariableSource[] {
  const { metadata, spec } = value;
  const namespaces = homesOf(confinement);
  const fallback =
    metadata.namespace ?? spec.namespace ?? spec.defaultNamespace ?? settings.defaultNamespace ?? 'default';
  return (spec.substituteFrom ?? []).map(({ secretRef, configMapRef, optional }, index) => {
    const at = (): Position => locate(['spec', 'substituteFrom', index]);
    if (!secretRef === !configMapRef)
      throw new SourceError(`substituteFrom[${index}] needs either secretRef or configMapRef.`, at());
    const { name = '', namespace = fallback } = secretRef ?? configMapRef ?? {};
    const ref = { apiVersion: 'v1', kind: secretRef ? 'Secret' : 'ConfigMap', namespace, name };
    if (name.startsWith(statePrefix))
      throw new SourceError(`${describe(ref)} is trimtab's own state.`, at(), 'Name another.');
    if (!namespaceFilter(settings)(namespace) || namespaces?.includes(namespace) === false) {
      const message = `${describe(ref)} is outside the namespaces of ${namespaces ? 'the App' : 'the installation'}.`;
      throw new SourceError(message, at(), 'Name one inside them, with its namespace.');
    }
    return { ref, optional, locate: at };
  });
}

/** Later sources win, and `substitute` wins over all. As in Flux, a value loses its line ends. */
export function variablesOf(app: AppDeclaration, sources: VariableSource[], supplies: Supply[]): Variables {
  const values = new Map<string, Variable>();
  const add = (pairs: [string, string][], secret: string | undefined, position: () => Position): void => {
    for (const [name, value] of pairs) {
      if (!/^[_A-Za-z]\w*$/.test(name)) {
        throw new SourceError(
          `"${name}" cannot be the name of a variable.`,
          position(),
          'Use letters, digits and "_" only.',
        );
      }
      values.set(name, { value: value.replaceAll('\n', ''), secret: secret && `${secret} ${name}` });
    }
  };
  for (const [index, { ref, optional, locate }] of sources.entries()) {
    const supply = supplies[index] as Supply;
    if (supply === 'offline') continue;
    const object = 'live' in supply ? supply.live : parseJson<KubeObject>(supply.json);
    if (!object && optional) continue;
    if (!object) {
      const message = `Neither the commit nor the cluster has ${describe(ref)}, which substituteFrom names.`;
      throw new Unavailable(message, locate(), 'Add it, or set "optional: true".');
    }
    // A ConfigMap that trimtab has applied, and that is no plain manifest, may be made from secret values.
    const isSecret =
      ref.kind === 'Secret' || ('live' in supply ? !!object.metadata.labels?.[labels.installation] : supply.sensitive);
    add(pairsIn(object), isSecret ? keyOf(ref) : undefined, locate);
  }
  const inline = Object.entries(app.value.spec.substitute ?? {}) as [string, string][];
  add(inline, app.sensitive ? `App/${app.name}` : undefined, () => app.locate(['spec', 'substitute']));
  return { values, isPartial: supplies.includes('offline') };
}

function pairsIn({ kind, data, stringData }: KubeObject): [string, string][] {
  const pairs = (map: unknown): [string, string][] =>
    Object.entries(isJsonObject(map) ? map : {}).map(([name, value]) => [name, String(value ?? '')]);
  if (kind !== 'Secret') return pairs(data);
  const decoded = pairs(data).map(([name, value]): [string, string] => [name, Buffer.from(value, 'base64').toString()]);
  return [...decoded, ...pairs(stringData)];
}
