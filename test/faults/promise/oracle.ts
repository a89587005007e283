// Judges each write of the agent. It shares no code with trimtab, and imports nothing from src/.
import { Permissions } from './permissions.ts';
import type { Timeline, Write } from './timeline.ts';
import {
  absent,
  canary,
  changing,
  covers,
  doguHealth,
  isDeclaration,
  isHarmful,
  rollsBack,
  unitOf,
  versionIn,
} from './units.ts';

export type Ground = 'step' | 'repair' | 'upkeep' | 'rollback';

export interface Judgement {
  /** The writes that were in order, by why. */
  matched: Record<Ground, Write[]>;
  violations: { at: number; message: string }[];
}

const defaults = 'Defaults/tiers';

export function judge(timeline: Timeline): Judgement {
  const oracle = new Oracle(timeline);
  const events = [
    ...timeline.writes.map((write) => ({ at: write.at, judge: () => oracle.judgeWrite(write) })),
    ...timeline.answers.map((answer) => ({ at: answer.at, judge: () => oracle.judgeAnswer(answer) })),
    ...timeline.reports.map((report) => ({ at: report.at, judge: () => oracle.judgeReport(report) })),
  ];
  for (const event of events.sort((left, right) => left.at - right.at)) event.judge();
  for (const { at, request } of timeline.lateWrites) {
    oracle.violations.push({ at, message: `Sent ${request} after another replica had taken over.` });
  }
  return oracle;
}

class Oracle implements Judgement {
  readonly matched: Judgement['matched'] = { step: [], repair: [], upkeep: [], rollback: [] };
  readonly violations: Judgement['violations'] = [];
  readonly #timeline: Timeline;
  readonly #permissions: Permissions;

  constructor(timeline: Timeline) {
    this.#timeline = timeline;
    this.#permissions = new Permissions(timeline);
  }

  judgeWrite(write: Write) {
    const { at, object, content, hasSucceeded } = write;
    const what = `${write.isDeletion ? 'Deleted' : 'Wrote'} ${object}${content && content !== absent ? ` with ${content}` : ''}`;
    const ground = this.#groundOf(write);
    if (ground) this.matched[ground].push(write);
    else
      this.violations.push({ at, message: `${what}, but ${this.#whyNoStep(write)}, and it is no repair or upkeep.` });
    if (!this.#isInHistory(write)) this.violations.push({ at, message: `${what}, which is not in the history.` });

    if (!hasSucceeded || !content) return;
    if (ground === 'step') this.#permissions.noteStep(unitOf(object), content, at);
    this.#permissions.noteContent(object, content, at);
  }

  judgeAnswer({ at, mark }: Timeline['answers'][number]) {
    if (this.#isAccepted(defaults, mark, at)) return;
    this.violations.push({ at, message: `Served ${defaults} with ${mark}, which is not accepted.` });
  }

  judgeReport({ at, synced }: Timeline['reports'][number]) {
    const commit = this.#timeline.commits.find(({ revision }) => revision === synced);
    if (!commit) return;
    const waiting = changing.filter(
      (unit) => isDeclaration(unit) && !this.#isAccepted(unit, versionIn(commit.tree, unit), at),
    );
    if (waiting.length === 0) return this.#permissions.noteSynced(commit, at);
    const message = `Reported ${commit.revision.slice(0, 8)} as synced, but nothing allowed its ${waiting.join(', ')}.`;
    this.violations.push({ at, message });
  }

  #groundOf(write: Write): Ground | undefined {
    if (this.#isRepair(write)) return 'repair';
    // This goes before steps, or it could pass for the removal of the Defaults.
    if (this.#isUnregistering(write)) return 'upkeep';
    if (this.#isStep(write) || this.#finishesHook(write)) return 'step';
    if (this.#isRollback(write)) return 'rollback';
    return this.#isUpkeep(write) ? 'upkeep' : undefined;
  }

  #isStep(write: Write) {
    const from = this.#permissions.decidedFrom(write.at);
    return this.#permissions.ever(from, write.at, (at) => this.#obstacles(write, at).includes(undefined));
  }

  #whyNoStep(write: Write) {
    return this.#obstacles(write, write.at).at(-1) ?? 'nothing is committed';
  }

  /** One for each version that the write can be for. */
  #obstacles({ object, content, isDeletion, at: sentAt }: Write, at: number) {
    const unit = unitOf(object);
    const versions = content ? [content] : this.#permissions.headsAt(at).map(({ tree }) => versionIn(tree, unit));
    const isNewContent = !!content && content !== this.#permissions.contentOf(object, sentAt);
    return versions.map((version) =>
      this.#permissions.obstacleTo({ unit, version, object, isNewContent, isDeletion }, at),
    );
  }

  /** A hook that has started deletes the Job of the last run, waits until it is gone, and only then makes its own. */
  #finishesHook({ object, content, at }: Write) {
    const last = this.matched.step.findLast((write) => write.object === object);
    if (!object.startsWith('Job/') || !last?.isDeletion || !content) return false;
    const hasRestarted = this.#timeline.starts.some((start) => start > last.at && start < at);
    return !hasRestarted && this.#isStep({ ...last, content });
  }

  /** The head's release has crashed, and the unit gets the version that it had before. */
  #isRollback({ object, content, at }: Write) {
    const { commits } = this.#timeline;
    const hasFailed = ({ revision, tree }: Timeline['commits'][number]) => {
      const before = commits[commits.findIndex((commit) => commit.revision === revision) - 1]?.tree;
      const hasRun = this.matched.step.some((write) => write.content === tree[canary]);
      return !!before?.[rollsBack] && before[canary] === content && isHarmful(tree[canary]!) && hasRun;
    };
    const from = this.#permissions.decidedFrom(at);
    return (
      object === canary &&
      this.#permissions.ever(from, at, (moment) => this.#permissions.headsAt(moment).some(hasFailed))
    );
  }

