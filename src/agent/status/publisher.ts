import { setTimeout as sleep } from 'node:timers/promises';
import { Alarm } from '../../model/alarm.ts';
import { digestOf } from '../../model/digest.ts';
import { sameJson, stringifyJson } from '../../model/json.ts';
import { messageOf } from '../../model/problem.ts';
import { encodeRecord, recordRef } from '../../state/record.ts';
import type { State } from '../../state/state.ts';
import { listLimit, readStatus, type Status } from '../../state/status.ts';
import { encodeWithPlan } from '../../state/stored-plan.ts';
import type { Context } from '../reconcile/context.ts';
import type { Pending } from '../reconcile/pending.ts';
import type { SyncHistory } from '../reconcile/sync-history.ts';
import { Explanations } from './explanations.ts';
import { newsBetween } from './news.ts';
import type { News } from './notifier.ts';

type Content = Omit<Status, 'changedAt'>;

export interface Publication {
  /** Undefined while there is nothing to say that is newer than what the last leader said. */
  read(): { status: Content; pending: Pending | undefined; state: State | undefined } | undefined;
  tell(news: News): void;
}

/** A rollout changes health many times a second. */
const shortestGap = 200;
const retryAfter = 2000;
const factsLimit = 4 * 1024 * 1024;

/** Writes the status and the pending plan when they change, and only then. */
export class Publisher {
  readonly #context: Context;
  readonly #publication: Publication;
  readonly #history: SyncHistory;
  readonly #explanations: Explanations;
  readonly #alarm: Alarm;
  #told: Content | undefined;
  #written: Content | undefined;
  #writtenPlan: string | undefined;
  #hasRead = false;

  constructor(context: Context, history: SyncHistory, publication: Publication) {
    this.#history = history;
    this.#explanations = new Explanations(context, () => this.publishSoon());
    this.#context = context;
    this.#publication = publication;
    this.#alarm = new Alarm(context.signal);
  }

  publishSoon(): void {
    this.#alarm.ring();
  }

  async run(): Promise<void> {
    const { signal, log } = this.#context;
    await this.#history.open().catch((error) => log.warn({ error: messageOf(error) }, 'The history was not read'));
    while (!signal.aborted) {
      const failure = await this.#publish().then(() => undefined, messageOf);
      if (failure) log.warn({ error: failure }, 'The status was not stored');
      await sleep(shortestGap, undefined, { signal }).catch(() => {});
      const untilDue = Math.min(this.#explanations.dueAt, this.#history.dueAt) - performance.now();
      if (!signal.aborted) await this.#alarm.sleep(failure ? retryAfter : untilDue);
    }
  }

  async #publish(): Promise<void> {
    const { client, installationRef } = this.#context;
    if (!this.#hasRead) this.#told = await readStatus(client, installationRef).catch(() => undefined);
    this.#hasRead = true;
    const current = this.#publication.read();
    if (!current) return;
    const recordHealth = this.#history.healthRecorder();
    const unhealthy = await this.#explanations.attach(current.status.unhealthy, current.state);
    // Whoever has waited for the status finds the history up to date.
    await recordHealth(unhealthy);
    const status = bounded({ ...current.status, unhealthy });
    for (const news of newsBetween(this.#told, status)) this.#publication.tell(news);
    this.#told = status;

    const plan = current.pending?.plan;
    const version = plan
      ? digestOf([plan.revision, plan.steps.map(({ digest }) => digest), plan.problems, plan.verdicts, plan.waiting])
      : 'none';
    if (plan && version !== this.#writtenPlan) await client.apply(encodeWithPlan(installationRef, 'pending', plan));
    if (!sameJson(status, this.#written)) {
      await client.apply(encodeRecord(installationRef, 'status', { ...status, changedAt: new Date().toISOString() }));
    }
    if (!plan && version !== this.#writtenPlan) await client.delete(recordRef(installationRef, 'pending'));
    this.#written = status;
    this.#writtenPlan = version;
  }
}

function bounded(status: Content): Content {
  const { unhealthy, reports, drift, errors, pending, facts } = status;
  return {
    ...status,
    unhealthy: unhealthy.slice(0, listLimit),
    reports: reports.slice(0, listLimit),
    drift: drift.slice(0, listLimit),
    apps: status.apps?.slice(0, 5 * listLimit).map((app) => ({ ...app, message: app.message?.slice(0, 300) })),
    errors: errors.slice(0, listLimit).map((error) => ({ ...error, message: error.message.slice(0, 2000) })),
    pending: pending && { ...pending, held: pending.held.slice(0, listLimit) },
    facts: stringifyJson(facts).length > factsLimit ? {} : facts,
  };
}
