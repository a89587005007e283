import type { HelmChart } from '../../generated/helm-chart.ts';
import { findNamed } from '../../model/declaration-names.ts';
import { cycleThrough, dependenciesIn, type Edge, edgesOnCycles } from '../../model/graph.ts';
import { invalid, type Problem } from '../../model/problem.ts';
import type { Declaration, Files } from '../../model/repository.ts';
import type { Settings } from '../../model/settings.ts';
import { didYouMean } from '../../model/suggestion.ts';
import type { Declared, ObserveContext } from '../../planner/module.ts';
import { isExactVersion, isVersionOrRange } from '../../source/remote/versions.ts';
import { exampleRegistry, isRegistryOf } from './credentials/cloud-registries.ts';
import type { Resolution } from './resolve-version.ts';
import { sourcesOf, type ValuesSource } from './values-from.ts';

/** A HelmChart with its defaults filled in. */
export interface Release {
  declaration: Declaration<HelmChart>;
  /** `dependsOn` holds the names of declarations, for the references that fit exactly one. */
  spec: HelmChart['spec'];
  sources: ValuesSource[];
  /** Once a range has been resolved. `spec.version` is then that version. */
  resolution?: Resolution;
  /** Where its local chart and its values files are. */
  files: Files;
  name: string;
  /** Empty only in a release that `checkReleases` refuses. */
  namespace: string;
  /** Names its record and starts its tasks' ids. As in Helm, name and namespace identify a release. */
  id: string;
}

export function releasesOf(declared: Declared): Release[] {
  const { settings, filesOf } = declared;
  const declarations = declared.declarations as unknown as Declaration<HelmChart>[];
  const named = declarations.map(({ name, value }) => ({
    ...identityOf(value, settings),
    name: value.metadata.name,
    unit: name,
  }));
  return declarations.map((declaration) => {
    const { spec } = declaration.value;
    const identity = identityOf(declaration.value, settings);
    const dependsOn = spec.dependsOn?.map((reference) => {
      const [only, another] = findNamed(reference, identity.namespace, named);
      // No declaration has a name with a slash, so a reference that is left over cannot be taken for one.
      return only && !another ? only.unit : `/${reference}`;
    });
    const sources = sourcesOf(spec, identity.namespace, declared);
    return {
      declaration,
      spec: dependsOn ? { ...spec, dependsOn } : spec,
      sources,
      files: filesOf(declaration),
      ...identity,
    };
  });
}

/** The HelmCharts that stand for a release, as `Kind/name`: the declared one, and the accepted one if it is another. */
export function declarersOf(id: string, { declarations, acceptedUnits, settings }: ObserveContext): string[] {
  const declarers = [...declarations, ...acceptedUnits].filter(
    ({ value }) => value && identityOf(value as unknown as HelmChart, settings).id === id,
  );
  return [...new Set(declarers.map(({ name }) => `HelmChart/${name}`))];
}

function identityOf({ spec, metadata }: HelmChart, settings: Settings): Pick<Release, 'name' | 'namespace' | 'id'> {
  const name = spec.releaseName ?? metadata.name;
  const namespace = spec.namespace ?? metadata.namespace ?? settings.defaultNamespace ?? '';
  return { name, namespace, id: `HelmChart/${namespace}/${name}` };
}

export function hasOutputRules({ spec, declaration }: Release): boolean {
  return (
    !!spec.commonMetadata ||
    [spec.patches, spec.images, spec.ignore, declaration.overlays].some((rules) => rules?.length)
  );
}

export function isRemote({ chart, repository }: Release['spec']): boolean {
  return repository !== undefined || chart.includes('://');
}

export function checkReleases(releases: Release[]): Problem[] {
  const onCycles = edgesOnCycles(dependencyEdges(releases));
  return releases.flatMap((release) =>
    [
      ...originErrors(release.spec),
      ...identityErrors(release, releases),
      ...dependencyErrors(release, releases, onCycles),
    ].map(([field, message, remedy]) => invalid(message, release.declaration.locate(['spec', field]), remedy)),
  );
}

