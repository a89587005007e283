import { groupOf } from '../../../model/object.ts';
import type { Manifest } from '../../../model/repository.ts';
import type { ValueOf } from '../fields.ts';
import { Foreign } from '../foreign.ts';
import { fluxTables } from './fields.ts';

export type FluxKind = keyof typeof fluxTables;
export type FluxObject<Kind extends FluxKind> = Foreign<ValueOf<(typeof fluxTables)[Kind]>>;

export const fluxNamespace = 'flux-system';

export const groups: Record<FluxKind, string> = {
  Kustomization: 'kustomize.toolkit.fluxcd.io',
  HelmRelease: 'helm.toolkit.fluxcd.io',
  GitRepository: 'source.toolkit.fluxcd.io',
  OCIRepository: 'source.toolkit.fluxcd.io',
  HelmRepository: 'source.toolkit.fluxcd.io',
  HelmChart: 'source.toolkit.fluxcd.io',
  ArtifactGenerator: 'source.extensions.fluxcd.io',
};

export function fluxKindOf({ apiVersion, kind }: Manifest): FluxKind | undefined {
  return Object.hasOwn(groups, kind) && groups[kind as FluxKind] === groupOf(apiVersion)
    ? (kind as FluxKind)
    : undefined;
}

export function identityOf({ kind, namespace, name }: { kind: string; namespace?: string; name: string }): string {
  return `${kind} ${namespace || fluxNamespace}/${name}`;
}

const checked = new WeakMap<Manifest, Foreign>();

export function read<Kind extends FluxKind>(kind: Kind, document: Manifest): FluxObject<Kind> {
  const object = checked.get(document) ?? new Foreign<unknown>(document, fluxTables[kind], fluxNamespace);
  checked.set(document, object);
  return object as FluxObject<Kind>;
}

/** Flux's objects by identity. Each is checked when it is first used, so a faulty source fails only what uses it. */
export class Catalog {
  readonly #documents = new Map<string, Manifest>();

  /** Gives the earlier one, if the object is declared twice. */
  add(document: Manifest): Manifest | undefined {
    const earlier = this.#documents.get(identityOf(document));
    if (!earlier) this.#documents.set(identityOf(document), document);
    return earlier;
  }

  document(kind: FluxKind, namespace: string, name: string): Manifest | undefined {
    return this.#documents.get(identityOf({ kind, namespace, name }));
  }

  find<Kind extends FluxKind>(kind: Kind, namespace: string, name: string): FluxObject<Kind> | undefined {
    const document = this.document(kind, namespace, name);
    return document && read(kind, document);
  }

  all(kind: FluxKind): Manifest[] {
    return [...this.#documents.values()].filter((document) => document.kind === kind);
  }
}
