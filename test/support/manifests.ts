/** Small, valid objects for tests to vary. */

export const installation = (name: string, spec: object = {}) => ({
  apiVersion: 'trimtab.dev/v1',
  kind: 'Installation',
  metadata: { name },
  spec: { mode: 'AllNamespaces', ...spec },
});

export const policy = (name: string, effect: string, when: string, message = 'No.') => ({
  apiVersion: 'trimtab.dev/v1',
  kind: 'Policy',
  metadata: { name },
  spec: { effect, when, message },
});

export const manifest = (apiVersion: string, kind: string, name: string, body: any = {}) => ({
  apiVersion,
  kind,
  ...body,
  metadata: { name, ...body.metadata },
});

export const annotated = (object: any, annotations: Record<string, string>) => ({
  ...object,
  metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, ...annotations } },
});

export const inNamespace = (namespace: string, object: any) => ({
  ...object,
  metadata: { ...object.metadata, namespace },
});

export const namespace = (name: string) => manifest('v1', 'Namespace', name);
export const configMap = (name: string, data: object = { key: 'value' }, more = {}) =>
  manifest('v1', 'ConfigMap', name, { data, ...more });
export const secret = (name: string, stringData: object, more = {}) =>
  manifest('v1', 'Secret', name, { stringData, ...more });

export const service = (name: string, spec: object = {}) =>
  manifest('v1', 'Service', name, { spec: { selector: { app: name }, ports: [{ port: 80 }], ...spec } });

export const claim = (name: string, size = '1Gi', metadata = {}) =>
  manifest('v1', 'PersistentVolumeClaim', name, {
    metadata,
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: size } } },
  });

interface Workload {
  container?: object;
  pod?: object;
  spec?: object;
  /** What the sandbox reports its pods as. */
  state?: string;
}

export const podTemplate = (name: string, { container, pod, state }: Workload = {}) => ({
  metadata: { labels: { app: name }, ...(state && { annotations: { 'sandbox.trimtab.dev/state': state } }) },
  spec: { containers: [{ name: 'app', image: 'example.test/app:1', ...container }], ...pod },
});

export const deployment = (name: string, workload: Workload = {}, kind = 'Deployment') =>
  manifest('apps/v1', kind, name, {
    spec: { selector: { matchLabels: { app: name } }, template: podTemplate(name, workload), ...workload.spec },
  });

export const job = (name: string, workload: Workload = {}) =>
  manifest('batch/v1', 'Job', name, {
    spec: {
      template: podTemplate(name, { ...workload, pod: { restartPolicy: 'Never' } }),
      backoffLimit: 0,
      ...workload.spec,
    },
  });

export const version = (name: string, properties: object, more = {}) => ({
  name,
  served: true,
  storage: true,
  schema: { openAPIV3Schema: { type: 'object', properties: { spec: { type: 'object', properties } } } },
  ...more,
});

export const definition = (group: string, versions = [version('v1', { size: { type: 'integer' } })], spec = {}) =>
  manifest('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `widgets.${group}`, {
    spec: { group, scope: 'Namespaced', names: { kind: 'Widget', plural: 'widgets' }, versions, ...spec },
  });

export const widget = (group: string, name: string, spec: object = { size: 1 }, apiVersion = 'v1') =>
  manifest(`${group}/${apiVersion}`, 'Widget', name, { spec });
