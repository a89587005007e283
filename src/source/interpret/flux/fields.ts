import { anything, flag, listOf, mapOf, noEffect, noted, oneOf, record, refused, required, text } from '../fields.ts';

/** The `spec` of each of Flux's kinds, after the API types of its controllers as of July 2026. */

const interval = noEffect("The Installation's `sync.interval` counts.");
const timeout = noEffect("The Installation's `sync.timeout` counts.");
const downloadTimeout = noEffect('trimtab has time limits of its own.');
const kubeConfig = refused('Give the other cluster an Installation of its own.');
const anyVersion = noEffect('Any version of the kind is read.');
const named = record({ name: required(text) });
const login = noted(named, 'See [credentials](#credentials).');
const proxy = refused('Set HTTPS_PROXY for trimtab, and remove it.');
const sourceSuspend = refused('Pin the version, or suspend what uses the source.');

const target = record({
  group: text,
  version: text,
  kind: text,
  name: text,
  namespace: text,
  labelSelector: text,
  annotationSelector: text,
});
const patches = listOf(record({ patch: required(text), target }));
const images = listOf(record({ name: required(text), newName: text, newTag: text, digest: text }));
export const ignoreRules = listOf(record({ paths: required(listOf(text)), target }));
const commonMetadata = record({ labels: mapOf(text), annotations: mapOf(text) });
const dependsOn = listOf(
  record({ name: required(text), namespace: text, readyExpr: refused('Remove it: the dependency must be healthy.') }),
);
export const healthCheckExprs = noted(
  listOf(record({ apiVersion: required(text), kind: text, current: required(text), inProgress: text, failed: text })),
  'Each becomes a `Health` rule, which holds for that kind in the whole installation.',
);
const reference = <const Kind extends string>(...kinds: Kind[]) =>
  record({ apiVersion: anyVersion, kind: required(oneOf(...kinds)), name: required(text), namespace: text });

export const verification = noted(
  record({
    provider: oneOf('cosign', 'notation'),
    secretRef: named,
    matchOIDCIdentity: listOf(record({ issuer: text, subject: text })),
    trustedRootSecretRef: named,
  }),
  'See [signatures](#signatures).',
);

export const kustomization = record({
  sourceRef: required(reference('GitRepository', 'OCIRepository', 'Bucket', 'ExternalArtifact')),
  path: text,
  prune: flag,
  deletionPolicy: oneOf('MirrorPrune', 'Delete', 'WaitForTermination', 'Orphan'),
  dependsOn,
  wait: flag,
  healthChecks: noted(
    listOf(record({ apiVersion: text, kind: required(text), name: required(text), namespace: text })),
    'With any, dependents wait for all of its own objects, as with `wait`.',
  ),
  healthCheckExprs,
  targetNamespace: text,
  namePrefix: text,
  nameSuffix: text,
  commonMetadata,
  patches,
  images,
  components: listOf(text),
  ignoreMissingComponents: flag,
  postBuild: record({
    substitute: mapOf(text),
    substituteFrom: listOf(
      record({ kind: required(oneOf('ConfigMap', 'Secret')), name: required(text), optional: flag }),
    ),
    substituteStrategy: oneOf('WithVariables', 'Always'),
  }),
  decryption: record({
    provider: required(oneOf('sops')),
    secretRef: noted(named, 'Its age keys are used. Other keys come from the environment of the process.'),
    serviceAccountName: noEffect('A cloud key service is called with the identity of the process.'),
  }),
  ignore: ignoreRules,
  serviceAccountName: text,
  suspend: flag,
  interval,
  retryInterval: interval,
  timeout,
  force: noEffect('A change to an immutable field is a held `replace` step.'),
  buildMetadata: noEffect('Plans name the file and line of each object.'),
  kubeConfig,
  patchesStrategicMerge: refused('Flux has removed it: write patches.'),
  patchesJson6902: refused('Flux has removed it: write patches.'),
  validation: noEffect('Every object is dry-run.'),
});

const chartSpec = {
  chart: required(text),
  version: text,
  sourceRef: required(reference('HelmRepository', 'GitRepository', 'Bucket')),
  valuesFiles: noted(listOf(text), "They are merged over the chart's `values.yaml`, also where it is not among them."),
  ignoreMissingValuesFiles: flag,
  verify: verification,
  interval,
  reconcileStrategy: noEffect('A chart in git is rendered again whenever its files change.'),
};

const retried = noEffect('A failed step is tried again, and nothing is rolled back or uninstalled.');
const noHelmAction = noEffect('Objects are planned and applied like any manifest.');
const action = {
  disableHooks: flag,
  disableWait: flag,
  disableSchemaValidation: flag,
  timeout,
  strategy: retried,
  remediation: retried,
  disableWaitForJobs: noEffect('A Job is healthy when it has finished.'),
  disableTakeOwnership: noHelmAction,
  disableOpenAPIValidation: noHelmAction,
  serverSideApply: noHelmAction,
};

