// What the manual's examples name and take for granted: charts, folders, Secrets, Services, CRDs and servers.
import { gzipSync } from 'node:zlib';
import { create } from 'tar';
import { onTestFinished } from 'vitest';
import type { KubeClient } from '../../src/kube/client.ts';
import { serveDescriptors } from '../support/dogu-registry.ts';
import { descriptor, volume } from '../support/dogus.ts';
import { serveGit } from '../support/git-server.ts';
import { configMap, deployment, inNamespace, manifest, secret, service } from '../support/manifests.ts';
import { type Registry, startRegistry } from '../support/registry.ts';
import { type Contents, createFolder, createRepository } from '../support/repository.ts';

export interface Surroundings {
  /** From the repository's root. */
  files: Contents;
  /** Declared beside the example. */
  manifests: object[];
  /** The addresses in the example, and those on loopback that stand in for them. */
  hosts: Record<string, string>;
}

const app = (name: string) => manifest('trimtab.dev/v1', 'App', name, { spec: { path: `apps/${name}` } });
const under = (folder: string, files: Contents) =>
  Object.fromEntries(Object.entries(files).map(([path, content]) => [`${folder}/${path}`, content]));

function chart(name: string, version = '1.0.0'): Contents {
  const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }];
  const objects = [
    { ...deployment(name), metadata: { name, labels: { app: name } } },
    secret(`${name}-tls`, { key: '{{ randAlphaNum 8 }}' }),
    // The manual patches this stray field away.
    ...(name === 'mesh'
      ? [manifest('rbac.authorization.k8s.io/v1', 'Role', 'reader', { rules: [{ ...rules[0], comment: 'a' }] })]
      : []),
  ];
  return { 'Chart.yaml': { apiVersion: 'v2', name, version }, 'templates/all.yaml': objects };
}

const orders = manifest('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'orders.shop.example.com', {
  spec: {
    group: 'shop.example.com',
    scope: 'Namespaced',
    names: { kind: 'Order', plural: 'orders' },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        subresources: { status: {} },
        schema: { openAPIV3Schema: { type: 'object' } },
      },
    ],
  },
});

async function registry(): Promise<Registry> {
  const started = await startRegistry();
  onTestFinished(() => started.stop());
  return started;
}

const providers: Record<string, (spec: any, found: Surroundings) => Promise<void> | void> = {
  async App({ path, source, dependsOn = [] }, { files, manifests, hosts }) {
    const contents = { [`${path}/map.yaml`]: configMap('shop') };
    for (const name of dependsOn) {
      manifests.push(app(name));
      files[`apps/${name}/map.yaml`] = configMap(name);
    }
    if (!source) return void Object.assign(files, contents);
    const remote = createRepository(contents);
    remote.git('tag', 'v1.0.0');
    const server = await serveGit(remote.path);
    onTestFinished(() => server.close());
    hosts[source.git] = server.url;
  },

  async HelmChart({ chart: address, version, valuesFiles = [] }, { files, hosts }) {
    const name = address.split('/').at(-1);
    for (const file of valuesFiles) files[file] = { fromFile: true };
    if (!address.startsWith('oci://')) return void Object.assign(files, under(address, chart(name, version)));
    const [{ host, upload, send }, url] = [await registry(), new URL(address)];
    const tar = await create({ cwd: createFolder(under(name, chart(name, version))).path }, [name]).concat();
    const repository = url.pathname.slice(1);
    const mediaType = 'application/vnd.oci.image.manifest.v1+json';
    const config = await upload(repository, 'application/vnd.cncf.helm.config.v1+json', Buffer.from('{}'));
    const layer = await upload(repository, 'application/vnd.cncf.helm.chart.content.v1.tar+gzip', gzipSync(tar));
    const body = JSON.stringify({ schemaVersion: 2, mediaType, config, layers: [layer] });
    await send(`/v2/${repository}/manifests/${version}`, 'PUT', Buffer.from(body), mediaType);
    hosts[address] = `oci://${host}/${repository}\n  plainHttp: true`;
  },

  Webhook({ service: { name } }, { manifests }) {
    manifests.push(orders, service(name, { ports: [{ port: 443 }] }), deployment(name));
  },

  async DoguSet({ registry: source, dogus }, { hosts }) {
    const images = await registry();
    const descriptors = Object.entries<any>(dogus).map(([name, { version, config = {} }]) => {
      const Configuration = Object.keys(config).map((Name) => ({ Name, Optional: true }));
      return descriptor(name, version, { Configuration, Volumes: [volume('data', '/data')] }, images.host);
    });
    for (const { Name, Version } of descriptors) await images.push(`${Name}:${Version}`, {});
    const server = await serveDescriptors(descriptors);
    onTestFinished(server.stop);
    hosts[source.url] = `${server.url}/api`;
  },
};

/** Every `secretRef` and `configMapRef` in a value. */
function referencesIn(value: any, hosts: Surroundings['hosts']): object[] {
  if (typeof value !== 'object' || value === null) return [];
  const { secretRef, configMapRef } = value;
  const login = { username: 'reader', password: 'letmein', ...(value.git && { url: hosts[value.git] }) };
  return [
    ...(secretRef ? [secret(secretRef.name, secretRef.key ? { [secretRef.key]: 'value' } : login)] : []),
    ...(configMapRef ? [configMap(configMapRef.name, { [configMapRef.key ?? 'values.yaml']: 'a: 1' })] : []),
    ...Object.values(value).flatMap((inner) => referencesIn(inner, hosts)),
  ];
}

export async function surroundingsOf(documents: any[], client: KubeClient): Promise<Surroundings> {
  const found: Surroundings = { files: {}, manifests: [], hosts: {} };
  for (const { kind, spec } of documents) {
    await providers[kind]?.(spec, found);
    if (kind === 'Installation') continue;
    for (const object of referencesIn(spec, found.hosts)) {
      // The overlay puts every declaration into its own namespace.
      for (const namespace of ['trimtab-system', 'hello-prod']) await client.apply(inNamespace(namespace, object));
    }
  }
  return found;
}
