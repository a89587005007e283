import { covers } from '../../applier/approval.ts';
import { type AgentControl, authorize, type Wait } from '../../applier/authorize.ts';
import type { Executor } from '../../applier/executor.ts';
import type { Accepted, Plan, Step } from '../../model/plan.ts';
import { consentedSteps } from '../../model/plan-digest.ts';
import { formatProblem, stopsCommit } from '../../model/problem.ts';
import type { Loaded, Repository } from '../../model/repository.ts';
import { settingsOf } from '../../model/settings.ts';
import { failedPlan } from '../../planner/planner.ts';
import { isSignedBy } from '../../source/signers.ts';
import { type Control, type Rollback, replaceApproval } from '../../state/control.ts';
import type { Reviews } from '../reviews/reviews.ts';
import type { AcceptedSource } from '../source/accepted-source.ts';
import type { Revisions } from '../source/revisions.ts';
import { appDecisions } from '../status/app-status.ts';
import type { Metrics } from '../status/metrics.ts';
import { driftOf } from '../status/news.ts';
import type { RightsCheck } from '../status/rights-check.ts';
import type { StatusBoard } from '../status/status-board.ts';
import type { Context } from './context.ts';
import { pendingOf } from './pending.ts';
import type { MaybePlanned, Plans } from './plans.ts';
import type { Decided, Syncs } from './syncs.ts';
import { loadVersion, standingAlone } from './unit-versions.ts';

/** The leader's long-lived objects. */
export interface Leader {
  context: Context;
  revisions: Revisions;
  acceptedSource: AcceptedSource;
  plans: Plans;
  executor: Executor;
  syncs: Syncs;
  board: StatusBoard;
  reviews: Reviews;
  rights: RightsCheck;
  metrics: Metrics;
}

export interface Occasion {
  control: Control;
  /** The pinned revision, or else the branch's head. Undefined until this leader has fetched. */
  head: string | undefined;
  /** The agent's own rollback, while that stands. `head` is then its revision. */
  rollback?: Rollback;
  /** The head is to be judged again, even if it was refused before. */
  reconsiders: boolean;
}

type About = Pick<AgentControl, 'isHead' | 'isUnsigned' | 'unreviewed' | 'unpromoted' | 'reviewConsent' | 'rollsBack'>;

/**
 * One round of the loop: plan, authorize, start. The head comes first. Where any of it waits, the accepted units are
 * planned as well, for their repairs and upkeep.
 */
export class Reconciliation {
  /** The head must wait for an earlier batch or a slow dry run. Undefined if it was not planned. */
  isHeadPostponed: boolean | undefined;
  /** A commit has work left that waits for no person. */
  isBusy = false;
  /** Steps wait for others that are in flight. */
  isKeptBack = false;
  readonly #leader: Leader;
  readonly #occasion: Occasion;
  /** As of before planning, so that no step ends unseen between a plan and the decision on it. */
  #inFlight: Step[];
  readonly #toRun = new Set<string>();

  constructor(leader: Leader, occasion: Occasion) {
    this.#leader = leader;
    this.#occasion = occasion;
    this.#inFlight = leader.executor.inFlight;
  }

