import { describe, groupKindOf, refOf } from '../../model/object.ts';
import type { Settings } from '../../model/settings.ts';
import { SourceError } from '../../source/source-error.ts';
import type { ReleaseObject } from './items.ts';

const units = {
  flux: ['Kustomization.kustomize.toolkit.fluxcd.io', 'HelmRelease.helm.toolkit.fluxcd.io'],
  argocd: ['Application.argoproj.io', 'ApplicationSet.argoproj.io'],
};

/** The loader has not seen what a chart renders, so such an object would be applied and not interpreted. */
export function refuseInterpreted(items: ReleaseObject[], { interpret = [] }: Settings): void {
  const kinds = interpret.flatMap((tool) => units[tool]);
  const found = kinds.length > 0 && items.find(({ object }) => kinds.includes(groupKindOf(object)));
  if (!found) return;
  const message = `It renders ${describe(refOf(found.object))}. Flux's and Argo CD's objects are not interpreted in this chart's output.`;
  throw new SourceError(message, undefined, 'Commit that object, and turn it off in the chart.');
}
