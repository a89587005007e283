// Stand-ins for the CRDs of Cloudogu and Traefik, with the fields and limits that their references give.
import type { Cluster } from './cluster.ts';
import { manifest } from './manifests.ts';

const anything = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
const text = (more = {}) => ({ type: 'string', ...more });
const port = { type: 'integer', minimum: 1, maximum: 65535 };
const record = (required: object, optional = {}) => ({
  type: 'object',
  required: Object.keys(required),
  properties: { ...required, ...optional },
});
const entries = (required: object, optional: object) => ({
  type: 'array',
  'x-kubernetes-list-type': 'map',
  'x-kubernetes-list-map-keys': ['name'],
  items: record(
    { name: text({ pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$' }), service: text(), port, ...required },
    optional,
  ),
});
const [path, short] = [text({ pattern: '^/' }), text({ minLength: 1, maxLength: 50 })];
const streams = entries({}, { requestedExternalPort: port });
const rewrite = record({}, { regex: record({ pattern: text(), replacement: text() }) });

const kinds = {
  Dogu: ['k8s.cloudogu.com/v2', 'dogus', anything],
  Blueprint: ['k8s.cloudogu.com/v3', 'blueprints', anything],
  Component: ['k8s.cloudogu.com/v1', 'components', anything],
  Exposition: [
    'k8s.cloudogu.com/v1',
    'expositions',
    record({}, { http: entries({ path }, { rewrite }), tcp: streams, udp: streams }),
  ],
  WarpMenuEntry: [
    'k8s.cloudogu.com/v1',
    'warpmenuentries',
    record({ displayName: record({ de: short, en: short }), category: short, path }, { disabled: { type: 'boolean' } }),
  ],
  Middleware: [
    'traefik.io/v1alpha1',
    'middlewares',
    record({ replacePathRegex: record({ regex: text(), replacement: text() }) }),
  ],
} as const;

export async function serveKinds(cluster: Cluster, ...names: (keyof typeof kinds)[]) {
  for (const kind of names) {
    const [apiVersion, plural, spec] = kinds[kind];
    const [group, name] = apiVersion.split('/');
    const schema = { openAPIV3Schema: record({}, { spec, status: anything }) };
    const versions = [{ name, served: true, storage: true, schema, subresources: { status: {} } }];
    await cluster.client.apply(
      manifest('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `${plural}.${group}`, {
        spec: { group, scope: 'Namespaced', names: { kind, plural }, versions },
      }),
    );
  }
  await cluster.kubectl('wait', '--for=condition=Established', 'crd', '--all');
  await cluster.client.rediscover();
}
