// A repository as a platform team has one: popular charts, teams with overlays, and every kind of declaration.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { nodePolicy, policyPath } from '../test/node-policies/fleet.ts';
import { encrypt, valuesOnly } from '../test/source/encrypting.ts';
import { descriptor, doguSet, registryFiles, volume } from '../test/support/dogus.ts';
import { installation, manifest, namespace, policy, secret } from '../test/support/manifests.ts';
import type { Contents } from '../test/support/repository.ts';
import { scanners } from '../test/support/scanning.ts';
import { realCharts } from '../test/upstream/charts.ts';
import { teamFiles } from './estate-team.ts';
import { filesOf, type Release, releaseOf, tenReleases } from './releases.ts';

export const clusterFolder = 'clusters/prod';
export const installationName = 'estate';

export interface Addresses {
  registry: string;
  webhook: string;
}

/** An App of manifests. */
export interface Overlay {
  name: string;
  path: string;
  sealedFile?: string;
}

export interface Estate {
  files: Contents;
  releases: Release[];
  overlays: Overlay[];
}

export const imageNames = ['api', 'web', 'worker', 'gateway'];
export const dogusAt = (registry: string) =>
  ['ldap', 'postfix', 'wiki'].map((name) =>
    descriptor(name, '1.0-1', { Volumes: [volume('data', '/data')] }, registry),
  );

const declare = (kind: string, name: string, spec: object) => manifest('trimtab.dev/v1', kind, name, { spec });
const workloads = ['Deployment', 'StatefulSet', 'DaemonSet'].map((kind) => ({ apiVersion: 'apps/v1', kind }));

/** Eighty teams make 101 Apps. Every third team has a SOPS file, and every eighth a chart. */
export function estateOf(teams: number, addresses: Addresses): Estate {
  const names = Array.from({ length: teams }, (_, index) => `team-${index}`);
  const teamCharts = realCharts.filter(({ name }) => ['redis', 'postgresql', 'podinfo'].includes(name));
  const releases = [
    ...tenReleases(),
    ...Array.from({ length: teams / 8 }, (_, index) => releaseOf(teamCharts[index % 3]!, `store-${index}`)),
  ];
  const files: Contents = { ...monitoringFiles(), ...declarations(addresses, releases) };
  const addApp = (name: string, path: string, dependsOn: string[] = []) => {
    files[`${clusterFolder}/apps/${name}.yaml`] = declare('App', name, { path, dependsOn });
  };

  const overlays: Overlay[] = [{ name: 'monitoring', path: 'platform/monitoring' }];
  addApp('monitoring', 'platform/monitoring');
  for (const release of releases) {
    files[`platform/${release.name}/release.yaml`] = filesOf(release);
    addApp(release.name, `platform/${release.name}`);
  }
  for (const [index, name] of names.entries()) {
    const path = `teams/${name}/prod`;
    const sealedFile = index % 3 === 0 ? 'login.sops.yaml' : undefined;
    const image = `${addresses.registry}/${imageNames[index % imageNames.length]}`;
    for (const [file, content] of Object.entries(teamFiles(name, image, sealedFile))) {
      files[`teams/${name}/${file}`] = content;
    }
    if (sealedFile) {
      const login = secret('login', { password: `the password of ${name}` });
      files[`${path}/${sealedFile}`] = encrypt(sealedFile, login, valuesOnly);
    }
    addApp(name, path, ['monitoring', 'argo-rollouts']);
    overlays.push({ name, path, sealedFile });
  }
  return { files, releases, overlays };
}

/** Two of the Prometheus operator's CRDs. */
function monitoringFiles(): Contents {
  const setup = join(process.env.TRIMTAB_UPSTREAM_DATA!, 'manifests/kube-prometheus/setup');
  const resources = ['servicemonitor', 'prometheusrule'].map((kind) => `0${kind}CustomResourceDefinition.yaml`);
  return {
    ...Object.fromEntries(resources.map((file) => [`platform/monitoring/${file}`, readFileSync(join(setup, file))])),
    'platform/monitoring/kustomization.yaml': { resources },
  };
}

function declarations({ registry, webhook }: Addresses, releases: Release[]): Contents {
  const dogus = dogusAt(registry);
  const byFile = {
    installation: installation(installationName, { decryption: { secretRef: { name: 'age' } } }),
    policies: [
      policy('no-latest', 'deny', 'step.target.name == "latest"'),
      policy('namespaces', 'hold', 'step.target.kind == "Namespace" && step.action == "delete"'),
    ],
    health: declare('Health', 'analysis', {
      kinds: [{ apiVersion: 'argoproj.io/v1alpha1', kind: 'AnalysisTemplate' }],
      healthy: 'true',
    }),
    webhook: declare('Webhook', 'inject.example.com', {
      type: 'Mutating',
      url: webhook,
      kinds: workloads,
      certificate: { source: 'secret', namespace: 'trimtab-system', name: 'injector-ca' },
    }),
    defaults: declare('Defaults', 'ingresses', {
      kinds: [{ apiVersion: 'networking.k8s.io/v1', kind: 'Ingress' }],
      defaults: { spec: { ingressClassName: 'public' } },
    }),
    // The charts' images are on other hosts, which a benchmark must not call.
    scanners: scanners({
      enabled: ['vulnerability', 'exposedSecret'],
      exclude: { namespaces: [...releases.map(({ name }) => name), 'ecosystem', 'kube-system'] },
    }),
    cloud: [
      declare('SecurityPolicy', 'games', {
        project: 'acme',
        regions: ['europe-west1'],
        defaultAction: 'deny',
        rules: [{ priority: 100, action: 'allow', match: { ipProtocols: ['udp'], destPorts: ['7000-8000'] } }],
      }),
      nodePolicy('games', { nodeSelector: 'pool=game', securityPolicy: policyPath('games') }),
    ],
    dogus: [
      namespace('ecosystem'),
      doguSet(
        'ecosystem',
        Object.fromEntries(dogus.map(({ Name, Version }) => [Name.split('/')[1], { version: Version }])),
      ),
    ],
  };
  return {
    ...registryFiles(dogus),
    ...Object.fromEntries(Object.entries(byFile).map(([name, content]) => [`${clusterFolder}/${name}.yaml`, content])),
  };
}
