import type { Json } from '../../model/json.ts';
import { TrimtabError } from '../../model/problem.ts';

/** What trimtab did to one interface, under its `interfaceKey`. Nothing without a record is ever detached. */
export type Attachment = {
  format: 1;
  /** `attaching` is written before the request. `detached` stays a while, to count towards a mass detach. */
  state: 'attaching' | 'attached' | 'detaching' | 'detached';
  /** When it entered that state, in milliseconds. */
  since: number;
  node: string;
  instanceId: string;
  /** The policies that trimtab attached. During a change these are the old policy and the new one. */
  policies: string[];
  /** The name of an operation that has started, and whose end nobody has seen. */
  operation?: string;
};

/** How long an operation may take, and how long a detach counts as recent. */
export const settlingTime = 10 * 60_000;

export function readRecord<Stored extends { format: 1 }>(record: Json | undefined): Stored | undefined {
  const stored = record as Stored | undefined;
  if (stored && stored.format !== 1) {
    throw new TrimtabError('A newer trimtab recorded the node policies.', 'Upgrade this one.');
  }
  return stored;
}

export const attachmentOf = readRecord<Attachment>;

export function ourPolicies(attachment: Attachment | undefined, instanceId: string): string[] {
  return attachment?.instanceId === instanceId ? attachment.policies : [];
}

export function isRecent({ since }: Pick<Attachment, 'since'>, now: Date): boolean {
  return now.getTime() - since < settlingTime;
}

/** The operation that an interrupted apply has left for the next one to await. */
export function unconfirmedOperation(
  attachment: Attachment | undefined,
  instanceId: string,
  now: Date,
): string | undefined {
  return attachment?.instanceId === instanceId && isRecent(attachment, now) ? attachment.operation : undefined;
}
