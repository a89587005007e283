import { sameJson, valueAt } from '../../model/json.ts';
import { groupKindOf, type KubeObject } from '../../model/object.ts';
import type { Risk } from '../../model/plan.ts';
import { keepsOldPods } from '../../model/pod-spec.ts';
import type { DryRun } from '../../ssa/dry-run.ts';
import { lostSecretValues } from './secret-values.ts';
import { substitutedValues } from './substituted-values.ts';

const rolling = ['Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps'];

/** What can go wrong when `current` becomes `next`. */
export function updateRisks(
  current: KubeObject,
  next: KubeObject,
  dryRun: DryRun | undefined,
  isAdoption = false,
): Risk[] {
  const losses = [
    lostClaims(current, next),
    lostVolume(current, next),
    dryRun && lostSecretValues(current, next, isAdoption),
  ]
    .filter((detail) => detail !== undefined)
    .map((detail): Risk => ({ type: 'data-loss', detail }))
    .concat(substitutedValues(current, next));
  const replacement = dryRun?.immutable && {
    type: 'replacement',
    detail: `${dryRun.immutable.join(', ') || 'a field'} cannot be changed in place${dryRun.otherwise ? '; its pods and claims are kept' : ''}`,
  };
  if (replacement && !dryRun.otherwise) return [replacement, ...losses];
  const restart = restarts(current, next) ? [{ type: 'restart', detail: 'its pods are replaced' }] : [];
  return [...(replacement ? [replacement] : []), ...restart, ...losses];
}

function restarts(current: KubeObject, next: KubeObject): boolean {
  const templateOf = ({ spec }: KubeObject): unknown => valueAt(spec, ['template']);
  const isPartitioned = Number(valueAt(next, ['spec', 'updateStrategy', 'rollingUpdate', 'partition'])) > 0;
  return (
    rolling.includes(groupKindOf(current)) &&
    !sameJson(templateOf(current), templateOf(next)) &&
    (isPartitioned || !keepsOldPods(next))
  );
}

function lostClaims(current: KubeObject, next: KubeObject): string | undefined {
  if (valueAt(next, ['spec', 'persistentVolumeClaimRetentionPolicy', 'whenScaled']) !== 'Delete') return undefined;
  const ordinalsOf = ({ spec }: KubeObject): { start: number; end: number } => {
    const start = Number(valueAt(spec, ['ordinals', 'start']) ?? 0);
    return { start, end: start + Number(valueAt(spec, ['replicas']) ?? 1) };
  };
  const [were, are] = [ordinalsOf(current), ordinalsOf(next)];
  const losesPods = were.end > were.start && (are.start > were.start || are.end < were.end);
  return losesPods ? 'the claims of the pods that it loses are deleted' : undefined;
}

function lostVolume(current: KubeObject, next: KubeObject): string | undefined {
  const [was, is] = [current, next].map(({ spec }) => valueAt(spec, ['persistentVolumeReclaimPolicy']));
  return was === 'Retain' && is !== undefined && is !== 'Retain'
    ? 'its storage is deleted as soon as it has no claim'
    : undefined;
}
