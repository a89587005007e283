import type { Claim } from './claims.ts';
import { ComputeError } from './compute/compute-error.ts';
import type { Observed } from './observe.ts';
import { unconfirmedOperation } from './records.ts';
import { carriesOnly } from './vm.ts';

export const networkPolicyType = 'CLOUD_ARMOR_NETWORK';

/** Why a matched node is not known to carry its policy. The keys are the metric's `reason`. */
export const reasons = {
  'not-attached': 'the policy is not attached yet',
  'no-provider-id': 'no providerID yet',
  'not-compute-engine': 'not on Compute Engine',
  'no-vm': 'the VM does not exist',
  'no-interface': 'no such network interface',
  'no-external-address': 'no external address',
  conflict: 'declarations disagree',
  'wrong-region': "no policy for the VM's region",
  'unusable-policy': 'the policy is missing or of the wrong type',
  unknown: 'Compute Engine could not be read',
} as const;
export type Reason = keyof typeof reasons;
export type Protection = Reason | 'protected';

/** How things stand with one interface. Only `not-attached` leads to a step; otherwise it keeps what it has. */
export function protectionOf(
  key: string,
  claims: [Claim, ...Claim[]],
  { vms, policyTypes, attachments }: Observed,
  now: Date,
): Protection {
  const policy = claims.find((claim) => claim.policy)?.policy;
  if (claims.some((claim) => claim.policy && claim.policy !== policy)) return 'conflict';

  const vm = vms.get(claims[0].vm.key);
  if (vm instanceof ComputeError) return 'unknown';
  if (!vm) return 'no-vm';
  const carried = vm.interfaces[claims[0].nic];
  if (!carried) return 'no-interface';
  if (carried.length === 0) return 'no-external-address';
  if (!policy) return 'wrong-region';
  if (carriesOnly(carried, policy) && !unconfirmedOperation(attachments.get(key), vm.id, now)) return 'protected';

  const type = policyTypes.get(policy);
  if (type instanceof ComputeError) return 'unknown';
  return type === networkPolicyType ? 'not-attached' : 'unusable-policy';
}
