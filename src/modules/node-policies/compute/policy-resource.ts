import type { protos } from '@google-cloud/compute';
import { byPriority, type Content, defaultPriority, type PolicyRule } from '../security-policies/content.ts';
import { matchOf } from '../security-policies/match.ts';

export type PolicyResource = protos.google.cloud.compute.v1.ISecurityPolicy;
type RuleResource = protos.google.cloud.compute.v1.ISecurityPolicyRule;

export const networkPolicyType = 'CLOUD_ARMOR_NETWORK';
export const ownerLabel = 'trimtab-owner';

export interface LivePolicy {
  id: string;
  type: string;
  content: Content;
  /** The value of its owner label. */
  owner?: string;
  labels: Record<string, string>;
  fingerprint?: string | null;
  labelFingerprint?: string | null;
}

export function livePolicyOf(resource: PolicyResource): LivePolicy {
  const { id, type, description, labels, fingerprint, labelFingerprint, userDefinedFields } = resource;
  const rules = (resource.rules ?? []).map(ruleOf).sort(byPriority);
  const content: Content = {
    description: description || undefined,
    defaultAction: rules.find(({ priority }) => priority === defaultPriority)?.action ?? 'allow',
    rules: rules.filter(({ priority }) => priority !== defaultPriority),
    userDefinedFields: (userDefinedFields ?? []).map(({ name, base, offset, size, mask }) => ({
      name: name ?? '',
      base: base ?? '',
      offset: offset ?? 0,
      size: size ?? 0,
      mask: mask || undefined,
    })),
  };
  return {
    id: String(id),
    type: type || 'CLOUD_ARMOR',
    content,
    owner: labels?.[ownerLabel],
    labels: labels ?? {},
    fingerprint,
    labelFingerprint,
  };
}

function ruleOf({ priority, action, networkMatch, description, preview }: RuleResource): PolicyRule {
  return {
    priority: priority ?? 0,
    action: action ?? '',
    match: matchOf(networkMatch ?? {}),
    description: description || undefined,
    preview: preview || undefined,
  };
}

export function ruleResource({ priority, action, match, description = '', preview }: PolicyRule): object {
  return { priority, action, networkMatch: match, description, preview: !!preview };
}

export function policyResource(name: string, { rules, defaultAction, ...settings }: Content): object {
  const defaultRule = { priority: defaultPriority, action: defaultAction, match: {}, description: 'default rule' };
  return { name, type: networkPolicyType, ...settings, rules: [...rules, defaultRule].map(ruleResource) };
}
