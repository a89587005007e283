import type { V1CustomResourceDefinitionSpec } from '@kubernetes/client-node';
import type { Discovery } from '../../kube/discovery.ts';
import { parseJson } from '../../model/json.ts';
import { crdGroupKind, groupKindOf, type KindRef, type KubeObject } from '../../model/object.ts';
import type { Manifest } from '../../model/repository.ts';

export interface ServedKind extends KindRef {
  namespaced: boolean;
}

/** What the cluster serves, or will once the commit's CRDs are in: a chart must render the same before and after. */
export class Capabilities {
  readonly kubeVersion: string;
  readonly apiVersions: string[];
  readonly #kinds: ServedKind[];
  readonly #served: ReadonlySet<string>;

  static of(discovery: Discovery, manifests: readonly Manifest[]): Capabilities {
    const definitions = manifests.filter(isDefinition).map(({ json }) => parseJson<KubeObject>(json));
    return new Capabilities(discovery.serverVersion, discovery.all()).with(definitions);
  }

  private constructor(kubeVersion: string, kinds: ServedKind[]) {
    this.kubeVersion = kubeVersion;
    this.#kinds = kinds;
    this.#served = new Set(kinds.flatMap(({ apiVersion, kind }) => [apiVersion, `${apiVersion}/${kind}`]));
    this.apiVersions = [...this.#served];
  }

  /** Itself, if the objects define nothing new. */
  with(objects: KubeObject[]): Capabilities {
    const added = objects
      .filter(isDefinition)
      .flatMap(kindsOf)
      .filter(({ apiVersion, kind }) => !this.#served.has(`${apiVersion}/${kind}`));
    return added.length === 0 ? this : new Capabilities(this.kubeVersion, [...this.#kinds, ...added]);
  }

  isNamespaced(ref: KindRef): boolean {
    const groupKind = groupKindOf(ref);
    return this.#kinds.find((kind) => kind.kind === ref.kind && groupKindOf(kind) === groupKind)?.namespaced ?? true;
  }
}

export function isDefinition(ref: KindRef): boolean {
  return groupKindOf(ref) === crdGroupKind;
}

function kindsOf({ spec }: KubeObject): ServedKind[] {
  const { group, names, scope, versions } = (spec ?? {}) as Partial<V1CustomResourceDefinitionSpec>;
  return (Array.isArray(versions) ? versions : [])
    .filter((version) => version?.served)
    .map(({ name }) => ({ apiVersion: `${group}/${name}`, kind: names?.kind ?? '', namespaced: scope !== 'Cluster' }));
}
