import type { KubeObject } from '../../../model/object.ts';
import type { Dogu, DoguSet } from '../dogu-set.ts';
import { componentLabel, type DoguRef, gatewayName, kinds, metadataFor } from '../names.ts';

type Labels = Record<string, string>;

const podsOf = (dogu: string): Labels => ({ 'dogu.name': dogu });

function policy(dogu: DoguRef, suffix: string, to: Labels, from?: Labels, labels?: Labels): KubeObject {
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': dogu.namespace } };
  return {
    ...kinds.networkPolicy,
    metadata: metadataFor(dogu, `${dogu.name}-${suffix}`, labels),
    spec: {
      podSelector: { matchLabels: to },
      policyTypes: ['Ingress'],
      ...(from && { ingress: [{ from: [{ namespaceSelector, podSelector: { matchLabels: from } }] }] }),
    },
  };
}

export function networkPoliciesOf(set: DoguSet, dogu: Dogu): KubeObject[] {
  if (set.spec.networkPolicies === false) return [];
  const reachable = dogu.descriptor.dependencies.filter(
    ({ type, name }) => type === 'component' || (type === 'dogu' && name !== 'nginx' && name !== 'registrator'),
  );
  const policies = reachable.map(({ type, name }) => {
    const to = type === 'dogu' ? podsOf(name) : { [componentLabel]: name };
    return policy(dogu, `dependency-${type}-${name}`, to, podsOf(dogu.name), { 'k8s.cloudogu.com/dependency': name });
  });
  return [
    policy(dogu, 'deny-all', podsOf(dogu.name)),
    ...new Map(policies.map((it) => [it.metadata.name, it])).values(),
  ];
}

/** Admits the gateway, and anybody to the `open` ports. */
export function gatewayPolicyOf(dogu: DoguRef, open: { protocol: string; port: number }[] = []): KubeObject {
  const object = policy(dogu, 'ingress', podsOf(dogu.name), { [componentLabel]: gatewayName });
  const ports = [...new Map(open.map(({ protocol, port }) => [`${protocol} ${port}`, { protocol, port }])).values()];
  if (ports.length > 0) (object.spec as { ingress: object[] }).ingress.push({ ports });
  return object;
}

export function isPolicyOf(dogu: string, policyName: string): boolean {
  return new RegExp(`^${dogu}-(deny-all$|dependency-(dogu|component)-)`).test(policyName);
}