  async run(): Promise<void> {
    const { plans, syncs } = this.#leader;
    const { head, reconsiders } = this.#occasion;
    const isRunning = syncs.commits.some(({ revision }) => revision === head);
    const plansHead = head !== undefined && !isRunning && (reconsiders || head === plans.state.accepted?.revision);
    const deciding = plansHead ? this.#syncHead(head) : undefined;
    // The head may have taken back what an older commit has yet to do.
    if (deciding) for (const { batch } of syncs.commits) batch.pauseUntil(deciding);
    const isWhollyAccepted = await deciding;
    if (!isWhollyAccepted && plans.state.accepted) await this.#enforce(plans.state.accepted);

    const inFlight = new Set(this.#inFlight.map(({ id }) => id));
    const isUndecided = (cause: Step['cause']): boolean => cause === 'repository' && this.isHeadPostponed !== false;
    syncs.keepFailures((id, cause) => this.#toRun.has(id) || inFlight.has(id) || isUndecided(cause));
  }

  /** Gives whether all of the head is in force, so that its plan has seen to repairs and upkeep too. */
  async #syncHead(head: string): Promise<boolean> {
    const { revisions, plans, board, acceptedSource, context, syncs } = this.#leader;
    const { accepted } = plans.state;
    const isAccepted = head === accepted?.revision && !accepted.dirty;
    // The signature comes first, so that nothing of a stranger's commit is rendered or decrypted.
    const { rollback } = this.#occasion;
    const isUnsigned = !isAccepted && !rollback && !(await this.#isSigned(head, accepted));
    const load = (): Promise<Loaded> => (rollback ? loadVersion(revisions, rollback) : revisions.load(head));
    const loaded: Loaded = isUnsigned ? { revision: head, problems: [], notices: [] } : await load();
    const found = loaded.repository
      ? await plans.head(loaded.repository, this.#inFlight)
      : { plan: failedPlan(loaded, context.installationRef.installation) };
    const planned = rollback
      ? { ...found, housekeeping: undefined, plan: standingAlone(found.plan, rollback.units) }
      : found;
    this.isHeadPostponed = planned.isIncomplete ?? false;
    if (this.isHeadPostponed) return false;
    if (this.#occasion.reconsiders && !rollback) await this.#checkRights(loaded.repository, planned.plan);

    const decided = await this.#decideHead(planned, isUnsigned);
    const { plan, authorization } = decided;
    const { commitWait, run, waits, appWaits, acceptsRevision } = authorization;
    board.apps = rollback ? new Map() : appDecisions(plan, waits, appWaits);
    this.isHeadPostponed = commitWait?.reason === 'in-flight';
    this.#withdrawUnwanted(plan);
    await this.#trackApproval(planned);
    const isError = commitWait?.reason === 'unsigned' || commitWait?.reason === 'denied';
    const lostState = plan.lostState && !acceptsRevision ? lostStateMessage : undefined;
    board.setErrors('head', 'repository', [
      lostState,
      isError ? commitWait.message : undefined,
      ...plan.problems.filter((problem) => !rollback || stopsCommit(problem)).map(formatProblem),
    ]);
    const pending = this.isHeadPostponed ? undefined : pendingOf(plan, authorization, accepted);
    // The steps that run now change the digest, so it is the next plan that people are asked to approve.
    const changesDigest = run.some((step) => step.cause === 'repository' && !syncs.hasTried(step));
    board.pending = changesDigest ? undefined : pending;
    if (!acceptsRevision) {
      if (this.isHeadPostponed) for (const { batch } of syncs.commits) batch.giveWay();
      return false;
    }

    if (!isAccepted) board.restartClocks(run.flatMap(({ cause, target }) => (cause === 'repository' ? target : [])));
    const ofCommit = plan.steps.filter(({ cause }) => cause === 'repository');
    const isWhole = !ofCommit.some(({ id }) => waits.has(id));
    const hasRestingApps = appWaits.size > 0 || !!plan.apps?.some(({ state }) => state);
    this.isBusy = !isAccepted || run.some(({ cause }) => cause === 'repository') || (!isWhole && !pending && !rollback);
    // The status may be published at any of the awaits below.
    board.isBusy ||= this.isBusy;
    // The batch may take long, and what calls for upkeep meanwhile must be noticed.
    await plans.inputs.cover('head', loaded.repository);
    const batch = await this.#start(decided);
    // People should not have to wait for a rollout, unless a task is finding out what the waiting steps will show.
    if (pending && changesDigest && !informsWaitingSteps(decided)) batch?.giveWay();
    if (!isWhole || hasRestingApps) return false;
    await plans.inputs.cover('accepted', undefined);
    board.setErrors('accepted', 'repository', []);
    board.setErrors('enforced', 'repository', []);
    this.#report(planned, decided);
    if (run.length === 0) await acceptedSource.load(plans.state, [], false);
    return true;
  }

  async #enforce(accepted: Accepted): Promise<void> {
    const { plans, board, acceptedSource, executor } = this.#leader;
    const { head, reconsiders } = this.#occasion;
    this.#inFlight = [...new Set([...this.#inFlight, ...executor.inFlight])];
    const source = await acceptedSource.load(plans.state, this.#inFlight, reconsiders);
    await plans.inputs.cover('accepted', source.repository);
    const planned = await plans.accepted(source, this.#inFlight);
    // What this plan has no use for, a change that waits may still need.
    const decided = this.#decide({ plan: planned.plan }, { isHead: false });
    const { plan, authorization } = decided;
    const problems = plan.problems.filter(({ type }) => type !== 'invalid' || !source.awaitsScope);
    board.setErrors(
      'enforced',
      'repository',
      source.isComplete && !planned.isIncomplete ? problems.map(formatProblem) : [],
    );
    if (!head) board.pending = pendingOf(plan, authorization, accepted);
    this.#report(planned, decided);
    await this.#start(decided);
  }

  /** The forge is asked only where its answer matters. */
  async #decideHead(planned: MaybePlanned, isUnsigned: boolean): Promise<Decided> {
    const { reviews, plans } = this.#leader;
    const { plan } = planned;
    const { accepted } = plans.state;
    const gate = (accepted ?? plan.candidate) as Accepted;
    const notAsked = 'The forge has not been asked.';
    const rollsBack = this.#occasion.rollback?.units;
    const about: About = { isHead: true, isUnsigned, rollsBack, unreviewed: notAsked, unpromoted: notAsked };
    let decided = this.#decide(planned, about);
    const learn = (answer: Partial<About>): void => {
      decided = this.#decide(planned, Object.assign(about, answer));
    };
    const waitsFor = (reason: Wait['reason']): boolean => decided.authorization.commitWait?.reason === reason;
    if (waitsFor('promotion')) learn({ unpromoted: await reviews.whyUnpromoted(plan, gate, accepted) });
    else reviews.stopAwaitingPromotion();
    if (waitsFor('review')) learn({ unreviewed: await reviews.whyUnreviewed(plan, gate) });
    if (accepted && !rollsBack && decided.authorization.verdicts.some(({ effect }) => effect === 'hold'))
      learn({ reviewConsent: await reviews.consentTo(plan, accepted) });
    return decided;
  }

  #decide({ plan, housekeeping }: MaybePlanned, about: About): Decided {
    const { plans, syncs } = this.#leader;
    const { suspended, suspendedApps, pinned, approval } = this.#occasion.control;
    const backingOff = new Set(syncs.fights.paused(performance.now()).keys());
    const control: AgentControl = { actor: 'agent', suspended, suspendedApps, pinned, approval, backingOff, ...about };
    const { accepted } = plans.state;
    const authorization = authorize(plan, accepted, control, Date.now(), this.#inFlight);
    return {
      plan,
      housekeeping: this.#inFlight.length > 0 ? undefined : housekeeping,
      accepted,
      control,
      authorization,
    };
  }

  #start(decided: Decided): ReturnType<Syncs['start']> {
    const { syncs, executor } = this.#leader;
    const { run, waits } = decided.authorization;
    for (const { id } of run) this.#toRun.add(id);
    const inFlight = new Set(this.#inFlight.map(({ id }) => id));
    const keptBack = [...waits].flatMap(([id, { reason }]) => (reason === 'in-flight' ? id : []));
    this.isKeptBack ||= keptBack.length > 0;
    if (keptBack.some((id) => !inFlight.has(id))) for (const batch of executor.batches) batch.giveWay();
    return syncs.start(decided);
  }

  /** An older commit's steps go on only while the head calls for them too. A head that does not load says nothing. */
  #withdrawUnwanted({ candidate, steps }: Plan): void {
    const { commits } = this.#leader.syncs;
    if (!candidate || commits.length === 0) return;
    const wanted = new Set(steps.map(({ digest }) => digest));
    for (const { batch } of commits) {
      batch.withdraw([...batch.activity.inFlight.values()].filter(({ digest }) => !wanted.has(digest)));
    }
  }

  /** Notes which steps an approval is for, so that it outlasts those that run first, or drops one that has lapsed. */
  async #trackApproval({ plan, unchecked }: MaybePlanned): Promise<void> {
    const { client, installationRef } = this.#leader.context;
    const { approval } = this.#occasion.control;
    if (!approval || this.#occasion.rollback) return;
    if (covers(approval, plan)) {
      const started = consentedSteps(plan.steps).map(({ digest }) => digest);
      if (!approval.started) await replaceApproval(client, installationRef, approval, { ...approval, started });
      return;
    }
    // Any of these can hide steps, and so change the digest for a while.
    const doubts = plan.problems.filter((problem) => problem.type === 'unknown' || stopsCommit(problem));
    const isCertain = doubts.length + this.#inFlight.length + (unchecked?.size ?? 0) === 0 && !plan.unverified;
    if (isCertain) await replaceApproval(client, installationRef, approval, undefined);
  }

  /** Puts what a plan of the units in force has found into the status. */
  #report({ plan, gauges = [] }: MaybePlanned, { authorization }: Decided): void {
    const { board, metrics, syncs } = this.#leader;
    const fighting = syncs.fights.paused(performance.now());
    board.drift = plan.steps.flatMap((step) => {
      const wait = step.cause === 'drift' ? authorization.waits.get(step.id) : undefined;
      if (!wait || wait.behind || wait.reason === 'in-flight' || wait.reason === 'held') return [];
      return { ...driftOf(step), fightingUntil: wait.reason === 'backing-off' ? fighting.get(step.id) : undefined };
    });
    // A module in the middle of its tasks describes a state that is about to pass.
    if (this.#inFlight.some(({ module }) => module)) return;
    board.facts = plan.facts;
    board.reports.set('modules', plan.health);
    metrics.set('modules', gauges);
  }

  async #isSigned(commit: string, accepted: Accepted | undefined): Promise<boolean> {
    const { revisions } = this.#leader;
    if (this.#occasion.control.pinned) return true;
    // Before anything is accepted, there is only the commit's own word on who may sign.
    const own = accepted ? undefined : (await revisions.load(commit)).repository?.installation.value;
    const signers = (accepted?.settings ?? (own && settingsOf(own)))?.sync.signers ?? [];
    return signers.length === 0 || isSignedBy(revisions.mirror, commit, signers);
  }

  async #checkRights(repository: Repository | undefined, plan: Plan): Promise<void> {
    const { rights, plans, board, syncs } = this.#leader;
    const isSuspect = plan.unverified || plan.problems.length > 0 || syncs.failures.length > 0;
    const missing =
      repository &&
      (await rights.whatIsMissing(repository, plans.state, { inDoubt: isSuspect, isUnverified: plan.unverified }));
    board.setErrors('rights', 'rights', [missing]);
  }
}

function informsWaitingSteps({ plan, authorization: { run, waits } }: Decided): boolean {
  const tasks = new Set(run.flatMap(({ id, operation }) => (operation?.type === 'task' ? id : [])));
  return plan.steps.some(({ id, needs }) => waits.has(id) && needs.some(({ step }) => tasks.has(step)));
}

const lostStateMessage =
  'The record of what this installation had accepted is lost, so nothing is applied or repaired. Restore it from a backup, or check the waiting plan and approve it.';
