import { TrimtabError } from '../../model/problem.ts';

export interface SecurityPolicy {
  project: string;
  region: string;
  name: string;
  /** The one spelling that trimtab compares, shows and records. */
  path: string;
}

const host = /^((https:)?\/\/)?(www|compute)\.googleapis\.com/;
const regional =
  /^\/?(?:compute\/(?:v1|beta|alpha)\/)?(projects\/([a-z\d][-a-z\d.:]*)\/regions\/([-a-z\d]+)\/securityPolicies\/([a-z][-a-z\d]*))\/?$/;
const form = 'projects/PROJECT/regions/REGION/securityPolicies/NAME';

function match(url: string): SecurityPolicy | undefined {
  const [, path, project = '', region = '', name = ''] = regional.exec(url.trim().replace(host, '')) ?? [];
  return path === undefined ? undefined : { project, region, name, path };
}

export function parseSecurityPolicy(url: string): SecurityPolicy {
  const policy = match(url);
  if (!policy && url.includes('global/securityPolicies/')) {
    throw new TrimtabError(`"${url}" is a global policy, and VMs take only regional ones.`, `Write ${form}.`);
  }
  if (!policy) throw new TrimtabError(`"${url}" is not the URL of a security policy.`, `Write ${form}.`);
  if (/^\d+$/.test(policy.project)) {
    // VMs name their policy by project id, so the number would never compare equal.
    throw new TrimtabError(`"${url}" names its project by number.`, "Use the project's id.");
  }
  if (/-[a-z]$/.test(policy.region)) {
    throw new TrimtabError(`${policy.region} is a zone.`, `Name its region, ${regionOf(policy.region)}.`);
  }
  return policy;
}

/** For what a VM carries, which may be anything. */
export function normalizePolicyUrl(url: string): string {
  return match(url)?.path ?? url;
}

export function regionOf(zone: string): string {
  return zone.slice(0, zone.lastIndexOf('-'));
}
