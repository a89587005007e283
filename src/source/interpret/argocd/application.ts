import { type FieldPath, sameJson } from '../../../model/json.ts';
import { annotations } from '../../../model/names.ts';
import type { Manifest } from '../../../model/repository.ts';
import { pathFromRoot } from '../../tree/paths.ts';
import { type AppSpec, appName, type Context, type Reader, type Source, shortened } from '../context.ts';
import { joined, type Translation, within } from '../outcome.ts';
import type { Application, Part } from './environment.ts';
import { pluginRemedy } from './fields.ts';
import { directorySpec, folderOf, makesApplications, toolOf, withOverrides } from './folder.ts';
import { type ChartPart, chartOf, isPublishedChart } from './helm.ts';
import { ignoreOf } from './ignore-differences.ts';
import { kustomizeSpec } from './kustomize.ts';
import { confinementBy, type Project } from './projects.ts';
import { sourceOf } from './repositories.ts';
import { syncPolicyOf } from './sync-policy.ts';

export const argoNamespace = 'argocd';

const inCluster = /^(in-cluster|https:\/\/kubernetes\.default(\.svc(\.cluster\.local)?)?(:443)?\/?)$/;

/** An App that does not prune keeps a chart that leaves it, but not what leaves the chart. */
const neverPruned = { commonMetadata: { annotations: { [annotations.prune]: 'false' } } };

/** One source as a folder of manifests or as a chart. */
type Content = { part: Part; files?: { source?: Source } } & (
  | { folder: AppSpec }
  | (ChartPart & { makesApplications: boolean })
);

export interface Surroundings {
  project?: Project;
  /** The Apps of an earlier wave or step. */
  after: string[];
}

export function isForThisCluster(application: Application, { installation }: Context): boolean {
  const { server, name } = application.spec.destination;
  const destination = server || name || '';
  const listed = installation.spec.destinations;
  if (listed) return listed.some((one) => one === destination || (inCluster.test(one) && inCluster.test(destination)));
  if (inCluster.test(destination)) return true;
  const remedy =
    "List this cluster's names and addresses in the Installation's destinations; the others are then left out.";
  return application.refuse(
    ['destination'],
    `It is not known whether ${application.quote(destination)} is this cluster.`,
    remedy,
  );
}

export async function translateApplication(
  application: Application,
  { project, after }: Surroundings,
  context: Context,
): Promise<Translation> {
  const name = appName(application, argoNamespace);
  const parts = partsOf(application);
  const { prunes, cascades, namespaces } = syncPolicyOf(application);
  const ignore = ignoreOf(application);
  const common: AppSpec = {
    defaultNamespace: application.spec.destination.namespace || undefined,
    dependsOn: after.length > 0 ? after.map((other) => `App/${other}`) : undefined,
    prune: prunes && undefined,
    onRemoval: prunes && !cascades ? 'keep' : undefined,
    ...(project && confinementBy(project, application, parts)),
  };
  // With several sources, it is not known yet which is the App's own.
  const reader = { user: application.document, app: parts.length === 1 ? name : undefined };
  const contents = await Promise.all(
    parts
      .filter(({ source }) => source.path || source.chart || !source.ref)
      .map((part) => contentOf(part, reader, context)),
  );

  const translations = groupsOf(contents).map(async (group, index): Promise<Translation> => {
    const app = index === 0 ? name : `${name}.${index + 1}`;
    const [folder] = group.flatMap((content) => ('folder' in content ? content : []));
    const { source } = group.find(({ files }) => files)?.files ?? {};
    const at = (folder ?? group[0])?.part.path ?? [];
    const declaration = application.declare(
      'App',
      { name: app },
      { ...common, source, ...(folder && { ...folder.folder, ignore }) },
      originsOf(at),
    );
    const charts = group.flatMap((content) => ('spec' in content ? content : []));
    const made = charts.map(async (chart): Promise<Translation> => {
      const suffix = contents.length > 1 ? `-${contents.indexOf(chart) + 1}` : '';
      const spec = { ...chart.spec, ignore, ...(!prunes && neverPruned) };
      const declared = within(
        app,
        application.declare('HelmChart', { name: shortened(name + suffix) }, spec, chartOrigins(chart.part)),
      );
      return chart.makesApplications ? rendered(declared, app, source, common, context) : { documents: [declared] };
    });
    return joined([
      { documents: [index === 0 ? declaration : within(name, declaration)] },
      ...(await Promise.all(made)),
    ]);
  });
  return joined([{ documents: [], namespaces }, ...(await Promise.all(translations))]);
}

