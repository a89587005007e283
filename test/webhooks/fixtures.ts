import { setTimeout as sleep } from 'node:timers/promises';
import * as plain from '../support/manifests.ts';

const declaration = (kind: string) => (name: string, spec: object) => ({
  apiVersion: 'trimtab.dev/v1',
  kind,
  metadata: { name },
  spec,
});
export const installation = declaration('Installation');
export const webhook = declaration('Webhook');
export const defaults = declaration('Defaults');

export const namespace = (name: string, labels?: object) =>
  plain.manifest('v1', 'Namespace', name, { metadata: { labels } });
export const configMap = (namespace: string, name: string, data = {}) =>
  plain.inNamespace(namespace, plain.configMap(name, data));
export const service = (namespace: string, name: string, spec: object) =>
  plain.inNamespace(namespace, plain.service(name, spec));
export const deployment = (namespace: string, name: string, spec = {}, pod = {}) =>
  plain.inNamespace(namespace, plain.deployment(name, { spec, pod }));

export const rule = (group: string, resource: string, more = {}) => ({
  apiGroups: [group],
  apiVersions: ['v1'],
  resources: [resource],
  operations: ['CREATE', 'UPDATE'],
  ...more,
});

export const configuration = (type: 'Validating' | 'Mutating', name: string) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: `${type}WebhookConfiguration`,
  name,
});

/** Version 1 has `spec.size`, which version 2 calls `spec.quantity`. No rule of English gives its plural. */
export function personDefinition(more = {}, storage = 'v1') {
  const version = (name: string, field: string) => {
    const spec = {
      type: 'object',
      'x-kubernetes-preserve-unknown-fields': true,
      properties: { [field]: { type: 'integer' } },
    };
    return {
      name,
      served: true,
      storage: name === storage,
      schema: { openAPIV3Schema: { type: 'object', properties: { spec } } },
    };
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'folk.shop.example.com' },
    spec: {
      group: 'shop.example.com',
      scope: 'Namespaced',
      names: { kind: 'Person', plural: 'folk' },
      versions: [version('v1', 'size'), version('v2', 'quantity')],
      ...more,
    },
  };
}

/** Writes without a pause for as long as `work` takes. Gives the number of writes, and the errors of those that failed. */
export async function underWrites(write: (count: number) => Promise<unknown>, work: () => Promise<unknown>) {
  const failures: string[] = [];
  let writes = 0;
  let isWorking = true;
  const writer = async () => {
    while (isWorking) {
      await write(++writes).catch((error) => failures.push(error.message));
      await sleep(20);
    }
  };
  const writers = [writer(), writer()];
  try {
    await work();
  } finally {
    isWorking = false;
    await Promise.all(writers);
  }
  return { writes, failures };
}
