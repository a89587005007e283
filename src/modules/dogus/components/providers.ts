import { objectsAt, valueAt } from '../../../model/json.ts';
import type { Descriptor } from '../descriptor.ts';
import { keyTo, operatorName, providerLabel } from '../names.ts';
import { type DoguNamespace, manifestAt } from '../namespace.ts';
import { type ExecPod, execPodResources } from '../tasks/pods.ts';

const operatorLabel = 'app.kubernetes.io/name';

/** The dogu can do without the component, and neither the cluster nor the repository has it. */
export function isOptionalAndAbsent(ns: DoguNamespace, { dependencies }: Descriptor, component: string): boolean {
  const listed = dependencies.filter(({ name }) => name === component);
  const isProvided = [...ns.live.service.values()].some(
    ({ metadata }) => metadata.labels?.[providerLabel] === component,
  );
  const isDeclared = manifestAt(ns.context, keyTo('component', ns.namespace, component));
  return listed.length > 0 && listed.every(({ optional }) => optional) && !isProvided && !isDeclared;
}

/** A pod to ask from, where a component may admit only the operator's pods, as k8s-prometheus does. */
export function relayFor({ live, set, components }: DoguNamespace, component: string): ExecPod | undefined {
  const admitsOperator = [...live.networkPolicy.values()]
    .flatMap((policy) => objectsAt(policy, 'spec', 'ingress'))
    .flatMap((rule) => objectsAt(rule, 'from'))
    .some((peer) => valueAt(peer, ['podSelector', 'matchLabels', operatorLabel]) === operatorName);
  // The policies of one that this plan installs are not known yet.
  if (!set || (!admitsOperator && !components.some(({ chart }) => chart === component))) return undefined;
  return {
    image: set.initImage,
    pullSecret: set.pullSecret,
    suffix: `account-${component}`,
    labels: { [operatorLabel]: operatorName },
    securityContext: {
      runAsUser: 65534,
      runAsNonRoot: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
      seccompProfile: { type: 'RuntimeDefault' },
    },
    resources: execPodResources,
  };
}
