import { type Condition, explain } from '../../../health/conditions.ts';
import { objectsAt, valueAt } from '../../../model/json.ts';
import type { KubeObject } from '../../../model/object.ts';
import type { Dogu } from '../dogu-set.ts';
import type { DeclaredNamespace } from '../namespace.ts';
import { recall } from '../records.ts';
import { routingObjectsOf } from './objects.ts';
import { pathsOf } from './paths.ts';
import { liveRoutes } from './plan.ts';
import { gatewayOf, type Router } from './router.ts';

/** Why a dogu with web routes or exposed ports cannot be reached from outside. */
export function whyUnreachable(ns: DeclaredNamespace, dogu: Dogu, router: Router): string | undefined {
  const { image, ports: exposedPorts } = dogu.descriptor;
  const { routes = [] } = recall(ns.context.records, dogu, 'image', image) ?? {};
  if (router.mode === 'ingress' && !router.canRewrite) {
    const lost = pathsOf(dogu.name, routes).find(({ regex }) => regex);
    if (lost) return `${lost.path} must be rewritten, which takes Expositions or Traefik`;
  }
  const live = liveRoutes(ns);
  return routingObjectsOf(dogu, routes, { router, exposedPorts })
    .map(({ kind, metadata: { name } }) => {
      const object = live.find((one) => one.kind === kind && one.metadata.name === name);
      const fault = object ? faultOf(ns, object, router) : 'does not exist';
      return fault && `${kind} ${name} ${fault}`;
    })
    .find(Boolean);
}

function faultOf(ns: DeclaredNamespace, object: KubeObject, { hasGateway }: Router): string | undefined {
  const hasAddress = objectsAt(object, 'status', 'loadBalancer', 'ingress').length > 0;
  switch (object.kind) {
    case 'Exposition': {
      const conditions = objectsAt(object, 'status', 'conditions') as unknown as Condition[];
      if (conditions.length === 0)
        return 'is not taken up: turn on discoverExpositionCR in k8s-service-discovery, or set routing.mode to ingress';
      // Conditions for the protocols that it lacks may stay unknown.
      const unmet =
        conditions.find(({ status }) => status === 'False') ??
        conditions.find(({ type, status }) => status !== 'True' && /^(Valid|Ready|IngressesReady)$/.test(type));
      return unmet && `is not ready: ${explain(unmet)}`;
    }
    case 'Ingress':
      // Cloudogu's gateway publishes no address.
      return hasAddress || (hasGateway && gatewayOf(ns)?.status?.availableReplicas)
        ? undefined
        : 'is served by no ingress controller';
    case 'Service':
      return hasAddress || valueAt(object, ['spec', 'type']) !== 'LoadBalancer' ? undefined : 'has no address';
    default:
      return undefined;
  }
}