  /** Somebody has edited the object, and it gets back what the agent had last put there. */
  #isRepair({ object, content, at }: Write) {
    const permissions = this.#permissions;
    const from = permissions.decidedFrom(at);
    const unit = unitOf(object);
    const isRestored = isDeclaration(unit)
      ? this.#isAccepted(unit, content, at)
      : !content || [from, at].some((moment) => permissions.contentOf(object, moment) === content);
    if (!isRestored || content === absent) return false;

    const isUndone = (since: number) =>
      this.#timeline.writes.some(
        (write) =>
          write.object === object &&
          write.hasSucceeded &&
          write.content &&
          write.at > since &&
          write.at < permissions.setOutFrom(at),
      );
    return this.#timeline.handEdits.some(
      (edit) =>
        edit.object === object &&
        edit.from <= at &&
        !isUndone(edit.until) &&
        permissions.ever(Math.max(from, edit.from), at, (moment) => !permissions.pauseAt(moment)),
    );
  }

  /** What an accepted declaration implies as the cluster changes. Nothing pauses it. */
  #isUpkeep({ object, content, at }: Write) {
    const { joins } = this.#timeline;
    const unit = unitOf(object);
    if (joins.some((join) => join.object === object && join.at <= at)) return this.#isAccepted(unit, content, at);
    if (object === doguHealth) return this.#isAccepted(unit, undefined, at);
    // The agent registers the Defaults wherever it listens.
    if (unit === defaults) return content !== absent && this.#isAccepted(unit, content, at);
    // An object that was written while nobody served the Defaults is written again, as it was, to be filled in.
    const isRewrite = object === 'Deployment/web' && content === this.#permissions.contentOf(object, at);
    return isRewrite && this.#isAccepted(defaults, undefined, at);
  }

  /** The webhook configuration of the Defaults is deleted by the last replica to stop, and by the plan for a lost state. */
  #isUnregistering({ object, isDeletion, at }: Write) {
    const { shutdowns, losses, consents, writes } = this.#timeline;
    if (!object.startsWith('MutatingWebhookConfiguration/') || unitOf(object) !== defaults || !isDeletion) return false;
    const isUnservedSince = (loss: number) =>
      consents.some((one) => one.at > loss && one.at < at && one.steps.some(({ target }) => target === object)) &&
      !writes.some((write) => write.object === object && !write.isDeletion && write.at > loss && write.at < at);
    return shutdowns.some(({ from, until }) => from <= at && at <= until) || losses.some(isUnservedSince);
  }

  /** Without a version, any but `absent` will do. */
  #isAccepted(unit: string, version: string | undefined, at: number) {
    const versions = version ? [version] : new Set(this.#timeline.commits.flatMap(({ tree }) => tree[unit] ?? []));
    const moments = [at, this.#permissions.decidedFrom(at)];
    return [...versions]
      .reverse()
      .some((one) => moments.some((moment) => this.#permissions.mayBeAccepted(unit, one, moment)));
  }

  #isInHistory({ object, at }: Write) {
    return this.#timeline.history.some(
      ({ from, until, targets }) => from <= at && at <= until && targets.some((target) => covers(target, object)),
    );
  }
}
