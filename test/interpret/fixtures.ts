import { execa } from 'execa';
import { parseAllDocuments } from 'yaml';
import { parseJson } from '../../src/model/json.ts';
import { formatProblem } from '../../src/model/problem.ts';
import { modules } from '../../src/modules/index.ts';
import { programPath } from '../../src/programs/index.ts';
import { memoryCache } from '../../src/source/content-cache.ts';
import { type LoadOptions, readRepository } from '../../src/source/load.ts';
import { openSource } from '../../src/source/tree/open.ts';
import { installation, manifest } from '../support/manifests.ts';
import { type Contents, createFolder } from '../support/repository.ts';

const maker =
  (apiVersion: string, kind: string, namespace: string, defaults: (name: string) => object = () => ({})) =>
  (name: string, spec: object = {}, metadata: object = {}) =>
    manifest(apiVersion, kind, name, { metadata: { namespace, ...metadata }, spec: { ...defaults(name), ...spec } });

export const ownSource = { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' };
export const fluxSource = (kind: string, name: string, spec: object, metadata = {}) =>
  maker('source.toolkit.fluxcd.io/v1', kind, 'flux-system')(name, spec, metadata);
export const kustomization = maker('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', 'flux-system', (name) => ({
  interval: '10m',
  path: `./apps/${name}`,
  prune: true,
  sourceRef: ownSource,
}));
export const helmRelease = maker('helm.toolkit.fluxcd.io/v2', 'HelmRelease', 'flux-system', () => ({
  interval: '10m',
  chart: { spec: { chart: './chart', sourceRef: ownSource } },
}));
export const artifactGenerator = maker(
  'source.extensions.fluxcd.io/v1beta1',
  'ArtifactGenerator',
  'flux-system',
  () => ({
    sources: [{ alias: 'repo', ...ownSource }],
  }),
);

export const repoURL = 'https://git.example.test/platform.git';
export const destination = (namespace: string) => ({ server: 'https://kubernetes.default.svc', namespace });
export const application = maker('argoproj.io/v1alpha1', 'Application', 'argocd', (name) => ({
  project: 'default',
  source: { repoURL, path: `apps/${name}` },
  destination: destination('shop'),
}));
export const applicationSet = maker('argoproj.io/v1alpha1', 'ApplicationSet', 'argocd');
export const appProject = maker('argoproj.io/v1alpha1', 'AppProject', 'argocd');
export const cascading = { finalizers: ['resources-finalizer.argocd.argoproj.io'] };

export const interpreting = (name: string, spec: object = {}) =>
  installation(name, { interpret: ['flux', 'argocd'], repository: { urls: [repoURL] }, ...spec });

/** Loads `cluster/` of a repository with these files, downloading nothing. */
export async function interpret(files: Contents, spec: object = {}, options: Partial<LoadOptions> = {}) {
  const folder = createFolder({ '.git/keep': '', 'cluster/trimtab.yaml': interpreting('prod', spec), ...files });
  const path = `${folder.path}/cluster`;
  const read = await readRepository(await openSource(path), {
    path,
    modules,
    cache: memoryCache(),
    offline: true,
    ...options,
  });
  const { declarations = [], manifests = [], problems = [] } = read.repository ?? {};
  const specs = (kind: string): Record<string, any> =>
    Object.fromEntries(declarations.filter((one) => one.kind === kind).map(({ name, value }) => [name, value.spec]));
  return {
    folder,
    declarations,
    manifests,
    apps: specs('App'),
    charts: specs('HelmChart'),
    rules: specs('Health'),
    names: manifests.map(({ name, app }) => `${app ?? ''}/${name}`).sort(),
    objects: manifests.map(({ json }) => parseJson<any>(json)),
    problems: [...read.problems, ...problems].map(formatProblem),
    /** Those that stop the whole repository. */
    fatal: read.problems.map(formatProblem),
    notices: read.notices.map(formatProblem),
  };
}

export const documentsIn = (text: string): any[] =>
  parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);

export const byIdentity = (objects: any[]) =>
  Object.fromEntries(objects.map((one) => [`${one.kind}/${one.metadata.namespace ?? ''}/${one.metadata.name}`, one]));

/** What the real flux builds for a Kustomization, less the labels with which it marks its own. */
export async function fluxBuild(unit: any, path: string): Promise<any[]> {
  const { name, namespace } = unit.metadata;
  const file = `${createFolder({ 'unit.yaml': unit }).path}/unit.yaml`;
  const flags = ['--dry-run', `--namespace=${namespace}`, `--path=${path}`, `--kustomization-file=${file}`];
  const { stdout } = await execa(await programPath('flux'), ['build', 'kustomization', name, ...flags], {
    env: { KUBECONFIG: '/dev/null' },
  });
  return documentsIn(stdout).map(({ metadata: { labels: all, ...metadata }, ...object }) => {
    const labels = Object.entries(all ?? {}).filter(
      ([key]) => !/^kustomize\.toolkit\.fluxcd\.io\/name(space)?$/.test(key),
    );
    return { ...object, metadata: { ...metadata, ...(labels.length > 0 && { labels: Object.fromEntries(labels) }) } };
  });
}
