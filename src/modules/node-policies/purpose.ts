import type { NodePolicy } from '../../generated/node-policy.ts';
import type { SecurityPolicy } from '../../generated/security-policy.ts';
import type { KubeObject } from '../../model/object.ts';

export function purpose({ kind, spec }: KubeObject): string {
  if (kind === 'SecurityPolicy') {
    const { rules = [], defaultAction } = spec as SecurityPolicy['spec'];
    const rest = defaultAction === 'allow' ? 'let in' : 'dropped';
    return `Keeps a Cloud Armor policy with ${rules.length} of its own rules. Traffic that none of them matches is ${rest}.`;
  }
  const { allNodes, securityPolicy } = spec as NodePolicy['spec'];
  const nodes = allNodes ? 'every node' : 'each node that its selector matches';
  return `Puts ${nodes} behind ${[securityPolicy].flat().join(' or ')}, also those that join later.`;
}
