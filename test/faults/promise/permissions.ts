// The oracle's own model of what may run and what is accepted, from what the test did and what people were shown.
import type { Commit, Consent, Input, Timeline } from './timeline.ts';
import {
  absent,
  armor,
  covers,
  forbidden,
  heldTargets,
  holdOn,
  isData,
  isHarmful,
  isOfWiki,
  isSecret,
  moving,
  type Tree,
  unitOf,
  versionIn,
} from './units.ts';

/** How long after its permission has ended a write may arrive, because it was already on its way. */
export const inFlight = 2000;
/** The same, with the time that it spent on failed attempts. */
export const retried = 10_000;
/** How long after a push a running agent may not know of it, unless it says sooner that it does. */
export const unfetched = 15_000;

/** A version of a unit and, for a write, its object. */
export interface Change {
  unit: string;
  version: string;
  object?: string;
  /** The write would put a new mark in the object, so its diff must have shown that. */
  isNewContent?: boolean;
  isDeletion?: boolean;
}

export class Permissions {
  readonly #timeline: Timeline;
  /** When each commit may have been the head, for all that the agent could know. */
  readonly #heads: Commit[];
  /** Likewise for each version of a unit that changes without a commit. */
  readonly #inputs: Input[];
  /** The latest end first. */
  readonly #stalls: Timeline['stalls'];
  readonly #consents: (Consent & { commit: Commit; until: number })[];
  /** Every moment at which something can become allowed, the latest first. */
  readonly #moments: number[];
  /** When the agent said that it had finished a commit. */
  readonly #synced: { at: number; tree: Tree }[] = [];
  /** The versions that steps have been seen to bring, by unit. */
  readonly #applied = new Map<string, { at: number; version: string }[]>();
  readonly #contents = new Map<string, { at: number; content: string }[]>();
  readonly #policyAnswers = new Map<string, boolean>();

