import { randomUUID } from 'node:crypto';
import type { PolicyCall } from '../security-policies/calls.ts';
import { type Content, defaultPriority } from '../security-policies/content.ts';
import { matchFields } from '../security-policies/match.ts';
import type { SecurityPolicy } from '../security-policy.ts';
import { type LivePolicy, ownerLabel, policyResource, ruleResource } from './policy-resource.ts';
import type { Call } from './sdk.ts';

export type PolicyWrite =
  | PolicyCall
  | { method: 'insert'; content: Content }
  | { method: 'setOwner'; owner: string | undefined }
  | { method: 'delete' };

/** Only these take `validateOnly`. The SDK would drop it from any other, and the write would happen. */
export type CheckableWrite = PolicyWrite & { method: 'insert' | 'addRule' | 'patchRule' | 'setDefaultAction' };

/** A patch clears only the fields that its mask names. */
const ruleMask = [
  'action',
  'description',
  'preview',
  ...[...matchFields, 'userDefinedFields'].map((field) => `networkMatch.${field}`),
].join(',');

/** `live` gives the fingerprints, for the methods that take one. */
export function requestFor({ project, region, name }: SecurityPolicy, write: PolicyWrite, live?: LivePolicy): Call {
  const call = (method: string, permission: string, request: object): Call => ({
    service: 'RegionSecurityPolicies',
    method,
    permissions: `compute.regionSecurityPolicies.${permission}`,
    timeout: 10_000,
    request: { project, region, ...request },
  });
  const update = (method: string, request: object): Call =>
    call(method, 'update', { securityPolicy: name, ...request });

  switch (write.method) {
    case 'insert':
      return call('insert', 'create', {
        requestId: randomUUID(),
        securityPolicyResource: policyResource(name, write.content),
      });
    case 'delete':
      return call('delete', 'delete', { securityPolicy: name, requestId: randomUUID() });
    case 'addRule':
      return update('addRule', { securityPolicyRuleResource: ruleResource(write.rule) });
    case 'patchRule':
      return update('patchRule', {
        priority: write.rule.priority,
        updateMask: ruleMask,
        securityPolicyRuleResource: ruleResource(write.rule),
      });
    case 'removeRule':
      return update('removeRule', { priority: write.priority });
    case 'setDefaultAction':
      return update('patchRule', {
        priority: defaultPriority,
        securityPolicyRuleResource: { priority: defaultPriority, action: write.action },
      });
    case 'patch':
      return update('patch', {
        updateMask: 'description,userDefinedFields',
        securityPolicyResource: { ...write.settings, fingerprint: live?.fingerprint },
      });
    case 'setOwner': {
      const { [ownerLabel]: _, ...others } = live?.labels ?? {};
      const labels = write.owner ? { ...others, [ownerLabel]: write.owner } : others;
      return call('setLabels', 'setLabels', {
        resource: name,
        regionSetLabelsRequestResource: { labels, labelFingerprint: live?.labelFingerprint },
      });
    }
  }
}
