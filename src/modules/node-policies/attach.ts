import type { Cause } from '../../model/plan.ts';
import type { PlanContext } from '../../planner/module.ts';
import type { AttachmentTask } from './change.ts';
import { selectedLabels, taskFor } from './change.ts';
import type { Claim } from './claims.ts';
import type { Observed } from './observe.ts';
import { ourPolicies } from './records.ts';
import { labelKeysOf, nodePolicyNamed } from './rule.ts';
import { parseInterfaceKey, policiesIn, type Vm, vmKey } from './vm.ts';

/** The task for an interface that can carry the claimed policy, and is not known to carry it. */
export function attachTask(key: string, claim: Claim, context: PlanContext, observed: Observed): AttachmentTask {
  const { rule, node, policy = null } = claim;
  const { vm, nic } = parseInterfaceKey(key);
  const { id: instanceId, interfaces } = observed.vms.get(vmKey(vm)) as Vm;
  const from = interfaces[nic] ?? [];
  const attachment = observed.attachments.get(key);
  const ours = ourPolicies(attachment, instanceId);
  const foreign = policiesIn(from).filter((carried) => carried !== policy && !ours.includes(carried));

  const accepted = (observed.acceptedClaims.byInterface.get(key) ?? []).filter((earlier) => earlier.policy);
  const isAccepted = accepted.length > 0 && accepted.every((earlier) => earlier.policy === policy);
  const wasAttached = attachment?.state === 'attached' && ours[0] === policy;
  const cause: Cause = !isAccepted ? 'repository' : wasAttached ? 'drift' : 'upkeep';

  return taskFor(
    { node: node.name, vm, nic, from, to: policy },
    { instanceId, labels: selectedLabels(labelKeysOf(observed.rules), node.labels) },
    {
      cause,
      rule: rule.name,
      position: nodePolicyNamed(context.declarations, rule.name).position,
      risks: foreign.map((carried) => ({ type: 'foreign-node-policy', detail: `trimtab did not attach ${carried}` })),
    },
  );
}
