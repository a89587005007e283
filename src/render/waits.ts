import { authorizePerson, waitMessages } from '../applier/authorize.ts';
import type { Consent, Plan } from '../model/plan.ts';

/** Why steps wait that have no verdict of their own, by id: as the agent decided, or as `trimtab apply` would. */
export function waitsOf(plan: Plan, consent?: Consent): Record<string, string> {
  if (plan.waiting || (plan.verdicts.length === 0 && !plan.apps)) return plan.waiting ?? {};
  return waitMessages(authorizePerson({ plan, consent, isNew: true }));
}

/** Says which Apps stay as they are, although the rest of the plan runs. */
export function restingNotes(plan: Plan, consent?: Consent): string[] {
  if (!plan.apps) return [];
  const { appWaits, commitWait } = authorizePerson({ plan, consent, isNew: true });
  const suspended = plan.apps.flatMap(({ name, state }) => (state === 'suspended' ? name : []));
  const listed = (names: string[]): string =>
    names.slice(0, 10).join(', ') + (names.length > 10 ? ` and ${names.length - 10} more` : '');
  return [
    appWaits.size > 0 &&
      !commitWait &&
      `These Apps wait, and stay at their accepted revision: ${listed([...appWaits.keys()])}.`,
    suspended.length > 0 && `These Apps are suspended, and are not planned: ${listed(suspended)}.`,
  ].filter((note) => note !== false);
}
