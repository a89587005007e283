// The files of a commit, from the marks of its units.
import { nodePolicy, policyPath } from '../../node-policies/fleet.ts';
import { encrypt, valuesOnly } from '../../source/encrypting.ts';
import { commands, descriptor, doguSet, needs, registryFiles, volume } from '../../support/dogus.ts';
import {
  annotated,
  configMap,
  deployment,
  installation,
  job,
  manifest,
  policy,
  secret,
  service,
} from '../../support/manifests.ts';
import { planted } from '../../support/random-changes.ts';
import type { Contents } from '../../support/repository.ts';
import { scanners } from '../../support/scanning.ts';
import { personDefinition } from '../../webhooks/fixtures.ts';
import { installationRef } from '../declarations.ts';
import type { Approval } from './timeline.ts';
import { canary, denyWindow, forbidden, heldTargets, holdOn, isHarmful, rollsBack, type Tree } from './units.ts';

/** Of the managed objects. The state has another, which no webhook intercepts. */
export const namespace = 'shop';

export type Addresses = Record<'registry' | 'forge' | 'remote' | 'conversion', string>;

const declare = (kind: string, name: string, spec: object) => manifest('trimtab.dev/v1', kind, name, { spec });
const fromValues = '{{ .Values.mark }}';

const chart = {
  'chart/Chart.yaml': { apiVersion: 'v2', name: 'store', version: '1.0.0' },
  'chart/templates/all.yaml': [
    configMap('store', { mark: `is ${fromValues}` }),
    configMap('store-extra', { mark: `is ${fromValues}` }),
    annotated(job('migrate'), { 'helm.sh/hook': 'pre-install,pre-upgrade', mark: `is ${fromValues}` }),
  ],
  'mirror/Chart.yaml': { apiVersion: 'v2', name: 'mirror', version: '1.0.0' },
  'mirror/templates/all.yaml': `apiVersion: v1
kind: ConfigMap
metadata: {name: looked-up}
data:
  mark: {{ lookup "v1" "Secret" "${namespace}" "origin" | dig "data" "PASSWORD" "" | b64dec | quote }}
`,
};

const apps = (remote: string) => [
  manifest('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', 'shop', {
    metadata: { namespace: 'flux-system' },
    spec: {
      interval: '1m',
      path: './apps/shop',
      prune: true,
      sourceRef: { kind: 'GitRepository', name: 'flux-system' },
      targetNamespace: namespace,
      postBuild: { substituteFrom: [{ kind: 'Secret', name: 'variables' }] },
    },
  }),
  declare('App', 'remote', { path: 'deploy', namespace, source: { git: remote, branch: 'main' } }),
  declare('App', 'canary', { path: 'apps/canary', namespace }),
  declare('HelmChart', 'mirror', { chart: 'mirror', namespace }),
];

/** One rule is edited in place, and the other moves to a new priority. */
function armorRules(mark: string) {
  const serial = Number(mark.slice(-4));
  return [100, 1000 + serial].map((priority, index) => ({
    priority,
    action: 'allow',
    description: mark,
    match: { ipProtocols: [index ? 'udp' : 'tcp'], destPorts: [1000 + serial] },
  }));
}

export function descriptorsFor(registry: string) {
  const Volumes = [volume('data', '/data')];
  const ExposedCommands = commands('service-account-create', 'service-account-remove');
  const consumer = { Volumes, Dependencies: needs('db'), ServiceAccounts: [{ Type: 'db' }] };
  return [
    descriptor('db', '1.0-1', { Volumes, ExposedCommands }, registry),
    ...['app', 'wiki'].map((name) => descriptor(name, '1.0-1', consumer, registry)),
  ];
}

/** What the repository's Defaults fills in. */
export const tiered = (name: string, workload?: Parameters<typeof deployment>[1]) => ({
  ...deployment(name, workload),
  metadata: { name, labels: { tier: 'web' } },
});

function holdFor(unit: string) {
  const [, kind, name] = /^(\w+)\/(.+)$/.exec(heldTargets[unit]!)!;
  const when = `step.cause == 'repository' && step.target.kind == '${kind}' && step.target.name == '${name}'`;
  return policy(holdOn(unit).split('/')[1]!, 'hold', when);
}

const attachTo = (pool: string) => (mark: string) =>
  nodePolicy(pool, { nodeSelector: `pool=${pool}`, securityPolicy: policyPath(mark) });

