import { skipsPromotion } from '../model/allow-words.ts';
import { closure } from '../model/graph.ts';
import { describe } from '../model/object.ts';
import { type Accepted, type Consent, type Plan, type Step, standingVerdicts, type Verdict } from '../model/plan.ts';
import { stopsCommit } from '../model/problem.ts';
import { isOpen } from '../model/window.ts';
import type { Control } from '../state/control.ts';
import { appWaitsOf } from './app-waits.ts';
import { consentIn } from './approval.ts';
import { rollbackWaits } from './rollback-waits.ts';
import { isDeclarationStep, parentFinder, spreadWaits } from './spread-waits.ts';
import type { Wait } from './wait.ts';

/** A person runs `trimtab apply`. That needs no approval, signature or window. */
export interface PersonControl {
  actor: 'person';
  consent?: Consent;
  /** Runs only these steps and what they need. The revision is then not accepted. */
  only?(step: Step): boolean;
  /** They have said that the installation is new to this cluster. */
  isNew?: boolean;
}

export interface AgentControl extends Pick<Control, 'suspended' | 'suspendedApps' | 'pinned' | 'approval'> {
  actor: 'agent';
  /** The plan is of the pinned revision, or of a head that this leader has fetched itself. */
  isHead: boolean;
  /** No key in `sync.signers` has signed its commit. */
  isUnsigned?: boolean;
  /** How the plan differs from what pull requests showed, if it does. */
  unreviewed?: string;
  /** Why the commit has yet to pass the installations of `sync.after`, if it has. */
  unpromoted?: string;
  /** What approvers have let through on pull requests. It lifts holds, and no wait of the whole commit. */
  reviewConsent?: Consent;
  /** The plan is of an earlier revision, to which only these units go back. */
  rollsBack?: string[];
  /** The ids of repairs that are paused, because something keeps undoing them. */
  backingOff?: ReadonlySet<string>;
}

export type { Wait };

export interface Authorization {
  /** In the plan's order. */
  run: Step[];
  /** Every other step, by its id. */
  waits: ReadonlyMap<string, Wait>;
  /** Why the commit waits as a whole, if it does. */
  commitWait?: Wait;
  /** By App, why it waits as a whole, even if it has no step. One that only has a held step is not among them. */
  appWaits: ReadonlyMap<string, Wait>;
  /** Whether the plan's revision becomes the accepted one. A unit whose steps wait stays at its old revision. */
  acceptsRevision: boolean;
  consent?: Consent;
  /** The holds and denials that no consent has lifted. */
  verdicts: Verdict[];
}

/** Gives each step of a plan `run`, or `wait` with a reason. Nothing else decides that. */
export function authorize(
  plan: Plan,
  accepted: Accepted | undefined,
  control: PersonControl | AgentControl,
  now: number,
  inFlight: readonly Step[],
): Authorization {
  const planConsent = consentOf(plan, control);
  const consent = control.actor === 'agent' ? joined(planConsent, control.reviewConsent) : planConsent;
  const verdicts = [...standingVerdicts(plan, 'hold', consent), ...standingVerdicts(plan, 'deny', consent)];
  // A commit does not choose its own gate. Only the first one has no other.
  const gate = accepted ?? plan.candidate;
  const agent =
    control.actor === 'agent' && gate ? { ...control, gate, pause: pauseOf(control, gate, now) } : undefined;
  const rollback = agent?.rollsBack && rollbackWaits(plan, agent.rollsBack);
  const denials = denialsOf({ ...plan, steps: plan.steps.filter((step) => !rollback?.ofStep(step)) }, verdicts);
  const appWaits = appWaitsOf(plan, { denials, suspendedApps: agent?.suspendedApps });
  for (const [app, wait] of rollback?.ofApps ?? []) appWaits.set(app, wait);
  const appWaitOf = appWaitFinder(plan, appWaits);
  const isChange = plan.steps.some((step) => step.cause === 'repository' && !appWaitOf(step));
  const commitWait =
    refusalOf(plan, control, denials) ??
    (agent ? agentCommitWait(plan, isChange, agent, planConsent, inFlight) : undefined);

  const verdictOn = new Map(verdicts.map((verdict) => [verdict.step, verdict]));
  const conflictOf = conflictsWith(inFlight);
  const ownWaitOf = (step: Step): Wait | undefined =>
    (step.cause === 'repository' || !agent ? commitWait : routineWait(step, agent)) ??
    rollback?.ofStep(step) ??
    (step.cause === 'repository' ? appWaitOf(step) : undefined) ??
    conflictOf(step) ??
    policyWait(verdictOn.get(step.id));
  const waits = spreadWaits(plan, ownWaitOf);

  const only = control.actor === 'person' ? control.only : undefined;
  if (only) for (const { id } of unselected(plan.steps, only)) waits.set(id, notSelected);
  // With nothing accepted, no older unit could stay in force beside a step that waits.
  const isStateMissing = !!plan.lostState && waits.has(`Installation/${plan.installation}`);
  return {
    run: plan.steps.filter(({ id }) => !waits.has(id)),
    waits,
    commitWait,
    appWaits,
    acceptsRevision: !commitWait && !only && !isStateMissing,
    consent,
    verdicts,
  };
}

