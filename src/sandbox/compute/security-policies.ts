import { randomBytes } from 'node:crypto';
import { isIP } from 'node:net';
import { invalidField, Refusal } from './refusal.ts';

export const defaultPriority = 2147483647;

type Values = (string | number)[];
export type NetworkMatch = Partial<
  Record<
    'srcIpRanges' | 'destIpRanges' | 'ipProtocols' | 'srcPorts' | 'destPorts' | 'srcRegionCodes' | 'srcAsns',
    Values
  >
> & { userDefinedFields?: { name: string; values: string[] }[] };

export interface PolicyRule {
  priority: number;
  action: string;
  description?: string;
  preview?: boolean;
  networkMatch?: NetworkMatch;
}

export interface PolicyContent {
  description?: string;
  rules: PolicyRule[];
  userDefinedFields?: { name: string; base: string; offset: number; size: number; mask?: string }[];
}

export const newFingerprint = (): string => randomBytes(8).toString('base64');

export function requireFingerprint(given: string | undefined, current: string): void {
  if (given !== current) throw new Refusal(412, 'conditionNotMet', 'Invalid fingerprint.');
}

/** Refuses a policy that Compute Engine would not have. Every write is judged by its result. */
export function checkContent({ rules, userDefinedFields = [] }: PolicyContent): void {
  if (new Set(rules.map(({ priority }) => priority)).size < rules.length) {
    invalidField('resource.priority', 'Cannot have rules with the same priorities.');
  }
  const defaultRule = rules.find(({ priority }) => priority === defaultPriority);
  const isOpen = (values: unknown[]): boolean => values.every((value) => value === '*');
  if (!defaultRule || !Object.values(defaultRule.networkMatch ?? {}).every(isOpen)) {
    invalidField('resource.rules', 'There must be a default rule that matches everything.');
  }
  if (rules.length > 101) invalidField('resource.rules', 'A policy has at most 100 rules.');
  const defined = userDefinedFields.map(({ name }) => name);
  if (new Set(defined).size < defined.length) invalidField('resource.userDefinedFields', 'Names must be unique.');
  for (const rule of rules) checkRule(rule, defined);
}

function checkRule({ priority, action, networkMatch = {} }: PolicyRule, defined: string[]): void {
  if (!(priority >= 0 && priority <= defaultPriority)) invalidField('resource.priority', 'It is out of range.');
  if (action !== 'allow' && action !== 'deny') invalidField('resource.action', 'It must be allow or deny.');
  for (const ranges of [networkMatch.srcIpRanges ?? [], networkMatch.destIpRanges ?? []]) {
    if (ranges.length > 10) invalidField('resource.networkMatch', 'A rule has at most 10 ranges.');
    const bad = ranges.find((range) => range !== '*' && !isIP(String(range).replace(/\/\d+$/, '')));
    if (bad) invalidField('resource.networkMatch', `${bad} is no IP range.`);
  }
  const countries = new Intl.DisplayNames('en', { type: 'region', fallback: 'none' });
  const unknown = networkMatch.srcRegionCodes?.find((code) => code !== '*' && !countries.of(String(code)));
  if (unknown) invalidField('resource.networkMatch.srcRegionCodes', `${unknown} is no country.`);
  const missing = networkMatch.userDefinedFields?.find(({ name }) => !defined.includes(name));
  if (missing) invalidField('resource.networkMatch.userDefinedFields', `${missing.name} is not defined.`);
}

/** A patch sets the fields that it has. It clears an empty or absent one only if the mask names it. */
export function patched<T extends object>(current: T, patch: object, mask: string[]): T {
  const result: Record<string, unknown> = { ...current } as Record<string, unknown>;
  const given = patch as Record<string, unknown>;
  for (const field of new Set([...Object.keys(given), ...mask.map((path) => path.split('.')[0] as string)])) {
    const value = given[field];
    const inner = mask.flatMap((path) => (path.startsWith(`${field}.`) ? path.slice(field.length + 1) : []));
    const isEmpty = value === undefined || value === '' || (Array.isArray(value) && value.length === 0);
    if (mask.includes(field)) result[field] = isEmpty ? undefined : value;
    else if (field === 'networkMatch') result[field] = patched(result[field] ?? {}, value ?? {}, inner);
    else if (!isEmpty) result[field] = value;
  }
  return JSON.parse(JSON.stringify(result));
}
