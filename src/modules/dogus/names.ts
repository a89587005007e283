/** The names that dogu images and Cloudogu's other components look for, and the few that trimtab adds. */
import { type KindRef, keyOf, type ObjectMeta, type ObjectRef } from '../../model/object.ts';

export const operatorName = 'k8s-dogu-operator';
/** The release of the operator whose work the builtin driver does. */
export const builtinOperatorVersion = '3.22.0';

/** Tasks write under this manager, so that the planner takes their fields for a controller's. */
export const taskManager = 'trimtab-dogus';

export const kinds = {
  configMap: { apiVersion: 'v1', kind: 'ConfigMap' },
  secret: { apiVersion: 'v1', kind: 'Secret' },
  service: { apiVersion: 'v1', kind: 'Service' },
  serviceAccount: { apiVersion: 'v1', kind: 'ServiceAccount' },
  claim: { apiVersion: 'v1', kind: 'PersistentVolumeClaim' },
  pod: { apiVersion: 'v1', kind: 'Pod' },
  deployment: { apiVersion: 'apps/v1', kind: 'Deployment' },
  networkPolicy: { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy' },
  dogu: { apiVersion: 'k8s.cloudogu.com/v2', kind: 'Dogu' },
  restart: { apiVersion: 'k8s.cloudogu.com/v2', kind: 'DoguRestart' },
  blueprint: { apiVersion: 'k8s.cloudogu.com/v3', kind: 'Blueprint' },
  ingress: { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress' },
  middleware: { apiVersion: 'traefik.io/v1alpha1', kind: 'Middleware' },
  exposition: { apiVersion: 'k8s.cloudogu.com/v1', kind: 'Exposition' },
  menuEntry: { apiVersion: 'k8s.cloudogu.com/v1', kind: 'WarpMenuEntry' },
  component: { apiVersion: 'k8s.cloudogu.com/v1', kind: 'Component' },
  blueprintMask: { apiVersion: 'k8s.cloudogu.com/v3', kind: 'BlueprintMask' },
  registration: { apiVersion: 'k8s.cloudogu.com/v1', kind: 'AuthRegistration' },
} satisfies Record<string, KindRef>;

export type Kind = keyof typeof kinds;

export const sharedNames = {
  globalConfig: 'global-config',
  certificate: 'ecosystem-certificate',
  health: `${operatorName}-dogu-health`,
  timezone: `${operatorName}-manager-config`,
  importerKey: 'ces-importer-public-key',
  gateway: 'k8s-ces-gateway-config',
  gatewaySeed: 'initial-exposed-ports-config',
} as const;

export const configName = (dogu: string): string => `${dogu}-config`;
export const specName = (dogu: string): string => `dogu-spec-${dogu}`;
export const registrationName = (dogu: string): string => `${dogu}-authregistration`;

export const typeLabel = 'k8s.cloudogu.com/type';
export const componentLabel = 'k8s.cloudogu.com/component.name';
/** On what routes to a dogu. With `dogu.name` in its place, service discovery would look for a Dogu resource. */
export const routesLabel = 'trimtab.dev/routes-to';
export const providerLabel = 'ces.cloudogu.com/serviceaccount-provider';
export const gatewayName = 'k8s-ces-gateway';

export const marks = {
  /** On a config object: the keys that the declaration set. */
  ownedKeys: 'trimtab.dev/config-keys',
  /** On the certificate's Secret: what trimtab has issued. */
  issued: 'trimtab.dev/self-signed',
  /** On an Ingress: the annotations that trimtab set. */
  ownedAnnotations: 'trimtab.dev/annotation-keys',
  /** On the gateway's ConfigMap: which dogu each port was opened for. */
  ownedPorts: 'trimtab.dev/exposed-ports',
  /** On what is left of a removed dogu: the version that its data belongs to. */
  keptVersion: 'trimtab.dev/kept-version',
  /** On a Deployment: a digest of its generated spec, which tells whether a plan replaces the pod. */
  rollout: 'trimtab.dev/rollout',
  /** On a pod template: a digest of what the dogu reads when it starts. */
  configuration: 'trimtab.dev/configuration',
  /** On a pod template: the versions of what it depends on. */
  dependencies: 'trimtab.dev/dependencies',
  /** On a pod template: the time zone, unless it is UTC. */
  timezone: 'trimtab.dev/timezone',
  restartedAt: 'k8s.cloudogu.com/restartedAt',
  wasRestored: 'wasRestored',
} as const;

/** A dogu, by where it runs and its simple name. */
export type DoguRef = { namespace: string; name: string };

export function refTo(kind: Kind, namespace: string, name: string): ObjectRef {
  return { ...kinds[kind], namespace, name };
}

export function keyTo(kind: Kind, namespace: string, name: string): string {
  return keyOf(refTo(kind, namespace, name));
}

export function taskId({ namespace, name }: DoguRef, what: string): string {
  return `Dogu/${namespace}/${name}/${what}`;
}

export function doguLabels(dogu: string): Record<string, string> {
  return { app: 'ces', 'dogu.name': dogu };
}

export function metadataFor(dogu: DoguRef, name = dogu.name, labels: Record<string, string> = {}): ObjectMeta {
  return { name, namespace: dogu.namespace, labels: { ...doguLabels(dogu.name), ...labels } };
}
