import { describe } from '../../model/object.ts';
import type { Notice } from '../../model/problem.ts';
import { deletePhasesOf, helmHookAnnotation, hookAnnotation, isWave, waveAnnotation } from '../../model/sync-marks.ts';
import { type Desired, objectOf } from '../desired/desired.ts';
import type { Directives } from '../desired/directives.ts';

/** For the hook and wave annotations that have no effect, which Argo CD passes over in silence. */
export function markNotices(all: Desired[], directives: ReadonlyMap<string, Directives>): Notice[] {
  return all.flatMap((desired): Notice[] => {
    const { phases, wave } = directives.get(desired.id) ?? {};
    if (wave === undefined || (wave !== 0 && phases?.length !== 0)) return [];
    const given = objectOf(desired).metadata.annotations ?? {};
    const notice = (annotation: string, effect: string): Notice[] => [
      {
        message: `${describe(desired.ref)} has "${annotation}: ${given[annotation]}", ${effect}.`,
        position: desired.locate?.(['metadata', 'annotations', annotation]) ?? desired.details.position,
        target: desired.key,
      },
    ];
    if (phases?.length === 0) {
      const annotation = hookAnnotation in given ? hookAnnotation : helmHookAnnotation;
      return given[annotation] === 'Skip' || (desired.details.app && deletePhasesOf(given).length > 0)
        ? []
        : notice(annotation, 'which is no phase of a sync, so it is never applied');
    }
    const isMistyped = waveAnnotation in given && !isWave(given[waveAnnotation]);
    return isMistyped ? notice(waveAnnotation, 'which is no whole number, so it is in wave 0') : [];
  });
}
