import type { ImageConfig } from '../../../kube/image-registry.ts';
import type { KubeObject } from '../../../model/object.ts';
import { TrimtabError } from '../../../model/problem.ts';
import type { ExposedPort } from '../descriptor.ts';
import { Fields } from '../descriptor-fields.ts';
import { type DoguRef, kinds, metadataFor } from '../names.ts';
import type { Router } from '../routing/router.ts';
import { gatewayPolicyOf } from './network-policies.ts';

type Port = { name: string; port: number; protocol: string };
/** Requests for `location` go to `pass`. */
export type Route = { name: string; port: number; location: string; pass: string; rewrite?: string };

/** What an image says of its network. */
export type Endpoints = { ports: Port[]; routes: Route[] };

const annotationPrefix = 'k8s-dogu-operator.cloudogu.com/';
const absolute = (path: string): string => (path.startsWith('/') ? path : `/${path}`);

/** From the form `8080/tcp`. */
function portOf(exposed: string): Port {
  const [port = '', protocol = 'tcp'] = exposed.toLowerCase().split('/');
  return {
    name: protocol === 'tcp' ? port : `${port}-${protocol}`,
    port: Number(port),
    protocol: protocol.toUpperCase(),
  };
}

export function endpointsOf(dogu: string, { ExposedPorts, Env, Labels }: ImageConfig): Endpoints {
  const ports = Object.keys(ExposedPorts ?? {})
    .map(portOf)
    .sort((left, right) => left.port - right.port || left.name.length - right.name.length);
  const environment = (Env ?? []).map((line) => line.split(/=(.*)/s, 2) as [string, string]);
  const variables = new Map([...environment, ...Object.entries(Labels ?? {})]);

  const routes = ports.flatMap(({ port, protocol }): Route[] => {
    const both = (name: string): string[] =>
      [`SERVICE_${port}_${name}`, `SERVICE_${name}`].flatMap((it) => variables.get(it) || []);
    const tags = both('TAGS').flatMap((list) => list.toLowerCase().split(','));
    if (protocol !== 'TCP' || !tags.includes('webapp')) return [];
    const [name = dogu] = both('NAME');
    const [location = name, pass = name] = [both('LOCATION')[0], both('PASS')[0]];
    return [{ name, port, location: absolute(location), pass: absolute(pass), rewrite: both('REWRITE')[0] }];
  });
  return { ports, routes: [...routes, ...additionalRoutes(dogu, variables.get('SERVICE_ADDITIONAL_SERVICES'), ports)] };
}

function additionalRoutes(dogu: string, json: string | undefined, ports: Port[]): Route[] {
  try {
    return new Fields({ routes: JSON.parse(json || '[]') }).objects('routes').map((route) => ({
      name: route.required('name'),
      port: route.port('port', ports[0]?.port),
      location: absolute(route.text('location') ?? ''),
      pass: absolute(route.text('pass') ?? ''),
      rewrite: route.text('rewrite'),
    }));
  } catch (cause) {
    throw new TrimtabError(`SERVICE_ADDITIONAL_SERVICES in the image of ${dogu} is no list of routes.`, undefined, {
      cause,
    });
  }
}

export type Exposure = {
  exposedPorts: ExposedPort[];
  networkPolicies: boolean;
  router?: Pick<Router, 'mode' | 'hasGateway'>;
};

/** The objects that depend on the image. One that exposes no port gets no Service, as it could have no address. */
export function networkOf(
  dogu: DoguRef,
  { ports, routes }: Endpoints,
  exposure: Exposure,
): { service?: KubeObject; policy?: KubeObject } {
  const { exposedPorts, router } = exposure;
  const exposed = exposedPorts.map(({ protocol, container, host }) => ({
    protocol,
    port: container,
    targetPort: host,
  }));
  // The keys are listed because a record keeps no order, and the text must come out the same each time.
  const keys = ['name', 'protocol', 'port', 'targetPort', 'location', 'pass', 'rewrite'];
  const annotations = {
    ...(routes.length > 0 && { [`${annotationPrefix}ces-services`]: JSON.stringify(routes, keys) }),
    ...(exposed.length > 0 && { [`${annotationPrefix}ces-exposed-ports`]: JSON.stringify(exposed, keys) }),
  };
  const hasExposition = router?.mode === 'exposition';
  const inner = exposedPorts.map(({ protocol, container }) => portOf(`${container}/${protocol}`));
  // An Exposition reaches a port only through this Service, and the image need not list it.
  const served = [...new Map([...ports, ...(hasExposition ? inner : [])].map((it) => [it.name, it])).values()];
  const service = {
    ...kinds.service,
    // With both, service discovery would see two claims to each port.
    metadata: { ...metadataFor(dogu), annotations: hasExposition ? {} : annotations },
    spec: {
      type: 'ClusterIP',
      selector: { 'dogu.name': dogu.name },
      ports: served.map((it) => ({ ...it, targetPort: it.port })),
    },
  };
  // Neither a load balancer nor an unknown ingress controller can be named in a policy. What they publish is open anyway.
  const open =
    router?.mode === 'ingress'
      ? [...(router.hasGateway ? [] : routes.map(({ port }) => portOf(`${port}`))), ...inner]
      : [];
  const isReached = routes.length + open.length > 0 || (hasExposition && inner.length > 0);
  return {
    service: served.length > 0 ? service : undefined,
    policy: exposure.networkPolicies && isReached ? gatewayPolicyOf(dogu, open) : undefined,
  };
}

export function isRoutingAnnotation(key: string): boolean {
  return key.startsWith(`${annotationPrefix}ces-`);
}

/** The part of a Service or NetworkPolicy that trimtab sets, in a form that is the same for live and generated ones. */
export function essenceOf(object: KubeObject | undefined): unknown {
  if (!object) return undefined;
  const { type, selector, ports, podSelector, ingress } = object.spec as Record<string, unknown>;
  const annotations = Object.entries(object.metadata.annotations ?? {}).filter(([key]) => isRoutingAnnotation(key));
  return {
    annotations: annotations.length > 0 ? Object.fromEntries(annotations) : undefined,
    type,
    selector,
    ports,
    podSelector,
    ingress,
  };
}