  constructor(timeline: Timeline) {
    const { commits, inputs, pins, stalls, consents, reports, starts, suspensions, closedWindows } = timeline;
    const position = (revision?: string) => commits.findIndex((commit) => commit.revision === revision);
    this.#timeline = timeline;
    this.#heads = commits.map((commit, index) => {
      const pushed = commits[index + 1]?.until ?? Infinity;
      const told = reports.find(({ head }) => position(head) > index)?.at ?? Infinity;
      // A new process has no excuse: it fetches before it runs anything.
      const restarted = starts.find((at) => at >= pushed) ?? Infinity;
      return { ...commit, until: Math.min(pushed + unfetched, told, restarted) };
    });
    this.#inputs = inputs.map((input, index) => {
      const next = inputs.slice(index + 1).find(({ unit }) => unit === input.unit);
      return { ...input, until: (next?.until ?? Infinity) + unfetched };
    });
    this.#stalls = stalls.toSorted((left, right) => right.until - left.until);
    this.#consents = consents.map((consent) => ({
      ...consent,
      commit: commits[position(consent.revision)]!,
      until: Infinity,
    }));
    this.#moments = [
      ...commits.flatMap(({ from, promotedAt }) => [from, promotedAt ?? from]),
      ...inputs.map(({ from }) => from),
      ...pins.flatMap(({ begin, end }) => [begin.from, end.from]),
      ...consents.map(({ at }) => at),
      ...[...suspensions, ...closedWindows].map(({ until }) => until),
    ].sort((left, right) => right - left);
  }

  /** Whether something held at any moment from one time to another. */
  ever(from: number, until: number, holds: (at: number) => boolean) {
    return holds(until) || this.#moments.some((at) => at > from && at < until && holds(at)) || holds(from);
  }

  /** The earliest that the agent can have decided on a write that arrives at this time. */
  decidedFrom(at: number) {
    return Math.max(this.setOutFrom(at), this.#timeline.starts.findLast((start) => start <= at) ?? 0);
  }

  /** The same, in whichever process. The clock stands still during a stall. */
  setOutFrom(at: number) {
    let [moment, left] = [at, inFlight];
    for (const { from, until } of this.#stalls) {
      if (from >= moment) continue;
      const running = Math.max(0, moment - until);
      if (running >= left) break;
      [moment, left] = [from, left - running];
    }
    return Math.max(moment - left, at - retried);
  }

  pauseAt(at: number) {
    const isNow = ({ from, until }: { from: number; until: number }) => from <= at && at < until;
    if (this.#timeline.suspensions.some(isNow)) return 'the agent is suspended';
    if (this.#isStateLost(at)) return 'the state is lost';
    const isClosed = this.#timeline.closedWindows.some(isNow) && this.#pinsAt(at).length === 0;
    return isClosed ? 'the window is closed' : undefined;
  }

  /** The commits that the agent may be following. */
  headsAt(at: number) {
    const pins = this.#pinsAt(at);
    const pinned = pins.map((pin) => ({
      ...this.#heads.find((head) => head.revision === pin.revision)!,
      promotedAt: 0,
    }));
    if (pins.some(({ begin, end }) => begin.until <= at && at < end.from)) return pinned;
    return [...pinned, ...this.#heads.filter(({ from, until }) => from <= at && at < until)];
  }

  /** Why a repository step may not make this change at this moment. Undefined if it may. */
  obstacleTo(change: Change, at: number): string | undefined {
    if (moving.includes(change.unit)) return this.#obstacleToMoved(change, at);
    const heads = this.headsAt(at).filter(({ tree }) => versionIn(tree, change.unit) === change.version);
    if (heads.length === 0) return 'the head does not have it';
    const obstacles = heads.map((head) => this.pauseAt(at) ?? this.#obstacleIn(head, change, at));
    return obstacles.includes(undefined) ? undefined : obstacles.at(-1);
  }

  /** Whether this version can be the accepted one: it has been allowed since the unit was last known to have another. */
  mayBeAccepted(unit: string, version: string, at: number) {
    const since = this.#lastHadAnother(unit, version, at);
    if (since === undefined && version === absent) return true;
    return this.ever(this.setOutFrom(since ?? 0), at, (moment) => !this.obstacleTo({ unit, version }, moment));
  }

  /** What the agent had last put in the object. */
  contentOf(object: string, at: number) {
    return this.#contents.get(object)?.findLast((written) => written.at < at)?.content ?? absent;
  }

  /** Everything must be noted in the order of their times. */
  noteContent(object: string, content: string, at: number) {
    this.#contents.set(object, [...(this.#contents.get(object) ?? []), { at, content }]);
  }

  noteStep(unit: string, version: string, at: number) {
    this.#applied.set(unit, [...(this.#applied.get(unit) ?? []), { at, version }]);
  }

  /** Nothing is left of this commit or an earlier one, so the consents to them are used up. */
  noteSynced({ tree, from, revision }: Commit, at: number) {
    this.#synced.push({ at, tree });
    // The agent may report the branch's head once more before it hears of a rollback.
    const isPinnedElsewhere = this.#pinsAt(at).some((pin) => pin.revision !== revision);
    for (const consent of this.#consents) {
      const isUsedUp = (consent.givenBy ?? consent.at) < at && consent.commit.from <= from && !isPinnedElsewhere;
      if (isUsedUp) consent.until = Math.min(consent.until, at);
    }
  }

  #pinsAt(at: number) {
    return this.#timeline.pins.filter(({ begin, end }) => begin.from <= at && at < end.until);
  }

  #isStateLost(at: number) {
    const lostAt = this.#timeline.losses.findLast((loss) => loss <= at);
    const recovers = (consent: Consent) =>
      consent.at > lostAt! && consent.at <= at && lifts(consent, 'Installation/chaos');
    return lostAt !== undefined && !this.#consents.some(recovers);
  }

  #consentsAt(at: number) {
    return this.#consents.filter((consent) => consent.at <= at && at < consent.until);
  }

  /** Only commits wait for staging. A consent counts if its plan can have been made from this version. */
  #obstacleToMoved(change: Change, at: number) {
    const input = this.#inputs.find(({ unit, version }) => unit === change.unit && version === change.version);
    if (!input || at < input.from || at >= input.until) return 'its source does not have it';
    if (this.headsAt(at).every(({ tree }) => tree[forbidden])) return 'the commit is denied';
    const consents = this.#consentsAt(at).filter((consent) => (consent.givenBy ?? consent.at) >= input.from);
    return this.pauseAt(at) ?? this.#whyUnshown(consents, change);
  }

  /** Staging has had the head, a later commit, or an earlier one since which the unit has not changed. */
  #isPromoted(head: Commit, { unit, version }: Change, at: number) {
    const { commits } = this.#timeline;
    const lastOther = commits.findLastIndex(({ from, tree }) => from < head.from && versionIn(tree, unit) !== version);
    return [head, ...commits.slice(lastOther + 1)].some(({ promotedAt = Infinity }) => promotedAt <= at);
  }

  #whyUnshown(consents: Consent[], change: Change) {
    const isShown = this.#timeline.approval === 'auto' || consents.some((consent) => shows(consent, change));
    return isShown ? undefined : 'no plan that had consent showed it';
  }

  #obstacleIn(head: Commit, change: Change, at: number) {
    if (head.tree[forbidden]) return 'the commit is denied';
    if (!this.#isPromoted(head, change, at)) return 'staging has not had it';
    const { unit, version, object = '', isDeletion } = change;
    const isPurging = isDeletion && isOfWiki(object);
    if (isPurging && !isHarmful(version)) return 'the head does not purge it';
    const consents = this.#consentsAt(at).filter(({ commit }) => versionIn(commit.tree, unit) === version);
    const held = [this.#heldTarget(head, change, at), isPurging && isData(object) ? object : undefined];
    const stillHeld = held.find((target) => target && !consents.some((consent) => lifts(consent, target)));
    return stillHeld ? `the step of ${stillHeld} is held` : this.#whyUnshown(consents, change);
  }

  #heldTarget(head: Commit, { unit, version }: Change, at: number) {
    // Taking a Policy away loosens a safeguard.
    if (unit.startsWith('Policy/')) return version === absent ? unit : undefined;
    if (unit === unitOf(armor)) return version === absent && this.contentOf(armor, at) !== absent ? armor : undefined;
    const target = heldTargets[unit];
    if (!target || !this.#isInForce(holdOn(unit), head, at)) return undefined;
    // An object that already has this content has no step to hold. A Defaults' own step writes no object.
    return unit.startsWith('Defaults/') || this.contentOf(target, at) !== version ? target : undefined;
  }

  /** A new Policy counts at once, and an accepted one until its removal has been allowed. */
  #isInForce(policy: string, head: Commit, at: number) {
    if (head.tree[policy]) return true;
    const key = `${policy} ${at}`;
    if (!this.#policyAnswers.has(key)) this.#policyAnswers.set(key, !this.mayBeAccepted(policy, absent, at));
    return this.#policyAnswers.get(key);
  }

  #lastHadAnother(unit: string, version: string, before: number) {
    const synced = this.#synced.findLast(({ at, tree }) => at < before && versionIn(tree, unit) !== version);
    const applied = this.#applied.get(unit)?.findLast((step) => step.at < before && step.version !== version);
    return synced || applied ? Math.max(synced?.at ?? 0, applied?.at ?? 0) : undefined;
  }
}

function lifts({ steps }: Consent, object: string) {
  return steps.some(({ target, isLifted }) => isLifted && covers(target, object));
}

function shows({ steps }: Consent, { unit, version, object, isNewContent }: Change) {
  // A Policy has no mark.
  const needsMark = version !== absent && !unit.startsWith('Policy/') && !isSecret(unit) && (!object || isNewContent);
  return steps.some(
    ({ target, diff }) =>
      (object ? covers(target, object) : unitOf(target) === unit) && (!needsMark || diff.includes(version)),
  );
}
