import { digestText } from './digest.ts';
import type { ObjectMeta } from './object.ts';

// Hooks and waves, as Argo CD reads them: https://github.com/argoproj/gitops-engine/tree/5baed56/pkg/sync/hook

export const hookAnnotation = 'argocd.argoproj.io/hook';
export const waveAnnotation = 'argocd.argoproj.io/sync-wave';
export const helmHookAnnotation = 'helm.sh/hook';

export const phases = ['PreSync', 'Sync', 'PostSync', 'SyncFail'] as const;
export type Phase = (typeof phases)[number];

type Annotations = Record<string, string> | undefined;

const helmPhases = new Map<string, Phase>([
  ['pre-install', 'PreSync'],
  ['pre-upgrade', 'PreSync'],
  ['post-install', 'PostSync'],
  ['post-upgrade', 'PostSync'],
]);

function wordsIn(given: Annotations, name: string): string[] {
  return given?.[name]?.split(',').map((word) => word.trim()) ?? [];
}

/** Undefined for an ordinary manifest. Empty for a hook that no sync runs, such as `Skip` or `pre-delete`. */
export function phasesOf(given: Annotations): Phase[] | undefined {
  const isHook =
    given?.[hookAnnotation] !== undefined || (given?.[helmHookAnnotation] ?? 'crd-install') !== 'crd-install';
  if (!isHook) return undefined;
  const own = wordsIn(given, hookAnnotation).filter((word) => [...phases, 'Skip'].includes(word));
  const named = own.length > 0 ? own : wordsIn(given, helmHookAnnotation).map((word) => helmPhases.get(word));
  return phases.filter((phase) => named.includes(phase));
}

/** When the hook runs in the removal of its application. */
export function deletePhasesOf(given: Annotations): ('PreDelete' | 'PostDelete')[] {
  const words = [...wordsIn(given, hookAnnotation), ...wordsIn(given, helmHookAnnotation)];
  return (['PreDelete', 'PostDelete'] as const).filter(
    (phase) => words.includes(phase) || words.includes(phase.replace('D', '-d').toLowerCase()),
  );
}

export function isWave(text: string | undefined): boolean {
  return /^[+-]?\d{1,15}$/.test(text ?? '');
}

export function waveOf(given: Annotations): number {
  return Number([given?.[waveAnnotation], given?.['helm.sh/hook-weight']].find(isWave) ?? 0) || 0;
}

export function isDeletedWhen(outcome: 'Succeeded' | 'Failed', given: Annotations): boolean {
  return (
    wordsIn(given, 'argocd.argoproj.io/hook-delete-policy').includes(`Hook${outcome}`) ||
    wordsIn(given, 'helm.sh/hook-delete-policy').includes(`hook-${outcome.toLowerCase()}`)
  );
}

/** Hooks may share a `generateName` if they differ in phase or wave. */
function suffixFor(given: Annotations): string {
  return digestText(`${phasesOf(given)} ${deletePhasesOf(given)} ${waveOf(given)}`).slice(0, 6);
}

/** Gives a hook that has only a `generateName` the name by which it is known in the repository. */
export function nameHook(metadata: Partial<ObjectMeta> | undefined): void {
  const { name, generateName, annotations } = metadata ?? {};
  if (!metadata || name || typeof generateName !== 'string' || !generateName) return;
  const isText = Object.values(annotations ?? {}).every((value) => typeof value === 'string');
  if (isText && phasesOf(annotations)) metadata.name = generateName + suffixFor(annotations);
}

/** The start of the name that each run makes up, for a hook that `nameHook` has named. */
export function generatedPrefix({ name, generateName, annotations }: ObjectMeta): string | undefined {
  return generateName && name.includes(suffixFor(annotations)) ? name.replace(suffixFor(annotations), '') : undefined;
}