function partsOf(application: Application): Part[] {
  const { source, sources = [] } = application.spec;
  if (sources.length > 0) return sources.map((one, index) => ({ application, source: one, path: ['sources', index] }));
  return source
    ? [{ application, source, path: ['source'] }]
    : application.refuse([], 'It has no source.', 'Write source or sources.');
}

async function contentOf(written: Part, reader: Reader, context: Context): Promise<Content> {
  const { repoURL, targetRevision, chart, path } = written.source;
  // An empty one has Argo CD look for a plug-in that fits.
  if (written.source.plugin) written.application.refuse([...written.path, 'plugin'], 'It has a plug-in.', pluginRemedy);
  if (isPublishedChart(written))
    return {
      part: written,
      ...chartOf(written, context),
      makesApplications: /(^|\/)argocd-apps$/.test(chart ?? repoURL),
    };
  const source = sourceOf(repoURL, targetRevision, context);
  const tree = await context.treeOf(source, reader);
  const folder = await folderOf(written, tree);
  const part = await withOverrides(written, tree, folder);
  const tool = toolOf(part, tree, folder);
  if (tool === 'helm')
    return { part, ...chartOf(part, context), makesApplications: await makesApplications(tree, folder) };
  const spec = tool === 'kustomize' ? await kustomizeSpec(part, tree) : await directorySpec(part, tree, folder);
  return { part, files: { source }, folder: { path: pathFromRoot(path ?? ''), ...spec } };
}

/** An App has one source and one folder, so an Application with more becomes several. */
function groupsOf(contents: Content[]): Content[][] {
  const groups: Content[][] = [[]];
  for (const content of contents) {
    const suits = (other: Content): boolean =>
      !('folder' in other && 'folder' in content) &&
      (!other.files || !content.files || sameJson(other.files, content.files));
    const group = groups.find((one) => one.every(suits));
    if (group) group.push(content);
    else groups.push([content]);
  }
  return groups;
}

/** The Applications in a chart must be known before anything is planned, so it is rendered while loading. */
async function rendered(
  chart: Manifest,
  app: string,
  source: Source | undefined,
  { defaultNamespace }: AppSpec,
  context: Context,
): Promise<Translation> {
  const { manifests, problems, notices } = await context.renderChart(
    chart,
    await context.treeOf(source, { user: chart, app }),
  );
  return {
    documents: manifests.map((one) => within(app, { ...one, namespace: one.namespace ?? defaultNamespace })),
    problems: problems.map((problem) => ({ ...problem, app })),
    notices,
  };
}

function originsOf(source: FieldPath): Record<string, FieldPath> {
  const same = ['namePrefix', 'nameSuffix', 'namespace', 'images', 'replicas', 'patches', 'components'];
  return {
    ...Object.fromEntries(same.map((field) => [field, [...source, 'kustomize', field]])),
    source: [...source, 'repoURL'],
    path: [...source, 'path'],
    directory: [...source, 'directory'],
    labels: [...source, 'kustomize', 'commonLabels'],
    annotations: [...source, 'kustomize', 'commonAnnotations'],
    defaultNamespace: ['destination', 'namespace'],
    namespaces: ['project'],
    serviceAccountName: ['project'],
    ignore: ['ignoreDifferences'],
  };
}

function chartOrigins({ source, path }: Part): Record<string, FieldPath> {
  return {
    chart: [...path, source.chart ? 'chart' : 'path'],
    repository: [...path, 'repoURL'],
    version: [...path, 'targetRevision'],
    releaseName: [...path, 'helm', 'releaseName'],
    valuesFiles: [...path, 'helm', 'valueFiles'],
    values: [...path, 'helm', source.helm?.valuesObject ? 'valuesObject' : 'values'],
    set: [...path, 'helm', 'parameters'],
    namespace: ['destination', 'namespace'],
    ignore: ['ignoreDifferences'],
  };
}
