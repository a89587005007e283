import {
  anything,
  type Field,
  flag,
  listOf,
  mapOf,
  noEffect,
  noted,
  oneOf,
  record,
  refused,
  required,
  text,
} from '../fields.ts';

/** The `spec` of each of Argo CD's kinds, after its API types as of August 2026. */

export const jsonnetRemedy = 'Commit what Jsonnet renders, and point the Application at that.';
export const pluginRemedy = 'Plug-ins do not run here. Commit what it renders, and point the Application at that.';
const ownProgram = noEffect("trimtab's own version of the program is used.");
const clusterVersion = noEffect("The cluster's version counts.");

const helm = record({
  releaseName: text,
  namespace: text,
  valueFiles: noted(listOf(text), 'A URL is refused. So are files from two other repositories.'),
  ignoreMissingValueFiles: flag,
  values: text,
  valuesObject: mapOf(anything),
  parameters: listOf(record({ name: required(text), value: text, forceString: flag })),
  fileParameters: listOf(record({ name: required(text), path: required(text) })),
  skipCrds: flag,
  skipSchemaValidation: flag,
  apiVersions: noted(listOf(text), 'They are added to what the cluster serves.'),
  skipTests: noEffect('Test hooks never run.'),
  passCredentials: noEffect("A login goes only to the repository's own host."),
  version: ownProgram,
  kubeVersion: clusterVersion,
});

const kustomize = record({
  namePrefix: text,
  nameSuffix: text,
  namespace: text,
  images: listOf(text),
  replicas: listOf(record({ name: required(text), count: required(anything) })),
  commonLabels: mapOf(text),
  labelWithoutSelector: flag,
  labelIncludeTemplates: flag,
  commonAnnotations: mapOf(text),
  commonAnnotationsEnvsubst: flag,
  patches: listOf(
    record({
      patch: text,
      path: text,
      target: record({
        group: text,
        version: text,
        kind: text,
        name: text,
        namespace: text,
        labelSelector: text,
        annotationSelector: text,
      }),
      options: mapOf(flag),
    }),
  ),
  components: listOf(text),
  ignoreMissingComponents: flag,
  forceCommonLabels: noEffect("The Application's value always wins."),
  forceCommonAnnotations: noEffect("The Application's value always wins."),
  version: ownProgram,
  kubeVersion: clusterVersion,
  apiVersions: noEffect("A kustomization's `helmCharts` can name them."),
});

export const source = record({
  repoURL: required(text),
  targetRevision: text,
  path: text,
  chart: text,
  ref: text,
  helm,
  kustomize,
  directory: record({
    recurse: flag,
    include: text,
    exclude: text,
    jsonnet: refused(jsonnetRemedy),
    disableExtensionFilter: refused('Give the files the ending .yaml or .json, and remove it.'),
  }),
  name: noEffect('It is only shown.'),
  plugin: refused(pluginRemedy),
  tagPrefix: refused('Name the whole tag in targetRevision.'),
});

export const application = record({
  project: text,
  source,
  sources: listOf(source),
  destination: required(
    record({
      server: noted(text, 'See [clusters](#clusters).'),
      name: noted(text, 'See [clusters](#clusters).'),
      namespace: text,
    }),
  ),
  ignoreDifferences: listOf(
    record({
      group: text,
      kind: required(text),
      name: text,
      namespace: text,
      jsonPointers: listOf(text),
      jqPathExpressions: noted(
        listOf(text),
        'Keys, `[]`, indexes and `select(.key == "text")`. Any other expression is refused.',
      ),
      managedFieldsManagers: noEffect(
        'Fields that a controller adds stay anyway. For one that git names too, write `jsonPointers`.',
      ),
    }),
  ),
  syncPolicy: record({
    automated: record({
      prune: noted(flag, 'Without it, nothing of the Application is deleted.'),
      enabled: noEffect("The Installation's `sync.approval` counts."),
      selfHeal: noEffect("The Installation's `sync.drift` counts."),
      allowEmpty: noEffect('A mass deletion is held.'),
    }),
    syncOptions: noted(listOf(text), 'See [sync options](#sync-options).'),
    managedNamespaceMetadata: record({ labels: mapOf(text), annotations: mapOf(text) }),
    retry: noEffect('The agent tries a failed step again.'),
  }),
  info: noEffect('It is only shown.'),
  revisionHistoryLimit: noEffect('The installation has one history.'),
  sourceHydrator: refused('Name the hydrated branch in source.'),
});

const alwaysSo = noEffect('trimtab always does so.');
const dryRun = noEffect('Each object is dry-run and then applied on the server, once its kind exists.');
const replace = noEffect('A change to an immutable field is a held `replace` step.');

