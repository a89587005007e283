import semver from 'semver';
import type { FieldPath } from '../../../model/json.ts';
import type { Notice } from '../../../model/problem.ts';
import { pathFromRoot } from '../../tree/paths.ts';
import type { ChartSpec } from '../context.ts';
import type { Foreign } from '../foreign.ts';
import type { FluxObject } from './catalog.ts';
import type { Estate } from './estate.ts';
import { verifiedBy, waiver } from './signatures.ts';
import { type Content, contentOf, find, loginOf, type Use } from './sources.ts';

/** Where a HelmRelease's chart comes from. */
export interface ChartOrigin {
  spec: ChartSpec;
  /** For a chart that is a folder. */
  content?: Content;
  notices: Notice[];
}

export async function chartOrigin(release: FluxObject<'HelmRelease'>, estate: Estate): Promise<ChartOrigin> {
  const { chart, chartRef } = release.spec;
  if (chart && !chartRef) return fromTemplate(release, chart.spec, ['chart', 'spec'], estate);
  if (chart || !chartRef) return release.refuse([], 'It needs exactly one of chart and chartRef.', 'Write one.');
  const use = { user: release, path: ['chartRef'], ref: chartRef };
  if (chartRef.kind === 'OCIRepository') return fromRegistry(find('OCIRepository', use, estate), estate);
  if (chartRef.kind === 'ExternalArtifact') return fromFolder('.', use, estate);
  const object = find('HelmChart', use, estate);
  return fromTemplate(object, object.spec, [], estate);
}

async function fromTemplate(
  user: Foreign,
  template: FluxObject<'HelmChart'>['spec'],
  path: FieldPath,
  estate: Estate,
): Promise<ChartOrigin> {
  const { chart, version, sourceRef, valuesFiles = [], ignoreMissingValuesFiles, verify } = template;
  const use = { user, path: [...path, 'sourceRef'], ref: sourceRef };
  const files = (all: string[]): Partial<ChartSpec> =>
    all.length > 0 ? { valuesFiles: all, ignoreMissingValuesFiles } : {};
  if (sourceRef.kind !== 'HelmRepository') {
    const origin = await fromFolder(chart, use, estate);
    const own = pathFromRoot(origin.spec.chart, 'values.yaml');
    const others = valuesFiles.map((file) => pathFromRoot(file)).filter((file, index) => index > 0 || file !== own);
    return { ...origin, spec: { ...origin.spec, ...files(others) } };
  }
  const repository = find('HelmRepository', use, estate);
  const { url, insecure } = repository.spec;
  const others = valuesFiles
    .map((file) => pathFromRoot(file))
    .filter((file, index) => index > 0 || file !== 'values.yaml');
  const isOci = url.startsWith('oci://');
  const { secretRef, provider } = loginOf(repository);
  return {
    spec: {
      chart,
      repository: url,
      version: version || '*',
      secretRef,
      ...(isOci && { provider, plainHttp: insecure || undefined }),
      ...files(others.map((file) => `chart://${file}`)),
    },
    notices: unsigned(user, url, verify, [...path, 'verify'], estate),
  };
}

async function fromFolder(chart: string, use: Use, estate: Estate): Promise<ChartOrigin> {
  const content = await contentOf(use, estate);
  return { spec: { chart: pathFromRoot(chart) }, content, notices: content.notices };
}

function fromRegistry(repository: FluxObject<'OCIRepository'>, estate: Estate): ChartOrigin {
  const { url, ref = {}, insecure, verify } = repository.spec;
  // A tag cannot hold a "+", so helm writes "_" for it.
  const tagged = ref.tag?.replaceAll('_', '+');
  const exact = tagged && semver.valid(tagged) ? tagged : undefined;
  const version = ref.digest ? (exact ?? '0.0.0') : ref.semver || exact;
  if (!version)
    repository.refuse(
      ['ref'],
      "A chart's tag must be its version.",
      'Write one in ref.tag, a range in ref.semver, or ref.digest.',
    );
  return {
    spec: {
      chart: url.replace(/\/$/, '') + (ref.digest ? `@${ref.digest}` : ''),
      version,
      ...loginOf(repository),
      plainHttp: insecure || undefined,
    },
    notices: unsigned(repository, url, verify, ['verify'], estate),
  };
}

function unsigned(...[object, url, given, path, estate]: Parameters<typeof verifiedBy>): Notice[] {
  if (given?.secretRef && !estate.isUnverified(url))
    object.refuse(
      path,
      "A chart's signature cannot be checked here.",
      `Pin the chart's digest and remove it, ${waiver}.`,
    );
  return verifiedBy(object, url, given, path, estate).notices;
}
