import { randomBytes } from 'node:crypto';
import { invalidField, notFound } from './refusal.ts';
import { defaultPriority, newFingerprint, type PolicyContent } from './security-policies.ts';

export const selfLinkPrefix = 'https://www.googleapis.com/compute/v1/';

export interface AccessConfig {
  type?: string;
  securityPolicy?: string;
}

export interface NetworkInterface {
  name?: string;
  accessConfigs?: AccessConfig[];
  ipv6AccessConfigs?: AccessConfig[];
}

export interface InstanceSpec {
  project: string;
  zone: string;
  name: string;
  labels?: Record<string, string>;
  /** Left out, there is one, with an external IPv4 address. */
  networkInterfaces?: NetworkInterface[];
}

export interface Instance extends Omit<InstanceSpec, 'project'> {
  kind: 'compute#instance';
  id: string;
  status: 'RUNNING';
  selfLink: string;
  networkInterfaces: NetworkInterface[];
}

export interface SecurityPolicySpec extends Partial<PolicyContent> {
  project: string;
  region: string;
  name: string;
  /** Left out, it is `CLOUD_ARMOR_NETWORK`. */
  type?: string;
}

export interface SecurityPolicy extends PolicyContent {
  name: string;
  region: string;
  type: string;
  fingerprint: string;
  labels?: Record<string, string>;
  labelFingerprint: string;
  kind: 'compute#securityPolicy';
  id: string;
  selfLink: string;
}

/** Ids are uint64, and so mostly beyond what a double holds. */
export const newId = (): string => randomBytes(8).readBigUInt64BE().toString();

export const accessConfigsOf = (nic: NetworkInterface): AccessConfig[] => [
  ...(nic.accessConfigs ?? []),
  ...(nic.ipv6AccessConfigs ?? []),
];

/** The VMs and security policies of every project, by path: `projects/P/zones/Z/instances/N`. */
export class Resources {
  readonly instances = new Map<string, Instance>();
  readonly securityPolicies = new Map<string, SecurityPolicy>();
  /** Whether a dual-stack interface shows its policy on its IPv6 address too. Google does not document that. */
  marksBothAddresses = true;

  /** Replaces a VM of the same name with a new incarnation, as an instance group does. */
  addInstance({ project, zone, name, labels, networkInterfaces }: InstanceSpec): Instance {
    const path = `projects/${project}/zones/${zone}/instances/${name}`;
    const nics = structuredClone(networkInterfaces) ?? [{ accessConfigs: [{ type: 'ONE_TO_ONE_NAT' }] }];
    const instance: Instance = {
      kind: 'compute#instance',
      id: newId(),
      name,
      zone: `${selfLinkPrefix}projects/${project}/zones/${zone}`,
      status: 'RUNNING',
      labels,
      networkInterfaces: nics.map((nic, index) => ({ name: `nic${index}`, ...nic })),
      selfLink: selfLinkPrefix + path,
    };
    this.instances.set(path, instance);
    return instance;
  }

  addSecurityPolicy({
    project,
    region,
    name,
    type = 'CLOUD_ARMOR_NETWORK',
    rules,
    ...settings
  }: SecurityPolicySpec): SecurityPolicy {
    const path = `projects/${project}/regions/${region}/securityPolicies/${name}`;
    const policy: SecurityPolicy = {
      kind: 'compute#securityPolicy',
      id: newId(),
      name,
      type,
      ...settings,
      rules: rules?.length ? rules : [{ priority: defaultPriority, action: 'allow' }],
      fingerprint: newFingerprint(),
      labelFingerprint: newFingerprint(),
      region: `${selfLinkPrefix}projects/${project}/regions/${region}`,
      selfLink: selfLinkPrefix + path,
    };
    this.securityPolicies.set(path, policy);
    return policy;
  }

  /** Refuses at once what Compute Engine would, and returns the change for the operation to make. */
  preparePolicyChange(instance: Instance, url: string, interfaces: string[]): () => void {
    const policy = url === '' ? undefined : this.#policyFor(instance, url);
    if (interfaces.length === 0) invalidField('resource.networkInterfaces', 'At least one must be named.');
    const configs = interfaces.flatMap((name) => {
      const found = accessConfigsOf(instance.networkInterfaces.find((nic) => nic.name === name) ?? {});
      if (found.length === 0) invalidField('resource.networkInterfaces', `${name} has no access config.`);
      return this.marksBothAddresses ? found : found.slice(0, 1);
    });
    return () => {
      for (const config of configs) config.securityPolicy = policy?.selfLink;
    };
  }

  #policyFor(instance: Instance, url: string): SecurityPolicy {
    const path = url.slice(url.indexOf('projects/'));
    const policy = this.securityPolicies.get(path) ?? notFound(url);
    if (policy.type !== 'CLOUD_ARMOR_NETWORK') invalidField('resource.securityPolicy', 'It is no network policy.');
    if (!instance.zone.includes(`/zones/${policy.region.split('/').at(-1)}-`)) {
      invalidField('resource.securityPolicy', 'It is not in the region of the instance.');
    }
    return policy;
  }
}
