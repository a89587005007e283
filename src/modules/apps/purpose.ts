import type { App } from '../../generated/app.ts';
import type { KubeObject } from '../../model/object.ts';

export function purpose(declaration: KubeObject): string {
  const { path, source, dependsOn = [], suspend } = declaration.spec as App['spec'];
  const origin = [path ?? 'its chart', source && `of ${source.git ?? source.oci}`].filter(Boolean).join(' ');
  if (suspend) return `Leaves the objects from ${origin} as they are.`;
  return `Applies ${origin}${dependsOn.length > 0 ? `, after ${dependsOn.join(', ')}` : ''}.`;
}
