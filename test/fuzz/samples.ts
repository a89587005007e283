// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are variables for substitution
// Sound documents that use many fields. The last of each list is the one to vary.
import { app } from '../apps/fixtures.ts';
import {
  application,
  applicationSet,
  appProject,
  artifactGenerator,
  destination,
  fluxSource,
  helmRelease,
  interpreting,
  kustomization,
  repoURL,
} from '../interpret/fixtures.ts';
import { configMap, manifest } from '../support/manifests.ts';

export const files = {
  'apps/web/a.yaml': configMap('web', { color: 'is ${COLOR:=red}' }),
  'values.yaml': 'replicas: 2\n',
  'teams/web.json': '{"team": {"name": "web"}}',
};

const prod = interpreting('prod', { defaultNamespace: 'shop' });
const declare = (kind: string, spec: object) => manifest('trimtab.dev/v1', kind, 'web', { spec });
const target = { kind: 'ConfigMap', name: 'web', labelSelector: 'a=b' };
const marks = { labels: { team: 'web' }, annotations: { owner: 'web' } };
const from = (kind: string) => ({ kind, name: 'up', namespace: 'flux-system' });
const secretRef = { name: 'login' };
const template = (name: string, path: string) => ({
  metadata: { name, labels: { stage: 'one' }, annotations: { 'argocd.argoproj.io/sync-wave': '1' } },
  spec: { project: 'default', source: { repoURL, path }, destination: destination('shop') },
});
const charts = 'https://charts.example.test';

