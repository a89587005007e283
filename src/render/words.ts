import type { Colors } from 'picocolors/types';
import { describe } from '../model/object.ts';
import { type Action, type AlsoDeleted, actions, type Step, totalsOf } from '../model/plan.ts';

export const unverifiedNote =
  'These credentials lack the rights for a dry run, so the plan is unverified and cannot be applied.';

export const pastTense: Record<Action, string> = {
  create: 'created',
  update: 'updated',
  replace: 'replaced',
  delete: 'deleted',
  release: 'released',
  run: 'ran',
};

/** Of a commit's id or a digest. */
export const short = (id: string | undefined): string => id?.slice(0, 8) ?? 'none';

/** `2 to create, 1 to delete`, or nothing. */
export const changesIn = (steps: Step[]): string => changesOf(totalsOf(steps));

export function changesOf(totals: Record<Action, number>): string {
  return actions.flatMap((action) => (totals[action] > 0 ? `${totals[action]} to ${action}` : [])).join(', ');
}

/** Colours a state or an outcome. */
export function tinted(word: string, colors: Colors): string {
  if (/^(synced|healthy|succeeded|done)/.test(word)) return colors.green(word);
  return /^(failed|unhealthy)/.test(word) ? colors.red(word) : colors.yellow(word);
}

const deletionsNamed = 10;

/** `also deletes Secret shop/db, Pod shop/db-0 and 3 more`. */
export function alsoDeletesText({ objects, more = 0, unlistedKinds }: AlsoDeleted, isFull = false): string {
  const named = isFull ? objects : objects.slice(0, deletionsNamed);
  const rest = more + objects.length - named.length;
  const known =
    named.length > 0 && `also deletes ${named.map(describe).join(', ')}${rest > 0 ? ` and ${rest} more` : ''}`;
  const unknown = unlistedKinds && `may own objects of ${count(unlistedKinds, 'kind')} that could not be listed`;
  return [known, unknown].filter(Boolean).join('; ');
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}

/** Text from a repository or a cluster must not move the cursor, recolour the terminal or reorder a line. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\t]|[\u202a-\u202e\u2066-\u2069]/gu, (character) =>
    character === '\n' ? ' ' : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
