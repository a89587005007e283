import { describe } from '../../model/object.ts';
import type { Risk } from '../../model/plan.ts';
import { matchesSelector } from '../../model/selector.ts';
import { type Mode, namespaceFilter, type Scope } from '../../model/settings.ts';
import type { Backend } from './backend.ts';
import type { Registration } from './registration.ts';
import type { KnownResource } from './resources.ts';
import { clusterScopedIn, matches, type Rule } from './rules.ts';
import { requirementsOf, selects } from './scope.ts';

/** What must pass admission before a lost pod is back in service. */
const podRequests = [
  ['CREATE', 'pods'],
  ['CREATE', 'pods/binding'],
  ['UPDATE', 'pods/status'],
] as const;

/** Match conditions are not evaluated here, so they never count as sparing the backend. */
export function lockOutRisks(
  { spec, defaults }: Registration,
  rules: Rule[],
  { service, selector, workloads }: Backend,
  scope: Scope,
  namespaceLabels?: Record<string, string>,
): Risk[] {
  const namespace = service.namespace as string;
  if (defaults || spec.failurePolicy === 'Ignore' || !namespaceFilter(scope)(namespace)) return [];
  if (!selects(requirementsOf(spec, scope), namespace, namespaceLabels)) return [];

  const isSelected = (labels: Record<string, string> | undefined): boolean =>
    matchesSelector(spec.objectSelector, labels);
  // Of pods that the repository does not declare, only the labels in the Service's selector are known.
  const mayBeSelected = (): boolean =>
    Object.entries(selector ?? {}).every(([key, value]) => {
      const { matchLabels = {}, matchExpressions = [] } = spec.objectSelector ?? {};
      const onKey = { matchExpressions: matchExpressions.filter((one) => one.key === key) };
      return (matchLabels[key] ?? value) === value && matchesSelector(onKey, { [key]: value });
    });
  const selectsPods = workloads.length > 0 ? workloads.some(({ podLabels }) => isSelected(podLabels)) : mayBeSelected();
  const blocked = podRequests.find(
    ([operation, resource]) =>
      // A binding is an object of its own, with no labels.
      matches(rules, operation, '', resource) && (resource === 'pods/binding' ? isSelected({}) : selectsPods),
  );
  if (!blocked) return [];
  const detail = `it intercepts ${blocked.join(' of ')} behind ${describe(service)}, which could then never start again`;
  return [{ type: 'intercepts-own-backend', detail }];
}

export function ruleRisks(rules: Rule[], resources: KnownResource[], mode: Mode): Risk[] {
  const on = (group: string): Rule[] =>
    rules.filter(({ apiGroups }) => apiGroups.some((one) => one.toLowerCase() === group));
  const ofAdmission = on('admissionregistration.k8s.io').flatMap((rule) => rule.resources);
  const found: [type: string, what: string[]][] = [
    ['intercepts-all-groups', on('*').map(() => 'every API group')],
    ['intercepts-olm', on('operators.coreos.com').map(() => 'operators.coreos.com')],
    ['intercepts-webhooks', ofAdmission.filter((name) => /^\*|webhookconfiguration/i.test(name))],
    ['intercepts-cluster-scoped', mode === 'AllNamespaces' ? [] : clusterScopedIn(rules, resources)],
  ];
  return found
    .filter(([, what]) => what.length > 0)
    .map(([type, what]) => ({ type, detail: `it has rules on ${[...new Set(what)].join(', ')}` }));
}