/** `syncPolicy.syncOptions`, by the name before the `=`. */
export const syncOptions = record({
  CreateNamespace: text,
  Prune: noted(text, '`false` and `confirm` keep what leaves git.'),
  Delete: noted(text, '`false` and `confirm` keep the objects when the Application goes.'),
  PrunePropagationPolicy: noted(oneOf('foreground', 'background', 'orphan'), '`orphan` is refused.'),
  ApplyOutOfSyncOnly: alwaysSo,
  FailOnSharedResource: alwaysSo,
  RespectIgnoreDifferences: alwaysSo,
  PruneLast: noEffect('An object goes after whatever used it has moved on.'),
  ServerSideApply: dryRun,
  ClientSideApplyMigration: dryRun,
  SkipDryRunOnMissingResource: dryRun,
  Validate: dryRun,
  Replace: replace,
  Force: replace,
});

/** Its fields are checked once the parameters are in. */
const template = mapOf(anything);
const paths = listOf(record({ path: required(text), exclude: flag }));
export const selector = record({
  matchLabels: mapOf(text),
  matchExpressions: listOf(
    record({
      key: required(text),
      operator: required(oneOf('In', 'NotIn', 'Exists', 'DoesNotExist')),
      values: listOf(text),
    }),
  ),
});

/** An empty `clusters: {}` is a generator too, so `generators.ts` refuses these whatever they hold. */
export const otherGenerators = 'Write its elements into a list generator, or into files for a git generator.';

export const generator = record({
  list: record({ elements: listOf(mapOf(anything)), elementsYaml: text, template }),
  git: record({
    repoURL: required(text),
    revision: text,
    directories: paths,
    files: paths,
    pathParamPrefix: text,
    values: mapOf(text),
    template,
    requeueAfterSeconds: noEffect("The Installation's `sync.interval` counts."),
  }),
  matrix: record({ generators: required(listOf(mapOf(anything))), template }),
  selector,
  clusters: refused(otherGenerators),
  merge: refused(otherGenerators),
  scmProvider: refused(otherGenerators),
  pullRequest: refused(otherGenerators),
  clusterDecisionResource: refused(otherGenerators),
  plugin: refused(otherGenerators),
});

const noObject = noEffect('No Application object is made in the cluster.');

export const applicationSet = record({
  generators: required(listOf(generator)),
  template: required(template),
  templatePatch: text,
  goTemplate: noted(flag, "helm runs the templates, with Sprig's functions and `normalize`, and without `slugify`."),
  goTemplateOptions: listOf(text),
  syncPolicy: record({
    preserveResourcesOnDeletion: flag,
    applicationsSync: noted(
      oneOf('create-only', 'create-update', 'create-delete', 'sync'),
      '`create-only` and `create-delete` are refused.',
    ),
  }),
  strategy: record({
    type: noted(oneOf('AllAtOnce', 'RollingSync'), 'Each step of a `RollingSync` waits for the one before.'),
    rollingSync: record({
      steps: listOf(
        record({
          matchExpressions: listOf(
            record({ key: required(text), operator: required(oneOf('In', 'NotIn')), values: listOf(text) }),
          ),
          maxUpdate: noEffect('The Applications of one step run together.'),
        }),
      ),
    }),
    deletionOrder: noEffect('Removal goes in reverse.'),
  }),
  preservedFields: noObject,
  ignoreApplicationDifferences: noObject,
  applyNestedSelectors: noEffect('Argo CD always applies them now, and so does trimtab.'),
});

const access = noEffect("It governs Argo CD's own users and objects.");
const kinds = listOf(record({ group: text, kind: text, name: text }));

export const appProject = record({
  sourceRepos: listOf(text),
  destinations: listOf(record({ server: text, name: text, namespace: text })),
  clusterResourceWhitelist: kinds,
  clusterResourceBlacklist: kinds,
  namespaceResourceWhitelist: kinds,
  namespaceResourceBlacklist: kinds,
  destinationServiceAccounts: listOf(record({ server: text, namespace: text, defaultServiceAccount: required(text) })),
  description: noEffect('It is only shown.'),
  roles: access,
  sourceNamespaces: access,
  permitOnlyProjectScopedClusters: access,
  orphanedResources: noEffect('Only managed objects are watched.'),
  syncWindows: refused("Write the Installation's sync.windows, and remove it."),
  signatureKeys: refused("Write the Installation's sync.signers, and remove it."),
  sourceIntegrity: refused("Write the Installation's sync.signers, and remove it."),
});

export const argoTables: Record<string, Field> = {
  Application: application,
  ApplicationSet: applicationSet,
  AppProject: appProject,
};
