import { type FieldPath, isJsonObject, type JsonObject, sameJson } from '../../../model/json.ts';
import { pathFromRoot } from '../../tree/paths.ts';
import { type ChartSpec, type Context, type Source, shortened } from '../context.ts';
import { unlessEmpty } from '../foreign.ts';
import { expand, type Part } from './environment.ts';
import { sourceOf } from './repositories.ts';

export interface ChartPart {
  spec: ChartSpec;
  /** Whose files it reads. Absent if it reads none; without `source` they are this repository's. */
  files?: { source?: Source };
}

/** An OCI artifact with no path is a chart only if the source has options for one. */
export function isPublishedChart({ source: { chart, repoURL, path = '', helm } }: Part): boolean {
  return !!chart || (!!helm && repoURL.startsWith('oci://') && pathFromRoot(path) === '.');
}

export function chartOf(part: Part, context: Context): ChartPart {
  const { application, source, path } = part;
  const { repoURL, targetRevision, helm = {} } = source;
  const isRemote = isPublishedChart(part);
  let files = isRemote ? undefined : { source: sourceOf(repoURL, targetRevision, context) };

  const fileOf = (written: string, at: FieldPath): string => {
    const refuse = (message: string, remedy: string): never =>
      application.refuse([...path, 'helm', ...at], message, remedy);
    const [, ref, inRef = ''] = /^\$([\w-]+)\/(.*)/.exec(written) ?? [];
    const other = application.spec.sources?.find((one) => ref && one.ref === ref);
    if (ref && !other && !ref.startsWith('ARGOCD_')) refuse('No source has this ref.', 'Add one with that "ref".');
    const file = expand(other ? inRef : written, part);
    if (file.includes('://')) refuse('Values are not downloaded from a URL.', 'Commit the file.');
    if (/[*?[]/.test(file)) refuse('Globs are not supported here.', 'List the files.');
    if (!other)
      return isRemote
        ? `chart://${pathFromRoot(file)}`
        : pathFromRoot(file.startsWith('/') ? '' : (source.path ?? ''), file);
    const its = { source: sourceOf(other.repoURL, other.targetRevision, context) };
    if (files && !sameJson(files, its))
      refuse(
        "A chart's folder and its values files must be in one repository, at one revision.",
        'Publish the chart, or move the files.',
      );
    files = its;
    return pathFromRoot(file);
  };

  const valuesFiles = unlessEmpty(helm.valueFiles?.map((file, index) => fileOf(file, ['valueFiles', index])));
  const parameters = (helm.parameters ?? []).map(({ name, value = '', forceString }) => ({
    name,
    value: expand(value, part),
    asString: forceString || undefined,
  }));
  const fileParameters = (helm.fileParameters ?? []).map(({ name, path: file }, index) => ({
    name,
    file: fileOf(file, ['fileParameters', index, 'path']),
  }));
  const spec: ChartSpec = {
    ...(isRemote ? remoteOrigin(part) : { chart: pathFromRoot(source.path ?? '') }),
    releaseName: helm.releaseName || shortened(application.name),
    namespace: helm.namespace || application.spec.destination.namespace || undefined,
    valuesFiles,
    ignoreMissingValuesFiles: helm.ignoreMissingValueFiles || undefined,
    values: unlessEmpty(helm.valuesObject ?? inlineValues(part)),
    set: unlessEmpty([...parameters, ...fileParameters]),
    crds: helm.skipCrds ? 'skip' : undefined,
    skipSchemaValidation: helm.skipSchemaValidation || undefined,
    apiVersions: unlessEmpty(helm.apiVersions),
    postHooksAfter: 'healthy',
  };
  return { spec, files };
}

/** Argo CD writes a registry with or without its scheme. */
function remoteOrigin({ source: { repoURL, chart, targetRevision } }: Part): ChartSpec {
  const version = targetRevision || '*';
  if (!chart || (repoURL.startsWith('oci://') && repoURL.endsWith(`/${chart}`))) return { chart: repoURL, version };
  return { chart, repository: repoURL.includes('://') ? repoURL : `oci://${repoURL}`, version };
}

function inlineValues({ application, source, path }: Part): JsonObject | undefined {
  const at = [...path, 'helm', 'values'];
  const values = application.parse(source.helm?.values ?? '', at) ?? {};
  return isJsonObject(values) ? values : application.refuse(at, 'It holds no map of values.', 'Correct it.');
}
