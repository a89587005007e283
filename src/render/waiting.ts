import { skipsPromotion } from '../model/allow-words.ts';
import { standingVerdicts } from '../model/plan.ts';
import type { Approval } from '../state/control.ts';
import type { Overview } from '../state/overview.ts';
import type { Obstacle } from '../state/status.ts';
import type { ShownPlan } from './shown-plan.ts';
import { short } from './words.ts';

/** What `status` and the page say of the plan that waits. */
export interface Waiting {
  headline: string;
  message: string;
  isRefused: boolean;
  /** Consent that has been given to this plan. */
  approval?: Approval;
  /** The command that lets it run, and whether that lifts a denial, for which it needs a reason. */
  remedy?: { words: string[]; needsReason?: boolean };
}

const headlines: Record<Obstacle['type'], string> = {
  invalid: 'is invalid',
  unsigned: 'is not signed',
  denied: 'is denied',
  rights: 'needs more rights',
  suspended: 'waits while syncing is suspended',
  window: 'waits for a sync window',
  promotion: 'waits for an earlier installation',
  approval: 'waits for approval',
  review: 'differs from what was reviewed',
  held: 'has held steps',
};

/** The status is the agent's last word, and may be older than an approval. */
export function waitingOf(
  overview: Overview,
  plan: Pick<ShownPlan, 'digest' | 'steps' | 'verdicts'> | null | undefined,
): Waiting | undefined {
  const { pending, leader } = overview;
  if (!pending) return undefined;
  const { type, message } = pending.obstacle;
  const subject = pending.revision ? `Commit ${short(pending.revision)}` : 'The plan';
  const approval = approvalOf(overview);
  // The plan and the status are written one after the other. No command may rest on another plan's verdicts.
  const verdicts = plan?.digest === pending.digest ? plan.verdicts : undefined;
  const standing = (effect: 'hold' | 'deny'): string[] =>
    plan && verdicts ? standingVerdicts(plan, effect, approval).map(({ policy }) => policy) : [];
  const [holds, denials] = [standing('hold'), type === 'denied' ? standing('deny') : []];

  const wantsConsent = ['approval', 'review', 'denied'].includes(type) || (type === 'held' && pending.held.length > 0);
  const isJudged = verdicts || type === 'approval' || type === 'review';
  if (approval && wantsConsent && isJudged && holds.length + denials.length === 0) {
    const next = leader ? 'The agent is about to apply it.' : 'It is applied once an agent runs.';
    return { headline: `${subject} is approved`, message: next, isRefused: false, approval };
  }

  const isPartlyApproved = approval && (type === 'approval' || type === 'review');
  const waiting = {
    headline: `${subject} ${headlines[isPartlyApproved ? 'held' : type]}`,
    message: isPartlyApproved ? 'The approval does not include the held steps.' : message,
    isRefused: ['invalid', 'unsigned', 'denied', 'rights'].includes(type),
    approval,
  };
  const app = overview.suspended
    ? undefined
    : overview.apps?.find(({ name }) => Object.hasOwn(overview.suspendedApps ?? {}, name));
  if (type === 'suspended') return { ...waiting, remedy: { words: ['resume', ...(app ? [app.name] : [])] } };
  if (type === 'promotion')
    return { ...waiting, remedy: { words: ['approve', pending.digest.slice(0, 12), `--allow=${skipsPromotion}`] } };
  if (!wantsConsent || !verdicts) return waiting;

  // A new approval replaces the old one, so it must lift the same denials again. With --allow, only what is named runs.
  const isLifted = (name: string): boolean => !!approval?.reason && approval.allow.includes(name);
  const lifts = verdicts.filter(
    ({ effect, policy, step }) => effect === 'hold' || type === 'denied' || isLifted(policy) || isLifted(step),
  );
  const needsReason = lifts.some(({ effect }) => effect === 'deny');
  const allow = needsReason ? [...new Set(lifts.map(({ policy }) => `--allow=${policy}`))] : [];
  return {
    ...waiting,
    message: waiting.message + (holds.length > 0 && type !== 'held' ? ' Approving also lets the held steps run.' : ''),
    remedy: { words: ['approve', pending.digest.slice(0, 12), ...allow], needsReason },
  };
}

/** The approval of the waiting plan, or of the plan that it is the rest of. */
function approvalOf({ approval, pending }: Overview): Approval | undefined {
  const isRest = approval?.started && approval.revision === pending?.revision && pending?.obstacle.type !== 'approval';
  return isRest || approval?.digest === pending?.digest ? approval : undefined;
}
