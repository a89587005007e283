import { digestText } from '../../model/digest.ts';
import type { State } from '../../state/state.ts';
import { type Desired, desiredDigest } from '../desired/desired.ts';

/** Of the manifests without secret values, and of those with. */
type Digests = [plain: string, keyed: string];

/** What the state keeps of an application's latest sync. */
export type SyncRecord = {
  number: number;
  hooks: Digests;
  objects: Digests;
  /** The ids, below the sync's own, of the tasks that must finish. */
  tasks?: string[];
  /** Another tool had applied these manifests, so no hook runs for them. */
  adopted?: true;
  /** The step that started it has kept delete hooks. */
  hasDeleteHooks?: true;
  /** It is the removal of its App. */
  isRemoval?: true;
};

export function digestsOf(manifests: Desired[], { key }: State): Digests {
  const digest = (isSecret: boolean): string => {
    const those = manifests.filter(({ secrecy }) => (secrecy !== 'none') === isSecret);
    return digestText(String(those.map((one) => desiredDigest(one, key)).sort()));
  };
  return [digest(false), digest(true)];
}

/** Credentials that may not read the key cannot tell whether a secret value has changed. */
export function isSame(one: Digests, other: Digests, { keyStatus }: State): boolean {
  return one[0] === other[0] && (keyStatus === 'unreadable' || one[1] === other[1]);
}
