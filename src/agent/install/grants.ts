import type { KubeClient } from '../../kube/client.ts';
import { valueAt } from '../../model/json.ts';
import type { PolicyRule } from '../../model/policy-rule.ts';
import { readRecord } from '../../state/record.ts';
import type { InstallationRef } from '../../state/stored.ts';
import { keyOfPermission, type Permission, spread } from './rbac.ts';
import { findRbac } from './removal.ts';

/** Rights that were granted for a commit which the agent did not follow yet, as a pull request's is. */
export interface Grant {
  revision: string;
  at: string;
  permissions: Permission[];
}

/** A squash leaves no trace of the commit, and a closed pull request none at all. */
const grantLifetime = 30 * 24 * 3_600_000;

export interface Checkout {
  revision: string;
  /** It is what the agent follows, so what it does not need, the agent does not need. */
  isFollowed: boolean;
  contains(commit: string): Promise<boolean>;
}

export interface Rights {
  permissions: Permission[];
  granted: Permission[];
  removed: Permission[];
  grants: Grant[];
}

/** What the agent's roles are to hold once the rights that a checkout needs have been granted. */
export async function nextRights(
  client: KubeClient,
  installationRef: InstallationRef,
  needed: Permission[],
  checkout: Checkout,
): Promise<Rights> {
  const [current, recorded = []] = await Promise.all([
    currentPermissions(client, installationRef, needed),
    readRecord<Grant[]>(client, installationRef, 'grants'),
  ]);
  const grants: Grant[] = [];
  for (const grant of recorded) {
    const isOver = Date.now() - Date.parse(grant.at) > grantLifetime || (await checkout.contains(grant.revision));
    if (!isOver || !checkout.isFollowed) grants.push(grant);
  }
  const lent = grants.flatMap(({ permissions }) => permissions);
  const permissions = union(needed, checkout.isFollowed ? lent : current);
  const own = checkout.isFollowed ? [] : without(needed, without(current, lent));
  return {
    permissions,
    granted: without(permissions, current),
    removed: without(current, permissions),
    grants: [
      ...grants.filter(({ revision }) => own.length === 0 || revision !== checkout.revision),
      ...(own.length > 0 ? [{ revision: checkout.revision, at: new Date().toISOString(), permissions: own }] : []),
    ],
  };
}

async function currentPermissions(
  client: KubeClient,
  ref: InstallationRef,
  needed: Permission[],
): Promise<Permission[]> {
  const namespaces = [ref.namespace, ...needed.flatMap(({ namespace }) => namespace ?? [])];
  const roles = (await findRbac(client, ref, namespaces)).filter(({ kind }) => kind.endsWith('Role'));
  const held = roles.map(async (role) => {
    const rules = (valueAt(await client.get(role), ['rules']) ?? []) as unknown as Partial<PolicyRule>[];
    return rules.flatMap((rule) => spread({ apiGroups: [], resources: [], verbs: [], ...rule }, role.namespace));
  });
  return (await Promise.all(held)).flat();
}

function without(all: Permission[], others: Permission[]): Permission[] {
  const keys = new Set(others.map(keyOfPermission));
  return all.filter((one) => !keys.has(keyOfPermission(one)));
}

function union(one: Permission[], other: Permission[]): Permission[] {
  const byKey = new Map([...one, ...other].map((permission) => [keyOfPermission(permission), permission]));
  return [...byKey.keys()].sort().map((key) => byKey.get(key) as Permission);
}