/** What a person's `trimtab apply` may run. Nothing is in flight beside it, since it takes the lock for itself. */
export function authorizePerson({
  plan,
  consent,
  only,
  isNew,
}: { plan: Plan } & Omit<PersonControl, 'actor'>): Authorization {
  return authorize(plan, undefined, { actor: 'person', consent, only, isNew }, 0, []);
}

/** By step id, for the waits that neither a verdict nor the commit's own wait explains. */
export function waitMessages({ waits, commitWait, verdicts }: Authorization): Record<string, string> {
  const judged = new Set(verdicts.map(({ step }) => step));
  const unexplained = [...waits].filter(([id, wait]) => wait !== commitWait && !judged.has(id));
  return Object.fromEntries(unexplained.map(([id, { message }]) => [id, message]));
}

type Agent = AgentControl & { gate: Accepted; pause: Wait | undefined };

const notSelected: Wait = { reason: 'not-selected', message: 'It was not selected.' };
const earlierSync: Wait = { reason: 'in-flight', message: 'An earlier sync is still running.' };

function consentOf(plan: Plan, control: PersonControl | AgentControl): Consent | undefined {
  if (control.actor === 'agent') return consentIn(control.approval, plan);
  // This is what is left after an installation was forgotten on purpose.
  const startsAnew = control.isNew && plan.lostState === 'objects';
  return startsAnew
    ? { ...control.consent, allow: [...(control.consent?.allow ?? []), 'lost-state'] }
    : control.consent;
}

function joined(one: Consent | undefined, other: Consent | undefined): Consent | undefined {
  if (!one || !other) return one ?? other;
  return { ...one, allow: [...one.allow, ...other.allow], by: `${one.by}, ${other.by}` };
}

/** Why nobody may run the commit. What is wrong with an App stops only that App. */
function refusalOf(plan: Plan, control: PersonControl | AgentControl, denials: Verdict[]): Wait | undefined {
  if (control.actor === 'agent' && control.isUnsigned) {
    return {
      reason: 'unsigned',
      message: `Commit ${plan.revision?.slice(0, 8)} is not signed by a key in sync.signers.`,
    };
  }
  if (!plan.candidate || plan.problems.some(stopsCommit)) {
    return { reason: 'invalid', message: 'The repository has errors, so nothing was applied.' };
  }
  if (plan.candidate.settings.sync.shadow && (control.actor === 'person' || !plan.steps.every(isSafeguardStep))) {
    return {
      reason: 'shadow',
      message: 'The Installation has sync.shadow, so nothing is applied.',
      remedy: 'Remove that to switch over.',
    };
  }
  const isOnlyInApps =
    control.actor === 'agent' && plan.apps && plan.steps.every(({ unverified, app }) => app || !unverified);
  if (plan.unverified && !isOnlyInApps) {
    if (control.actor === 'agent') return lacksRights;
    const first = plan.steps.find(({ unverified }) => unverified)?.id;
    return {
      reason: 'rights',
      message: `The plan cannot be applied: it is unverified, since these credentials may not write ${first}.`,
      remedy: 'Plan with credentials that may patch and create what it changes.',
    };
  }
  if (plan.otherInstallations && control.actor === 'person' && !control.isNew) {
    return {
      reason: 'other-installations',
      message: `This cluster has no installation "${plan.installation}", but it has ${plan.otherInstallations.join(', ')}.`,
      remedy: 'Check the context and the name; to add an installation here, pass --new.',
    };
  }
  const denial = denials.find(({ step }) => !plan.apps || !plan.steps.find(({ id }) => id === step)?.app);
  return (
    denial && { reason: 'denied', message: `The policy ${denial.policy} denies this commit, so nothing was applied.` }
  );
}

/** A denial of drift or upkeep stops only its own step. */
function denialsOf({ steps }: Plan, verdicts: Verdict[]): Verdict[] {
  const asked = new Set(steps.flatMap(({ id, cause }) => (cause === 'repository' || cause === 'command' ? id : [])));
  return verdicts.filter(({ effect, step }) => effect === 'deny' && asked.has(step));
}

/** The declaration of an App is also part of what the App that declares it changes. */
function appWaitFinder(plan: Plan, waits: ReadonlyMap<string, Wait>): (step: Step) => Wait | undefined {
  if (waits.size === 0) return () => undefined;
  const parentOf = parentFinder(plan);
  return (step) => waits.get(step.app ?? '') ?? waits.get(parentOf(step) ?? '');
}