export const samples: Record<string, object[]> = {
  Installation: [
    interpreting('prod', {
      repository: { urls: [repoURL], branch: 'main' },
      destinations: ['prod'],
      unverifiedSources: [charts],
      excludeNamespaces: ['kube-*'],
      sync: { after: [{ installation: 'staging', soak: '1h' }], onFailure: 'rollback', shadow: false },
      dataKinds: [{ kinds: ['Vault.example.com'], when: 'true', message: 'It holds keys.' }],
      review: { provider: 'gitea', url: 'https://git.example.test', repository: 'a/b', secretRef, approvers: ['a/b'] },
      agent: { image: 'trimtab:1', resources: { limits: { memory: '1Gi' } }, env: [{ name: 'A', value: 'b' }] },
    }),
  ],
  App: [
    prod,
    app('other'),
    app('web', {
      copy: [{ from: 'apps/web/**', to: 'apps/web/', exclude: ['*.md'] }],
      directory: { include: '*.yaml', exclude: 'b.yaml', ignore: '*.txt', ignoreFile: '.sourceignore' },
      dependsOn: ['other'],
      substitute: { COLOR: 'blue' },
      commonLabels: marks.labels,
      ignore: [{ target, fields: ['data.color'] }],
    }),
  ],
  'App with a source': [
    prod,
    app('web', {
      source: { oci: 'oci://registry.example.test/web', semver: '1.x', layer: 'a', verify: { secretRef } },
    }),
  ],
  Health: [
    prod,
    declare('Health', {
      kinds: [{ apiVersion: 'example.test/*', kind: 'Widget' }],
      failed: "conditions.Ready.status == 'False'",
      healthy: 'object.status.size >= 1',
      message: 'object.status.phase',
    }),
  ],
  SecurityPolicy: [
    prod,
    declare('SecurityPolicy', {
      project: 'acme-prod',
      regions: ['europe-west1'],
      defaultAction: 'allow',
      userDefinedFields: [{ name: 'magic', base: 'UDP', offset: 8, size: 2, mask: '0x1fff' }],
      rules: [
        {
          priority: 100,
          action: 'deny',
          match: {
            srcIpRanges: ['192.0.2.0/24'],
            ipProtocols: ['udp'],
            destPorts: [53, '7000-8000'],
            srcRegionCodes: ['NO'],
            userDefinedFields: [{ name: 'magic', values: ['0x400-0x7ff'] }],
          },
        },
      ],
    }),
  ],
  Kustomization: [
    prod,
    kustomization('other'),
    kustomization('web', {
      dependsOn: [{ name: 'other', namespace: 'flux-system' }],
      commonMetadata: marks,
      postBuild: { substitute: { COLOR: 'blue' }, substituteFrom: [{ kind: 'Secret', name: 'a', optional: true }] },
      healthCheckExprs: [{ apiVersion: 'example.test/v1', kind: 'Widget', current: 'status.size > 0' }],
      ignore: [{ paths: ['/data/color'], target }],
    }),
  ],
  GitRepository: [
    prod,
    kustomization('web', { sourceRef: from('GitRepository') }),
    fluxSource('GitRepository', 'up', {
      url: 'ssh://git@git.example.test/up',
      ref: { semver: '>=1', branch: 'main' },
      secretRef,
      ignore: '*.md',
      sparseCheckout: ['apps'],
    }),
  ],
  OCIRepository: [
    prod,
    kustomization('web', { sourceRef: from('OCIRepository') }),
    helmRelease('db', { chart: undefined, chartRef: from('OCIRepository') }),
    fluxSource('OCIRepository', 'up', {
      url: 'oci://registry.example.test/up',
      ref: { tag: '1.0.0' },
      layerSelector: { mediaType: 'a' },
      secretRef,
    }),
  ],
  HelmRelease: [
    prod,
    fluxSource('HelmRepository', 'up', { url: charts }),
    helmRelease('web', {
      chart: { spec: { chart: 'web', version: '1.x', sourceRef: from('HelmRepository') } },
      releaseName: 'web',
      targetNamespace: 'shop',
      values: { image: { tag: 'a' } },
      valuesFrom: [{ kind: 'ConfigMap', name: 'a', valuesKey: 'b', targetPath: 'a.b[0]' }],
      postRenderers: [{ kustomize: { images: [{ name: 'web', newTag: 'b' }], patches: [{ patch: '[]', target }] } }],
      driftDetection: { ignore: [{ paths: ['/data'], target }] },
      install: { createNamespace: true },
    }),
  ],
  ArtifactGenerator: [
    prod,
    kustomization('web', { path: './', sourceRef: from('ExternalArtifact') }),
    artifactGenerator('all', {
      artifacts: [{ name: 'up', copy: [{ from: '@repo/apps/web/**', to: '@artifact/', exclude: ['*.md'] }] }],
    }),
  ],
  Application: [
    prod,
    application('web', {
      source: {
        repoURL,
        path: 'apps/web',
        targetRevision: 'HEAD',
        directory: { recurse: true, include: '{*.yaml,*.json}' },
      },
      ignoreDifferences: [
        { group: 'apps', kind: 'Deployment', jsonPointers: ['/spec/replicas'], jqPathExpressions: ['.spec.a[]'] },
      ],
      syncPolicy: {
        automated: { prune: true },
        syncOptions: ['CreateNamespace=true'],
        managedNamespaceMetadata: marks,
      },
    }),
  ],
  'Application of a chart': [
    prod,
    application('web', {
      source: undefined,
      sources: [
        {
          repoURL: charts,
          chart: 'web',
          targetRevision: '1.0.0',
          helm: {
            releaseName: 'web',
            valueFiles: ['$values/values.yaml'],
            values: 'a: b',
            parameters: [{ name: 'a.b[0]', value: '$ARGOCD_APP_NAME' }],
          },
        },
        { repoURL, ref: 'values' },
      ],
    }),
  ],
  AppProject: [
    prod,
    application('web', { project: 'team' }),
    appProject('team', {
      sourceRepos: ['https://git.example.test/*', '!https://git.example.test/other'],
      destinations: [destination('shop')],
      clusterResourceWhitelist: [{ group: '*', kind: '*' }],
      destinationServiceAccounts: [{ ...destination('shop'), defaultServiceAccount: 'deployer' }],
    }),
  ],
  ApplicationSet: [
    prod,
    applicationSet('all', {
      generators: [
        {
          matrix: {
            generators: [
              {
                git: {
                  repoURL,
                  files: [{ path: 'teams/*.json' }],
                  pathParamPrefix: 'file',
                  values: { a: '{{team.name}}' },
                },
              },
              { git: { repoURL, revision: 'HEAD', directories: [{ path: 'apps/{{team.name}}' }] } },
            ],
          },
        },
        {
          list: { elements: [{ path: 'apps/other', 'team.name': 'other' }], elementsYaml: '[]' },
          selector: { matchLabels: { path: 'apps/other' } },
        },
      ],
      template: template('{{team.name}}', '{{path}}'),
      strategy: {
        type: 'RollingSync',
        rollingSync: { steps: [{ matchExpressions: [{ key: 'stage', operator: 'In', values: ['one'] }] }] },
      },
    }),
  ],
};