/** Between the names of HelmCharts. */
export function dependencyEdges(releases: Release[]): Edge[] {
  return releases.flatMap(({ declaration, spec }) =>
    (spec.dependsOn ?? []).map((to) => ({ from: declaration.name, to })),
  );
}

type FieldError = [field: keyof Release['spec'], message: string, remedy?: string];

function* originErrors(spec: Release['spec']): Iterable<FieldError> {
  const { chart, repository, version } = spec;
  if (!isRemote(spec)) {
    for (const field of ['digest', 'plainHttp', 'secretRef', 'provider'] as const) {
      if (field in spec) yield [field, `${field} has no meaning for a local chart.`, 'Remove it, or set repository.'];
    }
    return;
  }
  const field = repository ? 'repository' : 'chart';
  const url = repository ?? chart;
  if (!URL.canParse(url) || !(repository ? /^(https?|oci):\/\// : /^oci:\/\//).test(url)) {
    const remedy = 'Write "chart: oci://HOST/PATH", or "chart: NAME" with "repository: https://HOST/PATH".';
    yield [field, `${field} is not a URL that charts come from.`, remedy];
  } else if (new URL(url).username || new URL(url).password) {
    yield [field, 'The URL holds credentials.', 'Put them in a Secret, and name it in secretRef.'];
  }
  if (repository && !/^\w[-\w./]*$/.test(chart)) {
    yield ['chart', "With a repository, chart is the chart's name.", 'Write only the name, or remove repository.'];
  }
  if (!isVersionOrRange(version)) {
    yield ['version', 'A remote chart needs a version or a range.', 'Write it like "1.2.3", "^1.2" or ">=1.2 <2".'];
  } else if (spec.digest && !isExactVersion(version)) {
    yield ['digest', 'A digest fits only one version.', 'Write an exact version, or remove digest.'];
  }
  const { provider, plainHttp } = spec;
  if (provider && (plainHttp || !url.startsWith('oci://') || !isRegistryOf(provider, URL.parse(url)?.host ?? ''))) {
    const message = `The identity of ${provider} is sent only to its own registries, such as oci://${exampleRegistry(provider)}, and only with TLS.`;
    yield ['provider', message, 'Remove provider, and use secretRef or a credential helper.'];
  }
}

function* identityErrors(release: Release, releases: Release[]): Iterable<FieldError> {
  if (!release.namespace) {
    yield ['namespace', 'The release has no namespace.', "Set namespace, or the Installation's defaultNamespace."];
  }
  const first = releases.find(({ id }) => id === release.id) ?? release;
  if (first !== release) {
    const message = `The HelmChart ${first.declaration.name} is also the release ${release.namespace}/${release.name}.`;
    yield ['releaseName', message, 'Give one of them another releaseName or namespace.'];
  }
}

function* dependencyErrors(
  { spec, declaration }: Release,
  releases: Release[],
  onCycles: Edge[],
): Iterable<FieldError> {
  const names = releases.map((one) => one.declaration.value.metadata.name);
  for (const name of (spec.dependsOn ?? []).flatMap((one) => (one.startsWith('/') ? one.slice(1) : []))) {
    const fitting = releases.flatMap(({ namespace }, index) => (names[index] === name ? `${namespace}/${name}` : []));
    yield fitting.length > 1
      ? ['dependsOn', `"${name}" fits ${fitting.join(' and ')}.`, 'Write one of those.']
      : ['dependsOn', `There is no HelmChart "${name}".`, didYouMean(name, names) || 'Declare it, or remove it here.'];
  }
  for (const edge of onCycles.filter(({ from }) => from === declaration.name)) {
    const cycle = cycleThrough(edge, dependenciesIn(onCycles)) ?? [];
    yield ['dependsOn', `The charts form a cycle: ${cycle.join(' -> ')}.`, 'Remove one of them from a dependsOn.'];
  }
}
