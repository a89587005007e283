import type { KubeObject } from '../model/object.ts';

/** What a repository that comes from Flux, Argo CD or Helm says with their annotations. */

type Annotations = Record<string, string>;

/** Quickly rules out the manifests that have none of them. */
export const mentionsOtherTools = /fluxcd\.io\/|argoproj\.io\/|helm\.sh\/resource-policy/;

const fluxApply = 'kustomize.toolkit.fluxcd.io/ssa';
const fluxReconcile = 'kustomize.toolkit.fluxcd.io/reconcile';
const argoHook = 'argocd.argoproj.io/hook';

export function forbidsPruning(given: Annotations): boolean {
  return (
    given['kustomize.toolkit.fluxcd.io/prune'] === 'disabled' ||
    given['helm.sh/resource-policy'] === 'keep' ||
    /\b(Prune|Delete)=false\b/.test(given['argocd.argoproj.io/sync-options'] ?? '')
  );
}

/** Flux only creates such an object, so what is live may be all that there is of its content. */
export function fieldsOnlyCreated(object: KubeObject): string[] {
  if (object.metadata.annotations?.[fluxApply]?.toLowerCase() !== 'ifnotpresent') return [];
  return [...new Set([...Object.keys(object), 'data', 'spec'])].filter(
    (field) => !['apiVersion', 'kind', 'metadata'].includes(field),
  );
}

/** The annotation that kept the other tool from applying this object in an ordinary sync, if there is one. */
export function reasonNotToApply(given: Annotations): string | undefined {
  if (given[fluxApply]?.toLowerCase() === 'ignore') return fluxApply;
  if (given[fluxReconcile] === 'disabled') return fluxReconcile;
  const phases = given[argoHook]?.split(',').map((phase) => phase.trim());
  return phases?.every((phase) => /^(Skip|SyncFail|PreDelete|PostDelete)$/.test(phase)) ? argoHook : undefined;
}