const lacksRights: Wait = { reason: 'rights', message: 'The agent lacks rights that this plan needs.' };

/** Why only upkeep may run now. A rollback is an emergency, and waits for no window. */
function pauseOf(
  { suspended, pinned, rollsBack }: AgentControl,
  { settings }: Accepted,
  now: number,
): Wait | undefined {
  if (suspended) return { reason: 'suspended', message: `${suspended.by} has suspended the agent.` };
  if (pinned || rollsBack || isOpen(settings.sync.windows, now)) return undefined;
  return { reason: 'window', message: 'No sync window is open.' };
}

function agentCommitWait(
  { steps }: Plan,
  isChange: boolean,
  { isHead, gate, pause, unreviewed, unpromoted, pinned, rollsBack }: Agent,
  consent: Consent | undefined,
  inFlight: readonly Step[],
): Wait | undefined {
  if (!isHead) return { reason: 'not-head', message: 'Only the head of the branch is applied.' };
  // A commit that changes nothing needs no consent and no window.
  if (pause && (isChange || pause.reason === 'suspended')) return pause;
  // An App that waits now must not pass this gate unseen, along with a revision that is accepted for the others.
  const isRelease = !pinned && !rollsBack && steps.some(({ cause }) => cause === 'repository');
  if (isRelease && gate.settings.sync.after?.length && unpromoted && !consent?.allow.includes(skipsPromotion))
    return { reason: 'promotion', message: unpromoted };
  // The accepted `sync.onFailure` is the consent to a rollback.
  const approval = isChange && !consent && !rollsBack ? gate.settings.sync.approval : 'auto';
  // No pull request shows a rollback, so what its own consent has left needs a person's again.
  if (approval === 'manual' || (approval === 'reviewed' && pinned))
    return { reason: 'approval', message: 'The plan needs approval.' };
  if (approval === 'reviewed' && unreviewed !== undefined) return { reason: 'review', message: unreviewed };
  return inFlight.some(({ cause }) => cause === 'repository') ? earlierSync : undefined;
}

/** For drift and upkeep, which the accepted units call for. */
function routineWait({ id, cause, unverified, operation, app }: Step, agent: Agent): Wait | undefined {
  if (unverified) return lacksRights;
  if (operation?.type === 'remove' && operation.terminating) {
    return { reason: 'terminating', message: 'It has been deleted, and is still terminating.' };
  }
  if (cause !== 'drift') return undefined;
  const { gate, pause, isHead, backingOff } = agent;
  // After a person has applied files that git does not have, their edits are left to them until a commit runs.
  if (gate.settings.sync.drift === 'report' || (gate.dirty && !isHead)) {
    return { reason: 'drift-reported', message: 'Drift is only reported.' };
  }
  if (app && agent.suspendedApps && Object.hasOwn(agent.suspendedApps, app)) {
    return { reason: 'suspended', message: `The App ${app} is suspended.` };
  }
  return (
    pause ??
    (backingOff?.has(id)
      ? { reason: 'backing-off', message: 'Its repair is paused, because something else keeps changing the object.' }
      : undefined)
  );
}

function policyWait(verdict: Verdict | undefined): Wait | undefined {
  if (!verdict) return undefined;
  const [reason, verb] = verdict.effect === 'deny' ? (['denied', 'denies'] as const) : (['held', 'holds'] as const);
  return { reason, message: `The policy ${verdict.policy} ${verb} it.` };
}

/** A module in the middle of its tasks starts no other steps of its own: a restart must not end the pod that a script runs in. */
function conflictsWith(inFlight: readonly Step[]): (step: Step) => Wait | undefined {
  if (inFlight.length === 0) return () => undefined;
  const targets = new Set(inFlight.map(({ target }) => describe(target)));
  const tasks = inFlight.filter(({ operation }) => operation?.type === 'task');
  const isIndependent = ({ operation }: Step): boolean => operation?.type === 'task' && !!operation.independent;
  const busyModules = new Set(tasks.map(({ module }) => module));
  const whollyBusy = new Set(tasks.filter((task) => !isIndependent(task)).map(({ module }) => module));
  return (step) => {
    const { target, module, operation, cause } = step;
    const isManifest = operation?.type === 'apply' && !operation.entry.generated;
    const blocked = isIndependent(step) && cause !== 'repository' ? whollyBusy : busyModules;
    return targets.has(describe(target)) || (!isManifest && blocked.has(module)) ? earlierSync : undefined;
  };
}

function isSafeguardStep(step: Step): boolean {
  return isDeclarationStep(step) && !step.module;
}

function unselected(steps: Step[], only: (step: Step) => boolean): Step[] {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const selected = closure(
    steps.filter(only).map(({ id }) => id),
    (id) => [...(byId.get(id)?.needs.map((need) => need.step) ?? []), ...(byId.get(id)?.causedBy ?? [])],
  );
  return steps.filter(({ id }) => !selected.has(id));
}
