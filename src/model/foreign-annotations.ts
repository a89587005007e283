import type { KubeObject, ObjectMeta } from './object.ts';

/** What a repository that comes from Flux, Argo CD or Helm says with their annotations. */

type Annotations = Record<string, string>;

/** Quickly rules out the manifests that have none of them. */
export const mentionsOtherTools = /fluxcd\.io\/|argoproj\.io\/|helm\.sh\/(resource-policy|hook)/;

const fluxApply = 'kustomize.toolkit.fluxcd.io/ssa';
const fluxReconcile = 'kustomize.toolkit.fluxcd.io/reconcile';

/** Flux takes its marks as labels too, so people will write ours as labels as well. */
export function marksOn({ labels, annotations }: ObjectMeta): Annotations {
  return { ...labels, ...annotations };
}

/** Flux and Helm take these values in any letter case. */
function says(given: Annotations, name: string, value: string): boolean {
  return given[name]?.trim().toLowerCase() === value;
}

/** The annotation that kept Flux from applying this object, if there is one. */
export function hiddenFromFlux(given: Annotations): string | undefined {
  if (says(given, fluxApply, 'ignore')) return fluxApply;
  return says(given, fluxReconcile, 'disabled') ? fluxReconcile : undefined;
}

export function forbidsPruning(given: Annotations): boolean {
  return (
    says(given, 'kustomize.toolkit.fluxcd.io/prune', 'disabled') ||
    hiddenFromFlux(given) !== undefined ||
    says(given, 'helm.sh/resource-policy', 'keep') ||
    /\b(Prune|Delete)=(false|confirm)\b/.test(given['argocd.argoproj.io/sync-options'] ?? '')
  );
}

/** Flux only creates such an object, so what is live may be all that there is of its content. */
export function fieldsOnlyCreated(object: KubeObject): string[] {
  if (!says(marksOn(object.metadata), fluxApply, 'ifnotpresent')) return [];
  return [...new Set([...Object.keys(object), 'data', 'spec'])].filter(
    (field) => !['apiVersion', 'kind', 'metadata'].includes(field),
  );
}
