import type { KubeObject } from '../../../model/object.ts';
import type { Route } from '../builtin/service.ts';
import type { Descriptor, ExposedPort } from '../descriptor.ts';
import { type DoguRef, kinds, routesLabel, sharedNames } from '../names.ts';
import { portName } from '../tasks/network.ts';
import { type Path, pathsOf } from './paths.ts';
import type { Router } from './router.ts';

export const routingKinds = ['exposition', 'middleware', 'ingress', 'service', 'menuEntry'] as const;
export type RoutingKind = (typeof routingKinds)[number];

/** All that the objects depend on, but for the image's routes. */
export type Routing = { router: Router; exposedPorts: ExposedPort[]; menu?: Descriptor['menu'] };

function objectOf(kind: RoutingKind, dogu: DoguRef, name: string, spec: object, annotations = {}): KubeObject {
  const metadata = { namespace: dogu.namespace, name, labels: { app: 'ces', [routesLabel]: dogu.name }, annotations };
  return { ...kinds[kind], metadata, spec } as KubeObject;
}

/** What brings traffic from outside to the dogu's Service, and its entry in the Warp menu. */
export function routingObjectsOf(
  dogu: DoguRef,
  routes: Route[],
  { router, exposedPorts, menu }: Routing,
): KubeObject[] {
  const objects: KubeObject[] = [];
  if (router.mode === 'exposition' && routes.length + exposedPorts.length > 0) {
    objects.push(expositionOf(dogu, pathsOf(dogu.name, routes), exposedPorts));
  }
  if (router.mode === 'ingress') {
    const paths = pathsOf(dogu.name, routes).filter(({ regex }) => !regex || router.canRewrite);
    objects.push(...paths.flatMap((path) => ingressOf(dogu, path, router)));
    if (exposedPorts.length > 0) objects.push(exposingServiceOf(dogu, exposedPorts, router));
  }
  if (menu) {
    const cut = (text: string): string => [...text].slice(0, 50).join('');
    const displayName = { de: cut(menu.title), en: cut(menu.title) };
    const spec = { displayName, category: cut(menu.category), path: `/${dogu.name}`, disabled: false };
    objects.push(objectOf('menuEntry', dogu, dogu.name, spec));
  }
  return objects;
}

function expositionOf(dogu: DoguRef, paths: Path[], ports: ExposedPort[]): KubeObject {
  const service = dogu.name;
  const entriesFor = (protocol: string): object[] =>
    ports
      .filter((port) => port.protocol === protocol)
      .map((port) => ({ name: portName(port), service, port: port.container, requestedExternalPort: port.host }));
  const http = paths.map(({ regex, ...path }) => ({ ...path, service, rewrite: regex && { regex } }));
  const lists = Object.entries({ http, tcp: entriesFor('tcp'), udp: entriesFor('udp') });
  return objectOf('exposition', dogu, dogu.name, Object.fromEntries(lists.filter(([, list]) => list.length > 0)));
}

/** One for each path, since a rewrite holds for a whole Ingress. */
function ingressOf(dogu: DoguRef, { name: route, port, path, regex }: Path, router: Router): KubeObject[] {
  const { host, ingressClassName, ingressAnnotations } = router;
  const name = route === dogu.name ? route : `${dogu.name}-${route}`;
  const backend = { service: { name: dogu.name, port: { number: port } } };
  const spec = {
    ingressClassName,
    tls: host && [{ hosts: [host], secretName: sharedNames.certificate }],
    rules: [{ host, http: { paths: [{ path, pathType: 'Prefix', backend }] } }],
  };
  if (!regex) return [objectOf('ingress', dogu, name, spec, ingressAnnotations)];

  const key = 'traefik.ingress.kubernetes.io/router.middlewares';
  const chain = [ingressAnnotations?.[key], `${dogu.namespace}-${name}-rewrite@kubernetescrd`].filter(Boolean).join();
  const replacePathRegex = { regex: regex.pattern, replacement: regex.replacement };
  return [
    objectOf('middleware', dogu, `${name}-rewrite`, { replacePathRegex }),
    objectOf('ingress', dogu, name, spec, { ...ingressAnnotations, [key]: chain }),
  ];
}

function exposingServiceOf(dogu: DoguRef, ports: ExposedPort[], { serviceType }: Router): KubeObject {
  return objectOf('service', dogu, `${dogu.name}-exposed`, {
    type: serviceType,
    selector: { 'dogu.name': dogu.name },
    ports: ports.map((port) => ({
      name: portName(port),
      protocol: port.protocol.toUpperCase(),
      port: port.host,
      targetPort: port.container,
    })),
  });
}
