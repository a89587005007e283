import type { KubeClient, LiveReader } from '../kube/client.ts';
import { labels } from '../model/names.ts';
import type { Action } from '../model/plan.ts';
import { changeRecord, decodeRecord, type RecordObject, readRecord, recordRef } from '../state/record.ts';
import { configMapKind, type InstallationRef } from '../state/stored.ts';

/** What a comment says that its pull request does. */
export interface Shown {
  /** The digest of each step, by its id. */
  steps: Record<string, string>;
  /** The ids of the base branch's unapplied steps that it takes back. */
  undone: string[];
  /** Of those steps that also hold an unapplied change of the base branch: the digest of the base's own step, by id. */
  carried?: Record<string, string>;
  /** Which of the steps are deletions or tasks, by id. */
  actions?: Record<string, Action>;
  held?: HeldStep[];
  /** No plan of the commit was shown, so its steps are not known. */
  isUnseen?: true;
}

export interface HeldStep {
  id: string;
  digest: string;
  policies: string[];
}

export const nothingShown: Shown = { steps: {}, undone: [], isUnseen: true };

/** What a pull request showed, stored in the cluster. Comments can be edited, so only this record is trusted. */
export interface ReviewRecord extends Shown {
  /** Only in records of release 0.1.0, where changes to declarations and to ignored fields were no steps: their ids. */
  declarations?: string[];
  number: number;
  author?: string;
  head: string;
  branch: string;
  commentUrl?: string;
  /** The last commit status that was set, so that it is not set again. */
  status?: string;
  /** The id of the last comment from before ours showed `held`. Only a later one can approve those. */
  heldAfter?: number;
  /** Who has approved which policies' holds. */
  consents?: { by: string; policies: string[] }[];
  merge?: { commit: string; noticedAt: string };
  /** The ids of the steps that have run. The history forgets them in time. */
  ran?: string[];
  /** None of its steps is left to run, so it no longer counts as the review of any. */
  isSpent?: true;
  /** Since when its outcome has been a final one. */
  settledAt?: string;
}

const partOf = (number: number): string => `review.${number}`;

export async function listReviewRecords(
  live: LiveReader,
  { installation, namespace }: InstallationRef,
): Promise<ReviewRecord[]> {
  const labelSelector = `${labels.stateOf}=${installation},${labels.state}=review`;
  return (await live.list<RecordObject>(configMapKind, { namespace, labelSelector })).map(decodeRecord<ReviewRecord>);
}

export function readReviewRecord(
  live: LiveReader,
  installationRef: InstallationRef,
  number: number,
): Promise<ReviewRecord | undefined> {
  return readRecord(live, installationRef, partOf(number));
}

/** Keeps what is known of the merge, which the writer may not have seen. */
export function writeReviewRecord(
  client: KubeClient,
  installationRef: InstallationRef,
  record: ReviewRecord,
): Promise<ReviewRecord> {
  const part = partOf(record.number);
  return changeRecord<ReviewRecord>(client, installationRef, part, (now) => ({ ...record, merge: now?.merge }));
}

/** It does nothing if the record is gone. */
export async function amendReviewRecord(
  { client, installationRef }: { client: KubeClient; installationRef: InstallationRef },
  number: number,
  change: Partial<ReviewRecord>,
): Promise<void> {
  const amended = (now: ReviewRecord | undefined): ReviewRecord | undefined => now && { ...now, ...change };
  await changeRecord<ReviewRecord | undefined>(client, installationRef, partOf(number), amended);
}

export function dropReviewRecord(
  client: KubeClient,
  installationRef: InstallationRef,
  number: number,
): Promise<unknown> {
  return client.delete(recordRef(installationRef, partOf(number)));
}
