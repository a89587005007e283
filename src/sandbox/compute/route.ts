import type { Effect, Faults } from './faults.ts';
import type { Operation, Operations, Work } from './operations.ts';
import type { QuotaGroup } from './quotas.ts';
import { invalidField } from './refusal.ts';
import type { InstanceSpec, Resources, SecurityPolicy } from './resources.ts';
import type { PolicyRule } from './security-policies.ts';

export interface Cloud {
  resources: Resources;
  operations: Operations;
  faults: Faults;
}

export interface Call {
  /** From `projects/` on. */
  path: string;
  project: string;
  /** The zone or the region; empty for an aggregated list. */
  location: string;
  name: string;
  query: URLSearchParams;
  body: Partial<InstanceSpec & Omit<SecurityPolicy, 'labels'> & PolicyRule> & { securityPolicy?: string };
  effect?: Effect;
  start(prepare: () => Work): Operation;
}

export interface Route {
  call: string;
  quota: QuotaGroup;
  /** Over `METHOD what/follows/the/project`. */
  pattern: RegExp;
  answer(call: Call, cloud: Cloud): unknown;
}

export function route(call: string, quota: QuotaGroup, template: string, answer: Route['answer']): Route {
  return { call, quota, pattern: new RegExp(`^${template.replace(/:(\w+)/g, '(?<$1>[^/]+)')}$`), answer };
}

export const nameIn = ({ body }: Call): string => body.name ?? invalidField('resource.name', 'It is required.');

export function waitFor({ name, effect }: Call, { operations }: Cloud): Operation | Promise<Operation> {
  return effect?.type === 'return-early' ? operations.get(name) : operations.wait(name);
}
