import { agentName } from '../../model/agent.ts';
import { groupBy } from '../../model/group-by.ts';
import type { KubeObject } from '../../model/object.ts';
import type { PolicyRule } from '../../model/policy-rule.ts';
import type { Scope } from '../../model/settings.ts';

export const rbacVersion = 'rbac.authorization.k8s.io/v1';

/** One verb on one resource, in one namespace or with none across the cluster. */
export interface Permission {
  namespace?: string;
  group: string;
  resource: string;
  verb: string;
  name?: string;
}

/** Undefined stands for the whole cluster. */
export function namespacesOf(where: PolicyRule['where'], scope: Scope): (string | undefined)[] {
  if (where === 'targets' && scope.mode !== 'AllNamespaces') return scope.targetNamespaces;
  return [where === 'own' ? scope.namespace : typeof where === 'object' ? where.namespace : undefined];
}

export function keyOfPermission({ namespace, group, resource, verb, name }: Permission): string {
  return [namespace, group, resource, verb, name].join(' ');
}

export function spread(
  { apiGroups, resources, verbs, resourceNames }: Rule,
  namespace: string | undefined,
): Permission[] {
  const names = resourceNames ?? [undefined];
  return apiGroups.flatMap((group) =>
    resources.flatMap((resource) =>
      verbs.flatMap((verb) => names.map((name) => ({ namespace, group, resource, verb, name }))),
    ),
  );
}

export function permissionsOf(rights: PolicyRule[], scope: Scope): Permission[] {
  const spreadOut = rights.flatMap((rule) => namespacesOf(rule.where, scope).flatMap((place) => spread(rule, place)));
  const all = new Map(spreadOut.map((one) => [keyOfPermission(one), one]));
  const hasEverything = (namespace: string | undefined): boolean =>
    all.has(keyOfPermission({ namespace, group: '*', resource: '*', verb: '*' }));
  const isImplied = (one: Permission): boolean =>
    (one.verb !== '*' && (hasEverything(one.namespace) || hasEverything(undefined))) ||
    (one.name !== undefined && all.has(keyOfPermission({ ...one, name: undefined }))) ||
    (one.namespace !== undefined && all.has(keyOfPermission({ ...one, namespace: undefined })));
  return [...all.keys()].sort().flatMap((key) => [all.get(key) as Permission].filter((one) => !isImplied(one)));
}

/** A Role and its binding for each namespace, and a ClusterRole only if something needs one. */
export function rbacObjects(installation: string, scope: Scope, all: Permission[]): KubeObject[] {
  const name = agentName(installation);
  return [...groupBy(all, ({ namespace }) => namespace ?? '')].flatMap(([place, permissions]) => {
    const kind = place ? 'Role' : 'ClusterRole';
    const metadata = { name, ...(place && { namespace: place }) };
    return [
      { apiVersion: rbacVersion, kind, metadata, rules: rulesOf(permissions) },
      {
        apiVersion: rbacVersion,
        kind: `${kind}Binding`,
        metadata,
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind, name },
        subjects: [{ kind: 'ServiceAccount', namespace: scope.namespace, name }],
      },
    ];
  });
}

type Rule = Omit<PolicyRule, 'where'>;

/** The same permissions in few rules. Two rules are joined only when they differ in a single list. */
export function rulesOf(permissions: Permission[]): Rule[] {
  let rules = permissions.map(
    ({ group, resource, verb, name }): Rule => ({
      apiGroups: [group],
      resources: [resource],
      verbs: [verb],
      ...(name !== undefined && { resourceNames: [name] }),
    }),
  );
  for (const field of ['verbs', 'resourceNames', 'resources'] as const) {
    const alike = groupBy(rules, (rule) => JSON.stringify({ ...rule, [field]: field in rule }));
    rules = [...alike.values()].map((group) => {
      const first = group[0] as Rule;
      return first[field] ? { ...first, [field]: group.flatMap((rule) => rule[field] ?? []) } : first;
    });
  }
  return rules;
}
