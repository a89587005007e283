import type { Resource } from '../../kube/discovery.ts';
import { parseJson } from '../../model/json.ts';
import { crdGroupKind, groupKindOf, type KindRef, type KubeObject } from '../../model/object.ts';
import type { Manifest } from '../../model/repository.ts';
import type { Schema } from './defaulting/unknown-fields.ts';

export type Definition = KubeObject<{
  spec: {
    group: string;
    scope: string;
    names: { kind: string; plural: string };
    versions: { name: string; served?: boolean; storage?: boolean; schema?: { openAPIV3Schema?: Schema } }[];
    preserveUnknownFields?: boolean;
    conversion?: { strategy?: string; webhook?: object };
  };
}>;

export type KnownResource = Omit<Resource, 'verbs'> & { isDeclared?: true };

/** CRDs are large, and an agent plans the same manifests again and again. */
const cache = new WeakMap<Manifest, KnownResource[]>();

function resourcesDefinedBy(manifest: Manifest): KnownResource[] {
  const { spec } = parseJson<Partial<Definition>>(manifest.json);
  // The planner reports a malformed CRD.
  if (!spec?.names || !Array.isArray(spec.versions)) return [];
  return spec.versions
    .filter((version) => version?.served)
    .map(({ name }) => ({
      apiVersion: `${spec.group}/${name}`,
      kind: spec.names.kind,
      plural: spec.names.plural,
      namespaced: spec.scope === 'Namespaced',
      isDeclared: true,
    }));
}

/** What the cluster will serve once the repository's own CRDs are applied. */
export function knownResources(manifests: readonly Manifest[], served: KnownResource[]): KnownResource[] {
  const declared = manifests
    .filter((manifest) => groupKindOf(manifest) === crdGroupKind)
    .flatMap((manifest) => {
      const resources = cache.get(manifest) ?? resourcesDefinedBy(manifest);
      cache.set(manifest, resources);
      return resources;
    });
  const replaced = new Set(declared.map(groupKindOf));
  return [...declared, ...served.filter((resource) => !replaced.has(groupKindOf(resource)))];
}

export function findResource(resources: KnownResource[], { apiVersion, kind }: KindRef): KnownResource | undefined {
  return resources.find((resource) => resource.kind === kind && resource.apiVersion === apiVersion);
}
