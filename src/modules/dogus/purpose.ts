import type { DoguSet } from '../../generated/dogu-set.ts';
import type { KubeObject } from '../../model/object.ts';

export function purpose(declaration: KubeObject): string {
  const { dogus = {}, driver, purge = [] } = declaration.spec as DoguSet['spec'];
  const who = driver === 'operator' ? "Has Cloudogu's operator run" : 'Runs';
  const purging = purge.length > 0 ? `, and destroys the data of ${purge.join(', ')}` : '';
  return `${who} ${Object.keys(dogus).join(', ') || 'no dogu'}${purging}.`;
}
