import { sameJson } from '../../model/json.ts';
import { annotations, labels } from '../../model/names.ts';
import type { KubeObject } from '../../model/object.ts';
import type { State } from '../../state/state.ts';
import type { Draft } from '../draft.ts';

/** Whether a step takes over an object that another tool has applied, and changes at most its metadata. */
export function isMereAdoption({ inventory }: State, { step, before, after }: Draft): boolean {
  if (step.action !== 'update' || step.operation?.type !== 'apply' || inventory.get(step.id)?.desired) return false;
  const bodyOf = ({ metadata: _metadata, status: _status, ...body }: KubeObject): unknown => body;
  return !!before && !!after && sameJson(bodyOf(before), bodyOf(after));
}

/** What Flux, Argo CD, Helm and kubectl write on an object to know it again. */
const trackingMark =
  /^((kustomize|helm)\.toolkit\.fluxcd\.io\/(name|namespace)|argocd\.argoproj\.io\/(tracking-id|instance|installation-id)|meta\.helm\.sh\/.*|app\.kubernetes\.io\/(instance|managed-by)|kubectl\.kubernetes\.io\/last-applied-configuration)$/;

/** The two sides of a diff, without what only adopting the object would change. */
export function withoutAdoption(old: KubeObject, next: KubeObject): [KubeObject, KubeObject] {
  const without = (object: KubeObject, other: KubeObject, isMark: (name: string) => boolean): KubeObject => {
    const metadata = { ...object.metadata };
    for (const field of ['labels', 'annotations'] as const) {
      const kept = Object.entries(metadata[field] ?? {}).filter(
        ([name]) => !isMark(name) || other.metadata[field]?.[name] !== undefined,
      );
      if (kept.length > 0) metadata[field] = Object.fromEntries(kept);
      else delete metadata[field];
    }
    return { ...object, metadata };
  };
  return [
    without(old, next, (name) => trackingMark.test(name)),
    without(next, old, (name) => name === labels.installation || name === annotations.prune),
  ];
}