const documents: Record<string, (mark: string, addresses: Addresses) => object> = {
  'ConfigMap/plain': (mark) => configMap('plain', { mark }),
  'ConfigMap/late': (mark) => annotated(configMap('late', { mark }), { 'trimtab.dev/depends-on': 'Deployment/web' }),
  'Deployment/web': (mark) =>
    tiered('web', { container: { env: [{ name: 'MARK', value: mark }] }, spec: { minReadySeconds: 2 } }),
  'Person/ann': (mark) =>
    annotated(manifest('shop.example.com/v2', 'Person', 'ann', { spec: { quantity: 3 } }), { mark }),
  'Webhook/convert': (mark, { conversion }) =>
    declare('Webhook', 'convert', {
      type: 'Conversion',
      url: `${conversion}/${mark}`,
      certificate: { source: 'trimtab', name: 'convert-tls' },
      conversionCRDs: [personDefinition().metadata.name],
    }),
  'SecurityPolicy/armor': (mark) =>
    declare('SecurityPolicy', 'armor', {
      project: 'acme',
      regions: ['europe-west1'],
      defaultAction: 'deny',
      rules: armorRules(mark),
    }),
  [forbidden]: (mark) => configMap('forbidden', { mark }),
  'HelmChart/store': (mark) => declare('HelmChart', 'store', { chart: 'chart', namespace, values: { mark } }),
  'NodePolicy/game': attachTo('game'),
  'NodePolicy/spare': attachTo('spare'),
  // No container runs behind its Service, so it is for a kind that nobody writes.
  'Webhook/guard.example.com': (mark) =>
    declare('Webhook', 'guard.example.com', {
      type: 'Validating',
      service: { namespace, name: 'guard', path: `/${mark}` },
      kinds: [{ apiVersion: 'v1', kind: 'PodTemplate' }],
    }),
  // The condition puts the mark in the webhook's configuration, and the annotation in what the agent answers.
  'Defaults/tiers': (mark) =>
    declare('Defaults', 'tiers', {
      kinds: [{ apiVersion: 'apps/v1', kind: 'Deployment' }],
      objectSelector: { matchLabels: { tier: 'web' } },
      matchConditions: [{ name: mark, expression: 'true' }],
      defaults: { metadata: { annotations: { [`example.com/${mark}`]: 'filled' } } },
    }),
  'Scanners/default': (mark) => scanners({ enabled: ['exposedSecret'], exclude: { images: ['**', mark] } }),
  'DoguSet/ces': (mark) =>
    doguSet(
      namespace,
      { db: { version: '1.0-1' }, app: { version: '1.0-1' }, wiki: isHarmful(mark) ? undefined : { version: '1.0-1' } },
      { globalConfig: { mark }, purge: isHarmful(mark) ? ['wiki'] : [], images: { init: 'example.test/init:1' } },
    ),
  ...Object.fromEntries(Object.keys(heldTargets).map((unit) => [holdOn(unit), () => holdFor(unit)])),
};

/** The units that every commit has, and that random moves leave alone. */
export const constant = ['Service/guard', 'Deployment/guard', canary];

const encrypted = new Map<string, string>();

/** sops writes another text each time, which would make every commit a change to the file. */
function sealed(mark: string) {
  if (!encrypted.has(mark)) {
    encrypted.set(
      mark,
      encrypt('sealed.yaml', annotated(secret('sealed', { mark: planted + mark }), { mark }), valuesOnly),
    );
  }
  return encrypted.get(mark)!;
}

export function filesFor(tree: Tree, approval: Approval, addresses: Addresses): Contents {
  const { registry, forge, remote } = addresses;
  const review = { provider: 'gitea', url: forge, repository: 'owner/chaos', secretRef: { name: 'forge' } };
  const schedule = `*/${denyWindow.period / 1000} * * * * *`;
  const files = {
    'installation.yaml': installation(installationRef.installation, {
      namespace: installationRef.namespace,
      defaultNamespace: namespace,
      interpret: ['flux'],
      sync: {
        approval,
        interval: '3s',
        windows: [{ kind: 'deny', schedule, duration: `${denyWindow.closed}ms` }],
        after: [{ installation: 'staging' }],
        onFailure: tree[rollsBack] && 'rollback',
      },
      decryption: { secretRef: { name: 'age' } },
      review: { ...review, interval: '2s', scan: false, approvers: ['approver'] },
    }),
    'constant.yaml': [
      policy('forbidden', 'deny', 'step.target.name == "forbidden"'),
      service('guard', { ports: [{ port: 443 }] }),
      deployment('guard'),
      personDefinition(),
      ...apps(remote),
    ],
    'sealed.yaml': tree['Secret/sealed'] ? sealed(tree['Secret/sealed']) : '',
    'units.yaml': Object.entries(documents).flatMap(([unit, make]) => (tree[unit] ? make(tree[unit], addresses) : [])),
  };
  const env = [{ name: 'MARK', value: tree[canary] }];
  const all = {
    ...chart,
    ...registryFiles(descriptorsFor(registry)),
    ...Object.fromEntries(Object.entries(files).map(([path, content]) => [`cluster/${path}`, content])),
    'apps/shop/all.yaml': [
      // biome-ignore lint/suspicious/noTemplateCurlyInString: Flux's syntax
      configMap('substituted', { mark: '${PASSWORD}' }),
      ...(tree['ConfigMap/in-app'] ? [configMap('in-app', { mark: tree['ConfigMap/in-app'] })] : []),
    ],
    'apps/canary/all.yaml': deployment('canary', {
      container: { env },
      state: isHarmful(tree[canary]!) ? 'CrashLoopBackOff' : undefined,
    }),
  };
  // Whatever the scanners decide to pull, they stay on loopback.
  return JSON.parse(JSON.stringify(all).replaceAll('example.test/', `${registry}/other/`));
}