export const helmRelease = record({
  chart: record({
    spec: required(record(chartSpec)),
    metadata: noEffect('No HelmChart object is made in the cluster.'),
  }),
  chartRef: reference('OCIRepository', 'HelmChart', 'ExternalArtifact'),
  releaseName: text,
  targetNamespace: text,
  storageNamespace: text,
  dependsOn,
  values: mapOf(anything),
  valuesFrom: listOf(
    record({
      kind: required(oneOf('ConfigMap', 'Secret')),
      name: required(text),
      valuesKey: text,
      targetPath: text,
      literal: flag,
      optional: flag,
    }),
  ),
  postRenderers: listOf(
    record({
      kustomize: record({
        patches,
        images,
        patchesStrategicMerge: refused('Flux has removed it: write patches.'),
        patchesJson6902: refused('Flux has removed it: write patches.'),
      }),
    }),
  ),
  postRenderStrategy: oneOf('nohooks', 'combined', 'separate'),
  commonMetadata,
  driftDetection: record({ mode: noEffect("The Installation's `sync.drift` counts."), ignore: ignoreRules }),
  healthCheckExprs,
  install: record({
    ...action,
    createNamespace: flag,
    crds: oneOf('Skip', 'Create', 'CreateReplace'),
    skipCRDs: flag,
    replace: noHelmAction,
  }),
  upgrade: record({
    ...action,
    crds: noEffect('Unless `install` skips them, CRDs are updated.'),
    force: noEffect('A change to an immutable field is a held `replace` step.'),
    cleanupOnFail: retried,
    chartNameChangeStrategy: noEffect('The objects of the new chart are applied, and the others pruned.'),
    preserveValues: refused('Put all values in git, and remove it.'),
  }),
  uninstall: record({
    disableHooks: flag,
    timeout,
    keepHistory: noHelmAction,
    disableWait: noHelmAction,
    deletionPropagation: noted(oneOf('background', 'foreground', 'orphan'), '`orphan` is refused.'),
  }),
  serviceAccountName: text,
  suspend: flag,
  interval,
  timeout,
  rollback: retried,
  test: noEffect('Test hooks do not run.'),
  maxHistory: noEffect('trimtab makes no Helm release.'),
  persistentClient: noEffect('trimtab makes no Helm release.'),
  waitStrategy: noEffect("trimtab's own health rules count."),
  kubeConfig,
});

export const helmChart = record({ ...chartSpec, suspend: sourceSuspend });

const accessFrom = noEffect('Flux does not enforce it either.');
const registryProvider = noted(
  oneOf('generic', 'aws', 'azure', 'gcp'),
  "For charts, with trimtab's own identity. For manifests, only `generic`.",
);

export const gitRepository = record({
  url: required(text),
  ref: record({ branch: text, tag: text, semver: text, name: text, commit: text }),
  secretRef: login,
  ignore: text,
  provider: noted(oneOf('generic', 'aws', 'azure', 'github'), 'For another repository, only `generic`.'),
  verify: noted(record({ mode: text, secretRef: named }), 'See [signatures](#signatures).'),
  sparseCheckout: listOf(text),
  interval,
  timeout: downloadTimeout,
  serviceAccountName: noEffect('It serves only a `provider`.'),
  accessFrom,
  gitImplementation: noEffect('git itself is used.'),
  suspend: sourceSuspend,
  proxySecretRef: proxy,
  recurseSubmodules: refused('Declare each submodule as a GitRepository of its own.'),
  include: refused('Give each repository a Kustomization of its own, or name it as a remote base.'),
});

export const ociRepository = record({
  url: required(text),
  ref: record({
    digest: text,
    semver: text,
    tag: text,
    semverFilter: refused('Narrow the range in semver, and remove it.'),
  }),
  layerSelector: record({
    mediaType: text,
    operation: noEffect('The layer is unpacked.'),
  }),
  secretRef: login,
  certSecretRef: login,
  provider: registryProvider,
  insecure: flag,
  verify: verification,
  ignore: text,
  interval,
  timeout: downloadTimeout,
  serviceAccountName: noEffect("The login comes from `secretRef`, `provider` or the machine's configuration."),
  suspend: sourceSuspend,
  proxySecretRef: proxy,
});

export const helmRepository = record({
  url: required(text),
  type: oneOf('default', 'oci'),
  secretRef: login,
  certSecretRef: login,
  provider: registryProvider,
  insecure: flag,
  interval,
  timeout: downloadTimeout,
  accessFrom,
  passCredentials: noEffect("A login goes only to the repository's own host."),
  suspend: sourceSuspend,
});

export const artifactGenerator = record({
  sources: required(
    listOf(record({ alias: required(text), kind: required(text), name: required(text), namespace: text })),
  ),
  pathPattern: text,
  artifacts: required(
    listOf(
      record({
        name: required(text),
        copy: noted(
          required(
            listOf(
              record({
                from: required(text),
                to: required(text),
                exclude: listOf(text),
                strategy: noted(oneOf('Overwrite', 'Merge', 'Extract'), '`Extract` is refused.'),
              }),
            ),
          ),
          'An artifact that copies from two sources is refused.',
        ),
        revision: noEffect("The revision is the source's."),
        originRevision: noEffect("The revision is the source's."),
      }),
    ),
  ),
  commonMetadata: noEffect('No ExternalArtifact object is made in the cluster.'),
});

export const fluxTables = {
  Kustomization: kustomization,
  HelmRelease: helmRelease,
  GitRepository: gitRepository,
  OCIRepository: ociRepository,
  HelmRepository: helmRepository,
  HelmChart: helmChart,
  ArtifactGenerator: artifactGenerator,
};
