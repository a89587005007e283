import { healthy, progressing } from '../../../health/states.ts';
import type { Health } from '../../../model/health.ts';
import type { KubeObject } from '../../../model/object.ts';

export type Component = KubeObject<{
  /** `namespace` and `name` are the chart's, in the Helm registry. */
  spec?: { namespace?: string; name?: string; version?: string };
  status?: { status?: string; health?: string; installedVersion?: string };
}>;

/** The component operator writes no conditions and no observed generation. */
export function componentHealth({ spec = {}, status = {} }: Component): Health {
  const [, retried] = status.status?.match(/^tryTo(.+)/) ?? [];
  if (retried) return progressing(`the operator could not ${retried.toLowerCase()} it, and tries again`);
  if (status.status !== 'installed') return progressing(`it is ${status.status || 'not installed yet'}`);
  if (spec.version && status.installedVersion && status.installedVersion !== spec.version)
    return progressing(`the operator has not installed ${spec.version}`);
  return status.health === 'available' ? healthy : progressing(`its health is ${status.health || 'not known yet'}`);
}
