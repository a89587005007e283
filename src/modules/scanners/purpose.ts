import type { Scanners } from '../../generated/scanners.ts';
import type { KubeObject } from '../../model/object.ts';

export function purpose(declaration: KubeObject): string {
  const { enabled } = (declaration.spec ?? {}) as NonNullable<Scanners['spec']>;
  const which = enabled ? `the scanners ${enabled.join(', ')}` : 'the default scanners';
  return `Runs ${which} on everything in the scope, and keeps their findings as reports. It changes no workload.`;
}
