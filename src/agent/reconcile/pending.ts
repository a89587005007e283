import { type Authorization, authorizePerson, type Wait, waitMessages } from '../../applier/authorize.ts';
import { type Accepted, type Plan, type Verdict, withSteps } from '../../model/plan.ts';
import type { Obstacle } from '../../state/status.ts';

/** A plan that waits for a person, as the status shows it. */
export interface Pending {
  plan: Plan;
  obstacle: Obstacle;
  holds: Verdict[];
}

/** These end by themselves, or are shown elsewhere in the status. */
const passing: Wait['reason'][] = ['in-flight', 'not-head', 'terminating'];

/** Puts `authorize`'s answer into the form of the status. Undefined if nothing waits for a person. */
export function pendingOf(
  plan: Plan,
  authorization: Authorization,
  accepted: Accepted | undefined,
): Pending | undefined {
  const obstacle = obstacleOf(plan, authorization, accepted);
  if (!obstacle) return undefined;
  const shown = shownPlan(plan, authorization, accepted);
  const ids = new Set(shown.steps.map(({ id }) => id));
  return { plan: shown, obstacle, holds: authorization.verdicts.filter(({ step }) => ids.has(step)) };
}

/** The plan for people to approve: without the repairs that `drift: report` will not make. The digest stays the same. */
export function shownPlan(plan: Plan, authorization: Authorization, accepted: Accepted | undefined): Plan {
  // While the whole commit waits, it is of more use to say what would still wait after that.
  const { commitWait, consent } = authorization;
  const waiting = waitMessages(commitWait ? authorizePerson({ plan, consent, isNew: true }) : authorization);
  const shown = { ...plan, waiting };
  if ([accepted, plan.candidate].some((one) => one?.settings.sync.drift !== 'report')) return shown;
  const needed = new Set(plan.steps.flatMap(({ needs }) => needs.map(({ step }) => step)));
  return withSteps(shown, ({ id, cause, heldBy }) => cause !== 'drift' || heldBy.length > 0 || needed.has(id));
}

function obstacleOf(
  plan: Plan,
  { commitWait, waits, appWaits }: Authorization,
  accepted: Accepted | undefined,
): Obstacle | undefined {
  const ofCommit = plan.steps.filter(({ cause }) => cause === 'repository');
  if (commitWait && !passing.includes(commitWait.reason)) {
    const isNew = ofCommit.length > 0 || plan.revision !== accepted?.revision || accepted?.dirty;
    if (isNew) return { type: commitWait.reason as Obstacle['type'], message: commitWait.message };
  }
  const reasons = new Set([...waits.values()].map(({ reason }) => reason));
  if (reasons.has('held')) return { type: 'held', message: 'Some steps are held until somebody approves them.' };
  const denial = [...appWaits.values()].find(({ reason }) => reason === 'denied');
  if (denial) return { type: 'denied', message: denial.message };
  if (reasons.has('denied')) return { type: 'denied', message: 'A policy denies a drift repair or an upkeep step.' };
  const ofApp = commitWait
    ? undefined
    : (ofCommit.map(({ app }) => appWaits.get(app ?? '')).find((wait) => wait && wait.reason !== 'not-rolled-back') ??
      ofCommit.map(({ id }) => waits.get(id)).find((wait) => wait && /^(invalid|rights|suspended)$/.test(wait.reason)));
  if (ofApp) return { type: ofApp.reason as Obstacle['type'], message: ofApp.message };
  const isBehindDrift = ofCommit.some(({ id }) => /^(drift-reported|backing-off)$/.test(waits.get(id)?.reason ?? ''));
  return isBehindDrift
    ? { type: 'held', message: 'Some steps depend on an object that has drifted and is not being repaired.' }
    : undefined;
}
