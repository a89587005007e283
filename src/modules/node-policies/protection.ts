import type { Claim } from './claims.ts';
import { ComputeError } from './compute/compute-error.ts';
import { networkPolicyType } from './compute/policy-resource.ts';
import type { Observed } from './observe.ts';
import type { Protection } from './reasons.ts';
import { unconfirmedOperation } from './records.ts';
import { carriesOnly } from './vm.ts';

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
