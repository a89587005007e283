import type { Discovery } from '../../../kube/discovery.ts';
import type { Entries } from '../config/document.ts';
import type { Deployment } from '../ecosystem.ts';
import { componentLabel, gatewayName, keyTo, kinds } from '../names.ts';
import { type DeclaredNamespace, type DoguNamespace, manifestAt } from '../namespace.ts';

/** Which of the kinds for routing the cluster has. */
export type Served = Record<'exposition' | 'middleware' | 'menuEntry', boolean>;

/** How the namespace's dogus are reached. */
export type Router = {
  mode: 'exposition' | 'ingress' | 'none';
  /** Cloudogu's gateway has the certificate, and answers for every host. */
  hasGateway: boolean;
  host?: string;
  ingressClassName?: string;
  ingressAnnotations?: Record<string, string>;
  serviceType: string;
  /** An Ingress cannot rewrite a path by itself. Traefik's Middleware can. */
  canRewrite: boolean;
};

export function servedIn(discovery: Discovery): Served {
  const serves = (kind: keyof Served): boolean => discovery.findAnyVersion(kinds[kind]) !== undefined;
  return { exposition: serves('exposition'), middleware: serves('middleware'), menuEntry: serves('menuEntry') };
}

export function gatewayOf({ live }: DoguNamespace): Deployment | undefined {
  return [...live.deployment.values()].find(
    ({ metadata, spec }) =>
      metadata.name === gatewayName || spec.template.metadata?.labels?.[componentLabel] === gatewayName,
  );
}

export function routerOf(ns: DeclaredNamespace, global: Entries): Router {
  const {
    mode = 'auto',
    ingressClassName,
    ingressAnnotations,
    serviceType = 'LoadBalancer',
  } = ns.set.spec.routing ?? {};
  const gatewayClass = 'k8s-ecosystem-ces-service';
  const isThere = !!(gatewayOf(ns) ?? manifestAt(ns.context, keyTo('component', ns.namespace, gatewayName)));
  const hasGateway = ingressClassName ? ingressClassName === gatewayClass : isThere;
  const fqdn = global.get('fqdn')?.toLowerCase() ?? '';
  // An Ingress takes no address for a host.
  const isHost = /^[a-z0-9.-]*[a-z][a-z0-9.-]*$/.test(fqdn);
  return {
    mode: mode !== 'auto' ? mode : ns.served.exposition ? 'exposition' : 'ingress',
    hasGateway,
    host: isHost && !hasGateway ? fqdn : undefined,
    ingressClassName: ingressClassName ?? (hasGateway ? gatewayClass : undefined),
    ingressAnnotations,
    serviceType,
    canRewrite: ns.served.middleware,
  };
}
