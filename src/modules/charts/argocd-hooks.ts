import type { KubeObject } from '../../model/object.ts';
import { deletePhasesOf, hookAnnotation, isDeletedWhen, phasesOf, waveOf } from '../../model/sync-marks.ts';

/**
 * Writes Argo CD's hook annotations as Helm's, which a release runs by. As there, they win over the object's own. Helm
 * has no hook among the objects, so a Sync hook runs before them if its wave does.
 */
export function translateArgoHook({ metadata }: KubeObject): void {
  const given = metadata.annotations;
  if (given?.[hookAnnotation] === undefined) return;
  const wave = waveOf(given);
  const moments = { PreSync: ['pre'], Sync: [wave < 0 ? 'pre' : 'post'], PostSync: ['post'], SyncFail: [] };
  const events = [
    ...(phasesOf(given) ?? [])
      .flatMap((phase) => moments[phase])
      .flatMap((when) => [`${when}-install`, `${when}-upgrade`]),
    ...deletePhasesOf(given).map((phase) => (phase === 'PreDelete' ? 'pre-delete' : 'post-delete')),
  ];
  const policies = (['Succeeded', 'Failed'] as const).filter((outcome) => isDeletedWhen(outcome, given));
  given['helm.sh/hook'] = [...new Set(events)].join(',') || 'none';
  given['helm.sh/hook-weight'] = String(wave);
  if (policies.length > 0)
    given['helm.sh/hook-delete-policy'] = policies.map((one) => `hook-${one.toLowerCase()}`).join(',');
}
