import type { Health } from '../../generated/health.ts';
import type { KubeObject } from '../../model/object.ts';

export function purpose(declaration: KubeObject): string {
  const kinds = (declaration.spec as Health['spec']).kinds.map(({ apiVersion, kind }) => `${kind} of ${apiVersion}`);
  return `Decides when ${kinds.join(', ')} is healthy, and so how long whatever needs one waits.`;
}
