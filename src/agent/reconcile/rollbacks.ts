import { authorize } from '../../applier/authorize.ts';
import { rollbackUnits } from '../../applier/rollback-waits.ts';
import { isSettled } from '../../model/health.ts';
import { sameJson } from '../../model/json.ts';
import { keyOf, type ObjectRef } from '../../model/object.ts';
import { formatProblem } from '../../model/problem.ts';
import type { Settings } from '../../model/settings.ts';
import { short } from '../../render/words.ts';
import { type Control, changeControl, type Rollback, type UnitVersion } from '../../state/control.ts';
import { listHistory, readHistoryEntry } from '../../state/history.ts';
import { giveCommand } from '../../state/operator-commands.ts';
import type { News } from '../status/notifier.ts';
import { type FailedRelease, failedReleases, isPointOfNoReturn } from './failed-releases.ts';
import type { Leader } from './reconciliation.ts';
import { loadVersion, standingAlone } from './unit-versions.ts';

const named = (units: string[]): string =>
  units.map((unit) => (unit ? `the App ${unit}` : 'the manifests outside Apps')).join(', ');

/** Under `sync.onFailure: rollback`, decides which units go back, and for how long. `authorize` lets their steps run. */
export class Rollbacks {
  readonly #leader: Leader;
  readonly #tell: (news: News) => void;
  #hasFailure = false;
  /** What has been said of units that cannot go back, so that it is said once. */
  readonly #told = new Set<string>();

  constructor(leader: Leader, tell: (news: News) => void) {
    this.#leader = leader;
    this.#tell = tell;
  }

  /** Gives whether the loop has to look into it. */
  noteFailure(settings: Settings | undefined): boolean {
    this.#hasFailure = settings?.sync.onFailure === 'rollback';
    return this.#hasFailure;
  }

  /** The rollback that is in force for this reconcile, which may be a new one. */
  async standing(control: Control): Promise<Rollback | undefined> {
    const { context, revisions, plans, syncs, board } = this.#leader;
    const { accepted } = plans.state;
    let rollback = control.pinned ? undefined : control.rolledBack;
    // A newer commit may have to wait, so it ends only a rollback that has run.
    const hasRun = !rollback || (accepted?.revision === rollback.revision && syncs.commits.length === 0);
    if (rollback && hasRun && revisions.head && revisions.head !== rollback.from) {
      await changeControl(context.client, context.installationRef, () => ({ rolledBack: undefined }));
      rollback = undefined;
    }
    const mayStart = hasRun && !control.pinned && !control.suspended && syncs.commits.length === 0;
    if (this.#hasFailure && mayStart && revisions.head) {
      const next = accepted?.settings.sync.onFailure === 'rollback' ? await this.#next(rollback, control) : undefined;
      // More units may have failed, with other revisions to go back to.
      this.#hasFailure = !!next;
      rollback = next ?? rollback;
    }
    const units = named([...(rollback?.earlierUnits ?? []), ...(rollback?.units ?? [])]);
    const message =
      rollback &&
      `Commit ${short(rollback.from)} has failed, so ${units} went back to the last healthy revision. Push a fix, or run "trimtab resume" to try that commit again.`;
    board.setErrors('rollback', 'step', [message]);
    return rollback;
  }

  async #next(standing: Rollback | undefined, control: Control): Promise<Rollback | undefined> {
    const { context, plans } = this.#leader;
    const { client, installationRef, options } = context;
    const earlierUnits = [...(standing?.earlierUnits ?? []), ...(standing?.units ?? [])];
    const history = await listHistory(client, installationRef);
    const syncs = history.filter(({ causes }) => causes.includes('repository'));
    if (!syncs.some(({ outcome }) => outcome === 'failed')) return undefined;
    const entries = await Promise.all(syncs.map(({ number }) => readHistoryEntry(client, installationRef, number)));
    const readable = entries.filter((entry) => entry !== undefined);
    const failed = failedReleases(readable, history).filter(
      (release) => !earlierUnits.includes(release.unit) && this.#isTroubled(release),
    );
    const from = standing?.from ?? (plans.state.accepted?.revision as string);
    for (const { unit, lastHealthy } of failed) {
      const together = failed.filter((other) => sameJson(other.lastHealthy, lastHealthy)).map((other) => other.unit);
      const obstacleTo = async (units: string[]): Promise<string | undefined> =>
        'obstacle' in lastHealthy ? lastHealthy.obstacle : this.#obstacleTo(lastHealthy, units, control);
      const units = together.length > 1 && !(await obstacleTo(together)) ? together : [unit];
      const obstacle = await obstacleTo(units);
      if (obstacle) {
        const message = `Commit ${short(from)} has failed, and ${named(units)} cannot be rolled back: ${obstacle}.`;
        if (!this.#told.has(message)) this.#tell({ event: 'failure', revision: from, message });
        this.#told.add(message);
        continue;
      }
      const rolledBack = { ...(lastHealthy as UnitVersion), at: new Date().toISOString(), from, units, earlierUnits };
      const { at, revision } = rolledBack;
      const reason = `${short(from)} failed in ${named(units)}`;
      const command = { type: 'rollback', by: options.replica, at, revision, reason, app: unit || undefined } as const;
      await giveCommand(client, installationRef, command, { rolledBack });
      return rolledBack;
    }
    return undefined;
  }

  /** The history also keeps a failure that has long been over. */
  #isTroubled({ unit, keys }: FailedRelease): boolean {
    const { plans, syncs } = this.#leader;
    const troubled = new Set(
      plans.objects.unhealthy().flatMap((one) => (isSettled(one) ? [] : keyOf(one as ObjectRef))),
    );
    return syncs.failedSteps.some(({ app = '' }) => app === unit) || keys.some((key) => troubled.has(key));
  }

  async #obstacleTo(version: UnitVersion, failed: string[], control: Control): Promise<string | undefined> {
    const { revisions, plans, executor } = this.#leader;
    const loaded = await loadVersion(revisions, version);
    if (!loaded.repository)
      return `${short(version.revision)} does not load: ${loaded.problems.slice(0, 1).map(formatProblem)}`;
    const plan = standingAlone((await plans.head(loaded.repository, executor.inFlight)).plan, failed);
    const about = { actor: 'agent', isHead: true, rollsBack: failed, suspendedApps: control.suspendedApps } as const;
    const { commitWait, waits } = authorize(plan, plans.state.accepted, about, Date.now(), []);
    const units = rollbackUnits(plan, failed);
    const own = plan.steps.filter(
      ({ id, cause, app = '' }) =>
        cause === 'repository' &&
        units.has(app) &&
        (waits.get(id)?.reason !== 'not-rolled-back' || waits.get(id)?.behind),
    );
    const blocked = own.find(isPointOfNoReturn) ?? own.find(({ id }) => waits.has(id));
    if (commitWait) return commitWait.message.replace(/\.$/, '');
    return blocked && `that would ${blocked.action} ${blocked.id}, which needs a person`;
  }
}
