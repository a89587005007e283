import type { LivePolicy } from '../compute/policy-resource.ts';
import { readRecord } from '../records.ts';
import { contentDigest } from './content.ts';

/** Says that this installation owns the policy under whose path it is kept. Nothing without one is ever deleted. */
export type Ownership = {
  format: 1;
  /** The value of the policy's owner label. Its random part tells apart two installations of one name. */
  owner: string;
  /** The policy's id, which a namesake does not have. Absent until its creation has been seen to end. */
  id?: string;
  /** While there is no id: the digest of what was sent. */
  created?: string;
  /** When a step last started or ended, so that the agent reads the policy again. */
  touched: number;
};

export const isOwnershipKey = (key: string): boolean => key.includes('/securityPolicies/');

export const ownershipOf = readRecord<Ownership>;

export function isOurs(live: LivePolicy, ownership: Ownership | undefined): boolean {
  if (!ownership || (live.owner ?? ownership.owner) !== ownership.owner) return false;
  return ownership.id ? ownership.id === live.id : ownership.created === contentDigest(live.content);
}
