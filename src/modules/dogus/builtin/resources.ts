import type { V1ResourceRequirements } from '@kubernetes/client-node';
import { TrimtabError } from '../../../model/problem.ts';
import type { Descriptor } from '../descriptor.ts';

const resourceKey = /^container_config\/(memory|cpu_core|storage)_(limit|request)$/;
const resourceNames = { memory: 'memory', cpu_core: 'cpu', storage: 'ephemeral-storage' };
const binaryUnits: Record<string, string> = { b: '', k: 'Ki', m: 'Mi', g: 'Gi' };

export function isResourceKey(key: string): boolean {
  return resourceKey.test(key);
}

/** In a dogu's configuration, `m` is mebibytes, except for CPU. */
export function quantityOf(key: string, value: string): string | undefined {
  if (key.includes('cpu')) return /^(\d*\.)?\d+m?$/.test(value) ? value : undefined;
  const [, amount, unit = 'b'] = value.match(/^(\d+(?:\.\d+)?)([bkmg])?$/) ?? [];
  return amount && amount + binaryUnits[unit];
}

export function resourcesOf(
  { name, settings }: Descriptor,
  config: ReadonlyMap<string, string>,
): V1ResourceRequirements {
  const resources: V1ResourceRequirements = {};
  for (const [resource, kubernetesName] of Object.entries(resourceNames)) {
    for (const bound of ['limit', 'request'] as const) {
      const key = `container_config/${resource}_${bound}`;
      const value = config.get(key) || settings.find((setting) => setting.key === key)?.default;
      if (!value) continue;
      const quantity = quantityOf(key, value);
      if (!quantity)
        throw new TrimtabError(`${key} of ${name} is "${value}", which is no quantity.`, 'Set it in config.');
      resources[`${bound}s`] = { ...resources[`${bound}s`], [kubernetesName]: quantity };
    }
  }
  return resources;
}
