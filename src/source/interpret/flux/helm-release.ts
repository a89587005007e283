import { type AppSpec, appName, type ChartSpec, shortened } from '../context.ts';
import { unlessEmpty } from '../foreign.ts';
import { createdNamespace } from '../namespaces.ts';
import { type Translation, within } from '../outcome.ts';
import { type FluxObject, fluxNamespace } from './catalog.ts';
import { chartOrigin } from './chart-origin.ts';
import { isFluxChart } from './components.ts';
import type { Estate } from './estate.ts';
import { ignoreOf } from './ignore-rules.ts';
import { accountOf, outlivesRemoval } from './units.ts';

type HelmRelease = FluxObject<'HelmRelease'>;

/** How `dependsOn` names the HelmChart of a release. */
function chartReference({ name, namespace, spec }: HelmRelease): string {
  return `${spec.targetNamespace || namespace}/${shortened(name)}`;
}

export async function installsFlux(release: HelmRelease, estate: Estate): Promise<boolean> {
  const { spec } = await chartOrigin(release, { ...estate, isUnverified: () => true });
  return isFluxChart([spec.repository?.replace(/\/$/, ''), spec.chart].filter(Boolean).join('/'));
}

export async function translateHelmRelease(release: HelmRelease, estate: Estate): Promise<Translation> {
  const { name, namespace, spec } = release;
  const origin = await chartOrigin(release, estate);
  const target = spec.targetNamespace || namespace;
  const chartSpec: ChartSpec = {
    ...origin.spec,
    releaseName: shortened(spec.releaseName || (spec.targetNamespace ? `${target}-${name}` : name)),
    namespace: target,
    storageNamespace: spec.storageNamespace || namespace,
    dependsOn: unlessEmpty(await dependenciesOf(release, estate)),
    values: unlessEmpty(spec.values),
    valuesFrom: unlessEmpty(valuesFromOf(release, target)),
    ignore: ignoreOf(spec.driftDetection?.ignore),
    ...postRendering(release),
    ...actionsOf(release),
  };
  const from = spec.chartRef ? ['chartRef'] : ['chart', 'spec'];
  const inOrigin = (field: string) => (spec.chartRef ? from : [...from, field]);
  const chart = release.declare('HelmChart', { name: shortened(name), namespace }, chartSpec, {
    ...Object.fromEntries(
      ['repository', 'secretRef', 'provider', 'plainHttp'].map((field) => [field, inOrigin('sourceRef')]),
    ),
    ...Object.fromEntries(['chart', 'version', 'valuesFiles'].map((field) => [field, inOrigin(field)])),
    namespace: ['targetNamespace'],
    ignore: ['driftDetection', 'ignore'],
    patches: spec.postRenderers?.length === 1 ? ['postRenderers', 0, 'kustomize', 'patches'] : ['postRenderers'],
    images: ['postRenderers'],
  });

  const namespaces = spec.install?.createNamespace
    ? createdNamespace(release, ['install', 'createNamespace'], target)
    : [];
  const around: AppSpec = {
    source: origin.content?.source,
    copy: origin.content?.copy,
    serviceAccountName: accountOf(release, estate),
    suspend: spec.suspend || undefined,
    prune: outlivesRemoval(release) ? false : undefined,
  };
  const translation = { namespaces, notices: origin.notices };
  // A HelmChart has no rights, suspension or pruning of its own, and reads the files of the App that it is in.
  const parent = estate.parentOf(release.document)?.spec;
  const isInOtherFiles = origin.content && (parent?.source || parent?.copy);
  if (!isInOtherFiles && Object.values(around).every((value) => value === undefined))
    return { ...translation, documents: [chart] };
  const app = `${appName(release, fluxNamespace)}.release`;
  const documents = [release.declare('App', { name: app }, around, { source: from, copy: from }), within(app, chart)];
  return { ...translation, documents };
}

async function dependenciesOf(release: HelmRelease, estate: Estate): Promise<string[]> {
  const references = new Set<string>();
  for (const [index, { name, namespace: its }] of (release.spec.dependsOn ?? []).entries()) {
    const namespace = its || release.namespace;
    const other =
      estate.catalog.find('HelmRelease', namespace, name) ??
      release.missing(['dependsOn', index], `HelmRelease ${release.quote(`${namespace}/${name}`)}`);
    if (!(await installsFlux(other, estate))) references.add(chartReference(other));
  }
  return [...references];
}

function valuesFromOf({ spec, namespace }: HelmRelease, target: string): ChartSpec['valuesFrom'] {
  return spec.valuesFrom?.map(({ kind, name, valuesKey, targetPath, literal, optional }) => ({
    [kind === 'Secret' ? 'secretRef' : 'configMapRef']: { name, key: valuesKey || undefined },
    namespace: namespace === target ? undefined : namespace,
    ...(targetPath && { targetPath, as: literal ? 'text' : 'set' }),
    optional,
  }));
}

function postRendering({ spec }: HelmRelease): Partial<ChartSpec> {
  const renderers = (spec.postRenderers ?? []).flatMap(({ kustomize }) => kustomize ?? []);
  const patches = renderers
    .flatMap((renderer) => renderer.patches ?? [])
    .map(({ patch, target }) => {
      if (!target || spec.postRenderStrategy !== 'nohooks') return { patch, target };
      const annotationSelector = [target.annotationSelector, '!helm.sh/hook'].filter(Boolean).join(',');
      return { patch, target: { ...target, annotationSelector } };
    });
  return {
    patches: unlessEmpty(patches),
    images: unlessEmpty(renderers.flatMap((renderer) => renderer.images ?? [])),
    commonMetadata: unlessEmpty(spec.commonMetadata),
  };
}

function actionsOf(release: HelmRelease): Partial<ChartSpec> {
  const { install = {}, upgrade = {}, uninstall = {} } = release.spec;
  if (uninstall.deletionPropagation === 'orphan') {
    const remedy =
      'Remove it. To keep the objects, annotate the HelmRelease with kustomize.toolkit.fluxcd.io/prune: disabled.';
    release.refuse(
      ['uninstall', 'deletionPropagation'],
      'Orphaning is not supported: a deletion also deletes what the object owns.',
      remedy,
    );
  }
  const skipped = (['install', 'upgrade'] as const).filter((action) => release.spec[action]?.disableHooks);
  return {
    crds: install.crds === 'Skip' || (install.skipCRDs && !install.crds) ? 'skip' : undefined,
    postHooksAfter: install.disableWait || upgrade.disableWait ? undefined : 'healthy',
    skipHooks: unlessEmpty(skipped),
    deleteHooks: uninstall.disableHooks ? 'skip' : undefined,
    skipSchemaValidation: install.disableSchemaValidation || upgrade.disableSchemaValidation || undefined,
  };
}
