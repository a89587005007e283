export type VmLocation = { project: string; zone: string; name: string };

/** The policy on each external address of an interface, IPv4 and IPv6; null where there is none. */
export type AddressPolicies = (string | null)[];

export interface Vm {
  /** Instance groups reuse names, so only this tells a VM from the one that it replaced. */
  id: string;
  interfaces: Record<string, AddressPolicies>;
}

const providerId = /^gce:\/\/([a-z\d][-a-z\d.:]*)\/([a-z\d]+(?:-[a-z\d]+)+)\/([a-z][-a-z\d]*)$/;

/** Undefined for a node that is not on Compute Engine. */
export function locate(id: string): VmLocation | undefined {
  const [, project = '', zone = '', name] = providerId.exec(id) ?? [];
  return name === undefined ? undefined : { project, zone, name };
}

export const zoneKey = ({ project, zone }: VmLocation): string => `${project}/${zone}`;
export const vmKey = (vm: VmLocation): string => `${zoneKey(vm)}/${vm.name}`;
export const interfaceKey = (vm: VmLocation, nic: string): string => `${vmKey(vm)}/${nic}`;

export function parseInterfaceKey(key: string): { vm: VmLocation; nic: string } {
  const [project = '', zone = '', name = '', nic = ''] = key.split('/');
  return { vm: { project, zone, name }, nic };
}

export function policiesIn(carried: AddressPolicies): string[] {
  return [...new Set(carried.filter((policy) => policy !== null))];
}

/**
 * Whether the interface has `policy` and no other, or with null, none. A policy is set on the whole interface, and
 * Google does not say on which addresses of a dual-stack one it then shows, so one of them is enough.
 */
export function carriesOnly(carried: AddressPolicies, policy: string | null): boolean {
  return carried.every((its) => its === policy || its === null) && (policy === null || carried.includes(policy));
}
