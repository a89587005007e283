import { milliseconds } from '../../model/duration.ts';
import { sameJson } from '../../model/json.ts';
import type { Settings } from '../../model/settings.ts';
import { code } from '../../render/markdown/escape.ts';
import { type HistoryEntry, listHistory, notePullRequest, readHistoryEntry } from '../../state/history.ts';
import type { Status } from '../../state/status.ts';
import { readPendingPlan } from '../../state/stored-plan.ts';
import type { ReviewClients } from '../clients.ts';
import { PlanComment } from '../comment.ts';
import { setStatus } from '../commit-status.ts';
import { consentState } from '../consent.ts';
import { unless } from '../forges/forge-error.ts';
import { commitsFrom } from '../merge.ts';
import { amendReviewRecord, dropReviewRecord, listReviewRecords, type ReviewRecord } from '../record.ts';
import { heldAmong } from '../review.ts';
import { type Evidence, type Progress, progressOf } from './progress.ts';
import { type Outcome, outcomeOf } from './wording.ts';

type Merged = ReviewRecord & Required<Pick<ReviewRecord, 'merge'>>;

/** Tells each merged pull request what has become of its own steps. */
export class Outcomes {
  /** The last text for each pull request. */
  readonly #reported = new Map<number, string>();
  /** The history's entries that the last round needed, by their summaries. */
  #entries = new Map<string, Promise<HistoryEntry | undefined>>();
  readonly #descendants = new Map<string, { tip: string; commits: Set<string> }>();

  /** Gives whether the consents of one have changed. A failure on one, such as a locked one, does not stop the others. */
  async report(clients: ReviewClients, status: Status, settings: Settings): Promise<boolean> {
    const { client, installationRef } = clients;
    const merged = (await listReviewRecords(client, installationRef)).filter(
      (record): record is Merged => !!record.merge,
    );
    if (merged.length === 0 || !status.head) return false;
    const [summaries, pending, tip] = await Promise.all([
      listHistory(client, installationRef),
      status.pending && readPendingPlan(client, installationRef),
      clients.mirror.obtain(status.head),
    ]);
    // The status and its plan are written one after the other.
    if (pending?.digest !== status.pending?.digest) return false;
    const syncs = summaries.filter(({ causes }) => causes.includes('repository')).reverse();
    const [known, timeout] = [this.#entries, milliseconds(settings.sync.timeout)];
    this.#entries = new Map();

    const failures: unknown[] = [];
    let hasNewConsents = false;
    const follow = async (record: Merged): Promise<void> => {
      const commits = await this.#commitsFrom(clients, record.merge.commit, tip);
      const contains = (revision: string | undefined): boolean => commits.has(revision ?? '');
      const first = syncs.findIndex(({ revision }) => contains(revision));
      const reading = (first < 0 ? [] : syncs.slice(first)).map((summary) => {
        const key = JSON.stringify(summary);
        const entry =
          this.#entries.get(key) ?? known.get(key) ?? readHistoryEntry(client, installationRef, summary.number);
        this.#entries.set(key, entry);
        return entry.catch(() => void this.#entries.delete(key));
      });
      const entries = (await Promise.all(reading)).filter((entry) => entry !== undefined);
      const evidence = { status, pending, entries, contains, timeout, now: Date.now() };
      hasNewConsents = (await this.#tell(clients, record, evidence, settings)) || hasNewConsents;
    };
    for (const record of merged) await follow(record).catch((error) => failures.push(error));
    if (failures.length > 0) throw failures[0];
    return hasNewConsents;
  }

  async #tell(clients: ReviewClients, record: Merged, evidence: Evidence, { review }: Settings): Promise<boolean> {
    const { forge, client, installationRef } = clients;
    const { number, merge } = record;
    const progress = progressOf(record, evidence);
    const outcome = outcomeOf(progress, evidence, installationRef);
    if (!outcome) return false;
    // A damaged entry of the history must not keep the outcome from being told.
    if (progress.ran.length > 0 && !record.ran?.length)
      await notePullRequest(client, installationRef, merge.commit, number).catch(() => {});

    // Only a step that is just as the comment's plan showed it can be approved there.
    const held = heldAmong(progress.waiting.filter(({ id, digest }) => record.steps[id] === digest));
    const isRunning = !outcome.isFinal && progress.waiting.length + progress.rolledBack.length === 0;
    const { note, ...consent } = await consentState(forge, record, held, review?.approvers ?? []);
    const published = await this.#publish(clients, record, outcome, note);
    const settledAt = outcome.isFinal ? (record.settledAt ?? new Date(evidence.now).toISOString()) : undefined;
    // A release that starts well may still crash, or be rolled back.
    const isOver = settledAt && (progress.ran.length === 0 || evidence.now - Date.parse(settledAt) > evidence.timeout);
    if (isOver) {
      this.#reported.delete(number);
      this.#descendants.delete(merge.commit);
      await dropReviewRecord(client, installationRef, number);
      return false;
    }
    await amendReviewRecord(clients, number, {
      ...published,
      ...(!isRunning && { held, ...consent }),
      ran: [...progress.ran, ...progress.rolledBack],
      isSpent: isSpent(progress, outcome) || undefined,
      settledAt,
    });
    return !isRunning && !sameJson(consent.consents ?? [], record.consents ?? []);
  }

  async #publish(
    clients: ReviewClients,
    { number, merge, commentUrl, status }: Merged,
    outcome: Outcome,
    note: string | undefined,
  ): Promise<Pick<ReviewRecord, 'commentUrl' | 'status'>> {
    const { forge, installationRef, marker } = clients;
    const headline = `**${code(installationRef.installation)}: ${outcome.description}** ${outcome.detail ?? ''}`;
    const text = [headline.trimEnd(), note].filter(Boolean).join('\n\n');
    if (this.#reported.get(number) === text) return {};
    const comment = await PlanComment.read(forge, number, marker);
    const url = comment.exists || outcome.state !== 'success' ? await comment.showOutcome(text) : commentUrl;
    // On GitLab, only those who may push to a protected branch may set a status there.
    const set = await setStatus(clients, merge.commit, { ...outcome, url }, { last: status }).catch(unless(403));
    this.#reported.set(number, text);
    return { commentUrl: url, status: set };
  }

  async #commitsFrom({ mirror }: ReviewClients, commit: string, tip: string): Promise<Set<string>> {
    const known = this.#descendants.get(commit);
    const commits = known?.tip === tip ? known.commits : new Set(await commitsFrom(mirror.folder, commit, tip));
    this.#descendants.set(commit, { tip, commits });
    return commits;
  }
}

function isSpent({ ran, rolledBack, failed, waiting, missing }: Progress, { isFinal }: Outcome): boolean {
  return isFinal || (ran.length > 0 && rolledBack.length + failed.length + waiting.length + missing.length === 0);
}
