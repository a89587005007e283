import type { CommitWithFiles } from '../../model/commit.ts';
import { milliseconds } from '../../model/duration.ts';
import type { HealthReport } from '../../model/health.ts';
import { describe, keyOf, type ObjectRef } from '../../model/object.ts';
import type { Step } from '../../model/plan.ts';
import { messageOf } from '../../model/problem.ts';
import { commitsUpTo } from '../../source/commits.ts';
import { History, readHistoryEntry, type Sync, type SyncSummary } from '../../state/history.ts';
import { objectsChangedBy } from '../../state/history-entry.ts';
import { SyncHealth } from '../status/sync-health.ts';
import type { Context } from './context.ts';

/** What a batch has come to. */
export interface Ending {
  hasStarted: boolean;
  hasNews: boolean;
  /** The objects that it wrote, by key, each with a report unless the server's answer was healthy already. */
  written?: ReadonlyMap<string, HealthReport | undefined>;
  /** The keys of the objects that use those. */
  users?: ReadonlySet<string>;
}

/** What is seen later than this says little about the sync. */
const takenUpWithin = 3_600_000;

const gistOf = ({ health, unhealthy }: SyncHealth): string =>
  [health, ...unhealthy.filter(({ state }) => state === 'failed').map(describe)].join();

/**
 * Enters each sync in the history before its steps run, so that a killed agent leaves no write unlisted. No batch
 * waits for health that no step needs, so that is added to the entry when the watches see it.
 */
export class SyncHistory {
  readonly #context: Context;
  readonly #clone: string;
  readonly #history: History;
  /** The health that an entry ended in has been amended. */
  readonly #onHealth: (health: SyncHealth['health']) => void;
  /** The digests of steps that an entry lists and that did not succeed, by their ids. Trying them again needs no other. */
  readonly #outstanding = new Map<string, string>();
  /** By the entry's number, with the gist of what the entry says. */
  readonly #followed = new Map<number, { progress: SyncHealth; stored: string }>();
  #commits: { revision?: string; read: Promise<CommitWithFiles[]> } | undefined;

  constructor(context: Context, clone: string, onHealth: (health: SyncHealth['health']) => void) {
    this.#onHealth = onHealth;
    this.#context = context;
    this.#clone = clone;
    this.#history = new History(context.client, context.installationRef);
  }

  get dueAt(): number {
    return Math.min(...[...this.#followed.values()].map(({ progress }) => progress.dueAt));
  }

  /** Lists the history before any sync needs it, and takes up the entries whose health the last leader did not see. */
  async open(): Promise<void> {
    const { client, installationRef } = this.#context;
    const summaries = (await this.#history.summaries()).filter(
      ({ startedAt }) => Date.now() - Date.parse(startedAt) < takenUpWithin,
    );
    const oldest = summaries.findLastIndex(({ health }) => health === 'progressing');
    for (const { number, health, causes } of summaries.slice(0, oldest + 1).reverse()) {
      if (health !== 'progressing' && !causes.includes('repository')) continue;
      const entry = await readHistoryEntry(client, installationRef, number);
      const keys = entry ? objectsChangedBy(entry) : [];
      const users = entry?.plan.steps.flatMap(({ usedBy = [], outcome }) => (outcome === 'done' ? usedBy : [])) ?? [];
      if (causes.includes('repository')) this.#release(keys, users, number);
      if (health === 'progressing')
        this.#follow(number, new SyncHealth([...keys, ...users], entry?.unhealthy ?? [], 0));
    }
  }

  /** The commits from `since` to `revision`. git is asked once for each revision. */
  async commitsOf(revision: string | undefined, since: string | undefined): Promise<CommitWithFiles[]> {
    if (!this.#commits || this.#commits.revision !== revision)
      this.#commits = { revision, read: commitsUpTo(this.#clone, revision, since) };
    const commits = await this.#commits.read;
    return since === revision ? commits.slice(0, 1) : commits;
  }

  /** Gives the entry's number, or undefined if all of the steps are listed already. */
  async begin(sync: Sync, steps: Step[]): Promise<number | undefined> {
    if (steps.every(({ id, digest }) => this.#outstanding.get(id) === digest)) return undefined;
    return (await this.#history.add({ ...sync, unfinished: true })).number;
  }

  onWritten({ cause, target, usedBy = [] }: Step): void {
    if (cause === 'repository' && target.apiVersion) this.#release([keyOf(target as ObjectRef)], usedBy);
  }

  /** Completes the entry. A retry gets one only if it `hasNews`, and a sync in which no step started loses its own. */
  async end(number: number | undefined, sync: Sync, ending: Ending): Promise<SyncSummary | undefined> {
    const { hasStarted, hasNews, written = new Map<string, undefined>(), users = new Set<string>() } = ending;
    if (!hasStarted && !hasNews) return void (number && (await this.#history.drop(number)));
    const outcomes = new Map(sync.results.map(({ step, outcome }) => [step, outcome]));
    for (const { id, digest } of sync.plan.steps) {
      if (outcomes.get(id) === 'failed' || outcomes.get(id) === 'skipped') this.#outstanding.set(id, digest);
      else this.#outstanding.delete(id);
    }
    if (!number && !hasNews) return undefined;

    const timeout = milliseconds(sync.plan.candidate?.settings.sync.timeout ?? '0s');
    const unhealthy = [...written.values()].filter((report) => report !== undefined);
    const progress = new SyncHealth([...written.keys(), ...users], unhealthy, performance.now() + timeout);
    const ended = { ...sync, health: progress.health, unhealthy };
    const summary = await (number ? this.#history.rewrite(number, ended) : this.#history.add(ended));
    // What was healthy as soon as it was written has no controller to say otherwise.
    if (unhealthy.length + users.size > 0) this.#follow(summary.number, progress);
    await this.#history.trim();
    return summary;
  }

  /**
   * Call it at the moment when the objects' health is read, since that says nothing of a sync that ends later. The
   * function that it gives takes those which are not healthy, and amends the entries.
   */
  healthRecorder(): (unhealthy: HealthReport[]) => Promise<void> {
    const followed = [...this.#followed];
    return async (reports) => {
      for (const [number, one] of followed) {
        const { progress } = one;
        progress.observe(reports, performance.now());
        const [gist, { health, unhealthy }] = [gistOf(progress), progress];
        try {
          if (gist !== one.stored) {
            await this.#history.amend(number, () => ({ health, unhealthy }));
            this.#onHealth(health);
          }
          one.stored = gist;
          if (progress.isOver(performance.now())) this.#followed.delete(number);
        } catch (error) {
          this.#context.log.warn({ error: messageOf(error) }, "A sync's health was not added to the history");
        }
      }
    };
  }

  #follow(number: number, progress: SyncHealth): void {
    this.#followed.set(number, { progress, stored: gistOf(progress) });
  }

  #release(keys: string[], users: string[], by = Number.POSITIVE_INFINITY): void {
    for (const [number, { progress }] of this.#followed) {
      if (number >= by) continue;
      for (const key of keys) progress.release(key);
      for (const key of users) progress.releaseUser(key);
    }
  }
}
