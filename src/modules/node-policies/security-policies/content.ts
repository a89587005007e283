import { digestOf } from '../../../model/digest.ts';
import { type Match, packetsOf } from './match.ts';

export const defaultPriority = 2147483647;
export const mostRules = 100;

export type PolicyRule = { priority: number; action: string; match: Match; description?: string; preview?: true };

export type FieldDefinition = { name: string; base: string; offset: number; size: number; mask?: string };

/** What a policy has besides its rules, which one `patch` sets. */
export type PolicySettings = { description?: string; userDefinedFields: FieldDefinition[] };

/** The part of a policy that trimtab manages. */
export type Content = PolicySettings & {
  defaultAction: string;
  /** By priority, without the default rule. */
  rules: PolicyRule[];
};

export const byPriority = (left: PolicyRule, right: PolicyRule): number => left.priority - right.priority;

/** Equal for two spellings of one rule, such as `tcp` and `6`, so that it does not matter which the cloud returns. */
export function ruleKey({ priority, action, match, description, preview }: PolicyRule): string {
  return [priority, action, !!preview, JSON.stringify(description ?? ''), [...packetsOf(match)].sort()].join(' ');
}

export function definitionKey({ name, base, offset, size, mask }: FieldDefinition): string {
  return [name, base, offset, size, mask && Number(mask)].join(' ');
}

export function settingsKey({ description, userDefinedFields }: PolicySettings): string {
  return JSON.stringify([description ?? '', userDefinedFields.map(definitionKey).sort()]);
}

export function contentDigest(content: Content): string {
  return digestOf([settingsKey(content), content.defaultAction, content.rules.map(ruleKey)]);
}
