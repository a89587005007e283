import { type Consent, type Plan, standingVerdicts } from '../model/plan.ts';
import { code } from '../render/markdown/escape.ts';
import { count } from '../render/words.ts';
import type { Comment, Forge } from './forges/forge.ts';
import { unless } from './forges/forge-error.ts';
import type { HeldStep, ReviewRecord } from './record.ts';

export type ConsentState = Pick<ReviewRecord, 'heldAfter' | 'consents'> & {
  /** Markdown: how to approve, and what became of each attempt. Absent if there is nothing to approve here. */
  note?: string;
};

type Known = Pick<ReviewRecord, 'number' | 'author' | 'held' | 'heldAfter'>;

interface Attempt {
  by: string;
  policies: string[];
  /** Why it does not count. */
  refusal?: string;
}

const [stepsNamed, attemptsShown] = [8, 5];

/** Reads the `/trimtab approve` comments of a pull request whose own comment is about to show `held`. */
export async function consentState(
  forge: Forge,
  record: Known,
  held: HeldStep[],
  approvers: string[],
): Promise<ConsentState> {
  if (held.length === 0 || approvers.length === 0) return { heldAfter: undefined, consents: undefined };
  const [comments, self] = await Promise.all([forge.comments(record.number), forge.self()]);
  const shownBefore = new Set(holdsIn(record.held ?? []));
  const stands = holdsIn(held).every((hold) => shownBefore.has(hold));
  const heldAfter = (stands ? record.heldAfter : undefined) ?? Math.max(0, ...comments.map(({ id }) => id));

  const policies = [...new Set(held.flatMap((step) => step.policies))];
  const standings = new Map<string, string | undefined>();
  const refusalOf = async (comment: Comment, named: string[]): Promise<string | undefined> => {
    const { id, author, isEdited } = comment;
    if (isEdited) return 'the comment was edited';
    if (id <= heldAfter) return 'the held steps have changed since';
    if (!record.author || author === record.author) return 'an author cannot approve their own pull request';
    if (!named.some((policy) => policies.includes(policy))) return 'it names no policy that holds a step';
    if (!standings.has(author)) standings.set(author, await whyNoApprover(forge, comment, approvers));
    return standings.get(author);
  };
  const attempts: Attempt[] = [];
  for (const comment of comments.filter(({ author }) => author && author !== self)) {
    const named = policiesNamedIn(comment.body);
    if (named) attempts.push({ by: comment.login, policies: named, refusal: await refusalOf(comment, named) });
  }
  const consents = attempts.filter(({ refusal }) => !refusal).map(({ by, policies }) => ({ by, policies }));
  return { heldAfter, consents, note: noteOn(held, attempts, approvers) };
}

const holdsIn = (held: HeldStep[]): string[] =>
  held.flatMap(({ digest, policies }) => policies.map((policy) => `${digest} ${policy}`));

/** The command counts only on a comment's first line, so that quoting it approves nothing. */
export function policiesNamedIn(body: string): string[] | undefined {
  const [, words] = /^\/trimtab[ \t]+approve(?=\s|$)(.*)/.exec(body.trim()) ?? [];
  return words === undefined ? undefined : (words.match(/[^\s,]+/g) ?? []).slice(0, 50);
}

async function whyNoApprover(forge: Forge, { author, login }: Comment, given: string[]): Promise<string | undefined> {
  const approvers = given.map((one) => one.replace(/^@/, ''));
  if (approvers.some((one) => one.toLowerCase() === login.toLowerCase())) return undefined;
  let unreadable: string | undefined;
  for (const team of approvers.filter((one) => one.includes('/'))) {
    const isMember = await forge.isMember(team, author).catch(unless(403)).catch(unless(404));
    if (isMember) return undefined;
    if (isMember === undefined) unreadable = team;
  }
  return unreadable ? `trimtab's token may not read the members of ${code(unreadable)}` : 'they are no approver';
}

function noteOn(held: HeldStep[], attempts: Attempt[], approvers: string[]): string {
  const approved = new Set(attempts.flatMap(({ policies, refusal }) => (refusal ? [] : policies)));
  const open = held.filter(({ policies }) => policies.some((policy) => !approved.has(policy)));
  const policies = [...new Set(open.flatMap((step) => step.policies))].filter((policy) => !approved.has(policy));
  const more = open.length > stepsNamed ? `, and ${open.length - stepsNamed} more that the plan below lists` : '';
  const steps = open.slice(0, stepsNamed).map(({ id }) => code(id));
  const lead =
    open.length === 0
      ? `**The ${count(held.length, 'held step')} may run.**`
      : `To let ${steps.join(', ')}${more} run, one of ${code(approvers.join(', '))} comments ${code(`/trimtab approve ${policies.join(' ')}`)}`;
  const lines = attempts
    .slice(-attemptsShown)
    .map(({ by, policies, refusal }) =>
      refusal
        ? `- The approval by ${code(by)} does not count: ${refusal}.`
        : `- ${code(by)} has approved ${code(policies.join(' ').slice(0, 200))}.`,
    );
  return [lead, lines.join('\n')].filter(Boolean).join('\n\n');
}

/** What the approvers of these merged pull requests let through of a plan: steps that are just as they were shown. */
export function consentIn(plan: Pick<Plan, 'steps' | 'verdicts'>, records: ReviewRecord[]): Consent | undefined {
  // With a person's reason beside it, a step's digest would lift its denial as well.
  const denied = new Set(standingVerdicts(plan, 'deny').map(({ step }) => step));
  const [allow, people] = [[] as string[], new Set<string>()];
  for (const { number, held = [], consents = [] } of records) {
    const shown = new Map(held.map(({ digest, policies }) => [digest, policies]));
    for (const { id, digest, heldBy } of plan.steps.filter((step) => step.heldBy.length > 0)) {
      const approvers = heldBy.map(
        (policy) => shown.get(digest)?.includes(policy) && consents.find((one) => one.policies.includes(policy))?.by,
      );
      if (denied.has(id) || !approvers.every(Boolean)) continue;
      allow.push(digest);
      for (const by of approvers) people.add(`${by} on pull request ${number}`);
    }
  }
  return allow.length > 0 ? { allow, by: [...people].join(', ') } : undefined;
}
