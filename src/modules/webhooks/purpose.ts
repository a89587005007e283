import type { Defaults } from '../../generated/defaults.ts';
import type { Webhook } from '../../generated/webhook.ts';
import type { KubeObject } from '../../model/object.ts';

export function purpose(declaration: KubeObject): string {
  return declaration.kind === 'Webhook'
    ? ofWebhook(declaration.spec as Webhook['spec'])
    : ofDefaults(declaration.spec as Defaults['spec']);
}

function ofWebhook({
  type,
  service,
  url,
  kinds = [],
  rules = [],
  conversionCRDs = [],
  failurePolicy,
}: Webhook['spec']): string {
  const backend = service ? `the Service ${[service.namespace, service.name].filter(Boolean).join('/')}` : url;
  if (type === 'Conversion')
    return `Has ${backend} convert ${conversionCRDs.join(', ')}. While that is down, those objects can be read and written only in the version that they are stored in.`;
  const writes = [
    ...kinds.map(({ kind, operations }) => `${writesOf(operations)} of ${kind}`),
    ...rules.map(({ resources = [], operations }) => `${writesOf(operations)} of ${resources.join(', ')}`),
  ].join('; ');
  const outage = failurePolicy === 'Ignore' ? 'they go through unchecked' : 'they all fail';
  return `Has ${backend} ${type === 'Mutating' ? 'change' : 'check'} each ${writes}. While that is down, ${outage}.`;
}

function writesOf(operations: readonly string[] = ['CREATE', 'UPDATE']): string {
  return operations.includes('*') ? 'write' : operations.join(' and ').toLowerCase();
}

function ofDefaults({ kinds, failurePolicy }: Defaults['spec']): string {
  const outage = failurePolicy === 'Ignore' ? 'they go through as they are' : 'they fail';
  return `Has the agent apply its rules to each write of ${kinds.map(({ kind }) => kind).join(', ')}. While no replica answers, ${outage}.`;
}
