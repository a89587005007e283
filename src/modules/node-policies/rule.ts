import type { NodePolicy } from '../../generated/node-policy.ts';
import { TrimtabError } from '../../model/problem.ts';
import type { Declaration } from '../../model/repository.ts';
import { parseSelector, type Requirement } from '../../model/selector-text.ts';
import { parseSecurityPolicy, type SecurityPolicy } from './security-policy.ts';

/** A NodePolicy, parsed. */
export interface Rule {
  name: string;
  /** Empty for `allNodes`. */
  requirements: Requirement[];
  interfaces: string[];
  /** By region. */
  policies: Map<string, SecurityPolicy>;
}

export const isNodePolicy = ({ kind }: { kind: string }): boolean => kind === 'NodePolicy';

export function nodePolicyNamed(declarations: Declaration[], name: string): Declaration {
  return declarations.find((one) => isNodePolicy(one) && one.name === name) as Declaration;
}

export function ruleOf(document: unknown): Rule {
  const { metadata, spec } = document as NodePolicy;
  return {
    name: metadata.name,
    requirements: requirementsOf(spec),
    interfaces: spec.networkInterfaces ?? ['nic0'],
    policies: policiesOf(spec),
  };
}

export function requirementsOf({ nodeSelector, allNodes }: NodePolicy['spec']): Requirement[] {
  if (allNodes && nodeSelector !== undefined) {
    throw new TrimtabError('Both allNodes and nodeSelector are set.', 'Remove one of them.');
  }
  const requirements = parseSelector(nodeSelector ?? {});
  if (requirements.length === 0 && !allNodes) {
    const remedy = 'Name some labels, or write "allNodes: true" in its place if you mean every node.';
    throw new TrimtabError('The nodeSelector is missing or empty.', remedy);
  }
  return requirements;
}

export function policiesOf({ securityPolicy }: NodePolicy['spec']): Map<string, SecurityPolicy> {
  const policies = new Map<string, SecurityPolicy>();
  for (const policy of [securityPolicy].flat().map(parseSecurityPolicy)) {
    if (policies.has(policy.region)) {
      throw new TrimtabError(
        `Two policies are listed for ${policy.region}.`,
        'An interface carries one: remove the other.',
      );
    }
    policies.set(policy.region, policy);
  }
  return policies;
}

export function labelKeysOf(rules: Rule[]): string[] {
  return rules.flatMap(({ requirements }) => requirements.map(({ key }) => key));
}
