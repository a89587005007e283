// What release 0.1.0 runs on a real node: its image, and a repository full of things that an upgrade must leave alone.
import { readFileSync } from 'node:fs';
import { cp, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { home } from '../../scripts/image/application.ts';
import { annotated, deployment, inNamespace, job, manifest, secret } from '../support/manifests.ts';
import { busyboxImage, type NodeCluster } from '../support/node-cluster.ts';
import { addAgent } from '../support/node-cluster-image.ts';
import { createFolder } from '../support/repository.ts';
import * as make from '../webhooks/fixtures.ts';

export const oldImage = 'local.test/trimtab:0.1.0';

/** `binary` is what `buildOf` gives. */
export async function loadOldImage(node: NodeCluster, binary: string, programs: Record<string, string>) {
  const root = createFolder().path;
  await addAgent(root, programs);
  await rm(join(root, home), { recursive: true });
  for (const part of ['dist', 'schemas', 'policies', 'package.json']) {
    await cp(join(dirname(binary), '..', part), join(root, home, part), { recursive: true });
  }
  await node.loadImage(oldImage, root, { User: '65532:65532', Entrypoint: ['trimtab'] });
  await rm(root, { recursive: true });
}

const backend = { namespace: 'hooks', name: 'hook' };
const backendPod = {
  containers: [
    {
      name: 'main',
      image: oldImage,
      command: ['node', '/program/backend.mjs'],
      env: [{ name: 'CERTIFICATE_FOLDER', value: '/tls' }],
      readinessProbe: { tcpSocket: { port: 8443 }, periodSeconds: 1, timeoutSeconds: 10 },
      volumeMounts: ['program', 'tls'].map((name) => ({ name, mountPath: `/${name}` })),
    },
  ],
  volumes: [
    { name: 'program', configMap: { name: 'program' } },
    { name: 'tls', secret: { secretName: 'hook-tls' } },
  ],
};

/** Its pods roll if the password, the certificate or the revision changes. 0.1.0 gave `lookup` nothing to find. */
function chart() {
  const store = deployment('store', { container: { image: busyboxImage } });
  store.spec.template.metadata.annotations = {
    password: 'p{{ sha256sum $password }}',
    certificate: 'c{{ sha256sum $authority.Cert }}',
    revision: 'r{{ .Release.Revision }}',
  };
  const objects = [
    store,
    secret('store', { password: '{{ $password }}', key: 'k{{ b64enc $authority.Key }}' }),
    secret('store-ca', { certificate: 'c{{ b64enc $authority.Cert }}' }),
    annotated(job('migrate', { container: { image: busyboxImage, command: ['true'] } }), {
      'helm.sh/hook': 'post-install,post-upgrade',
    }),
  ];
  const variables = [
    '{{- $found := lookup "v1" "Secret" .Release.Namespace "store" }}',
    '{{- $password := dig "data" "password" (randAlphaNum 24 | b64enc) $found | b64dec }}',
    '{{- $authority := genCA "store" 365 }}',
  ];
  return {
    'chart/Chart.yaml': { apiVersion: 'v2', name: 'store', version: '1.0.0' },
    'chart/templates/all.yaml': [variables.join('\n'), ...objects.map((one) => JSON.stringify(one))].join('\n---\n'),
    'store.yaml': manifest('trimtab.dev/v1', 'HelmChart', 'store', { spec: { chart: 'chart', namespace: 'shop' } }),
  };
}

export const counter = (count: number) => ({
  'counter.yaml': make.configMap('shop', 'counter', { count: String(count) }),
});

export const files = {
  'installation.yaml': make.installation('test', { mode: 'AllNamespaces', sync: { interval: '1s' } }),
  'shop.yaml': [
    make.namespace('shop'),
    make.personDefinition(),
    inNamespace('shop', manifest('shop.example.com/v1', 'Person', 'ann', { spec: { size: 3 } })),
    inNamespace('shop', deployment('web', { container: { image: busyboxImage } })),
  ],
  'backend.yaml': [
    make.namespace('hooks', { 'webhooks.trimtab.dev/exclude': 'true' }),
    make.configMap('hooks', 'program', {
      'backend.mjs': readFileSync(new URL('../webhooks/backend.js', import.meta.url), 'utf8'),
    }),
    make.service('hooks', 'hook', { selector: { app: 'hook' }, ports: [{ port: 443, targetPort: 8443 }] }),
    make.deployment('hooks', 'hook', {}, backendPod),
  ],
  'webhooks.yaml': [
    make.webhook('guard', { type: 'Validating', service: backend, rules: [make.rule('', 'configmaps')] }),
    make.webhook('convert', { type: 'Conversion', service: backend, conversionCRDs: ['folk.shop.example.com'] }),
    make.defaults('maps', {
      kinds: [{ apiVersion: 'v1', kind: 'ConfigMap' }],
      defaults: { data: { owner: 'platform' } },
    }),
  ],
  ...chart(),
  ...counter(0),
};
