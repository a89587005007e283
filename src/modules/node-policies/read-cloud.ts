import { groupBy } from '../../model/group-by.ts';
import type { ComputeApi } from './compute/api.ts';
import { ComputeError } from './compute/compute-error.ts';
import type { SecurityPolicy } from './security-policy.ts';
import { type Vm, type VmLocation, vmKey, zoneKey } from './vm.ts';

/** Present, absent (undefined), or unknown. */
export type ReadResult<T> = T | undefined | ComputeError;

/** For more VMs of one zone than this, a list is cheaper. */
const mostSingleReads = 5;

export function asUnknown(error: unknown): ComputeError {
  if (error instanceof ComputeError) return error;
  throw error;
}

/** By `vmKey`. */
export async function readVms(api: ComputeApi, locations: VmLocation[]): Promise<Map<string, ReadResult<Vm>>> {
  const zones = groupBy(locations, zoneKey);
  const readings = await Promise.all([...zones.values()].map((vms) => readZone(api, vms)));
  return new Map(readings.flat());
}

async function readZone(api: ComputeApi, vms: VmLocation[]): Promise<[string, ReadResult<Vm>][]> {
  if (vms.length <= mostSingleReads) {
    return Promise.all(vms.map(async (vm) => [vmKey(vm), await api.getVm(vm).catch(asUnknown)]));
  }
  const { project, zone } = vms[0] as VmLocation;
  // A cluster's VMs share the start of their names, which spares us the rest of the project.
  const listed = await api.listVms(project, zone, commonPrefix(vms.map(({ name }) => name))).catch(asUnknown);
  return vms.map((vm) => [vmKey(vm), listed instanceof ComputeError ? listed : listed.get(vm.name)]);
}

function commonPrefix(names: string[]): string {
  let prefix = names[0] ?? '';
  for (const name of names) while (!name.startsWith(prefix)) prefix = prefix.slice(0, -1);
  return prefix;
}

/** By path. */
export async function readPolicyTypes(
  api: ComputeApi,
  policies: SecurityPolicy[],
): Promise<Map<string, ReadResult<string>>> {
  const readings = policies.map(
    async (policy) => [policy.path, await api.getPolicy(policy).then((live) => live?.type, asUnknown)] as const,
  );
  return new Map(await Promise.all(readings));
}
