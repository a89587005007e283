import { digestOf } from '../../model/digest.ts';
import { stringifyJson } from '../../model/json.ts';
import type { Notice, Problem } from '../../model/problem.ts';
import type { Declaration } from '../../model/repository.ts';
import type { ObserveContext, PlanContext } from '../../planner/module.ts';
import { problemOf } from '../../source/source-error.ts';
import { type Chart, loadChart } from './chart/load.ts';
import { urlOf } from './chart/origin.ts';
import { type Access, ChartUnavailable, pullerFor } from './chart/pull.ts';
import { traitsOf, withTraitsOf } from './chart/traits.ts';
import { hasOutputRules, type Release } from './release.ts';
import type { LoadedRelease } from './render.ts';
import { type KnownVersions, resolveVersion } from './resolve-version.ts';
import { isChartFile, readValues, type Values } from './values.ts';
import { withoutLiveSources } from './values-from.ts';

export function accessOf(context: ObserveContext): Access & { known: KnownVersions } {
  const { live, settings, signal, untrusted, accepted, cache, changed } = context;
  return {
    download: true,
    secrets: { live, namespace: settings.namespace },
    trusted: untrusted ? accepted.map(({ spec }) => spec as Release['spec']) : undefined,
    known: {
      accepted: (release) => acceptedVersion(release, context),
      memory: cache,
      isPartial: changed !== undefined,
    },
    signal,
  };
}

/** What the same range of the same chart stands for in the accepted declaration. */
export function acceptedVersion({ declaration, spec }: Release, context: PlanContext): string | undefined {
  const unit = context.acceptedUnits.find(({ name }) => name === declaration.name);
  const was = unit?.value?.spec as Release['spec'] | undefined;
  const isSame = was
    ? urlOf(was) === urlOf(spec) && was.version === declaration.value.spec.version
    : context.isAccepted(declaration as unknown as Declaration);
  return isSame ? unit?.resolved?.version : undefined;
}

export async function prepare(
  declared: Release,
  access: Access & { known?: KnownVersions },
  traitsFor = traitsOf,
): Promise<LoadedRelease> {
  // To find the rights that a chart needs, a render without the cluster's values is better than none.
  const isForRights = access.download && !access.secrets;
  const valuesWith = (chart?: Chart): Promise<Values | undefined> =>
    readValues(isForRights ? withoutLiveSources(declared) : declared, access.secrets?.live, chart);
  const given = await valuesWith();
  const resolution = await resolveVersion(declared, access, access.known);
  const release = resolution
    ? { ...declared, resolution, spec: { ...declared.spec, version: resolution.version } }
    : declared;
  const chart = await loadChart(release, { files: release.files, pull: pullerFor(release, access) });
  const values = declared.spec.valuesFiles?.some(isChartFile) ? await valuesWith(chart) : given;
  if (!values) throw new ChartUnavailable('Its values are encrypted.');
  const unescaped = stringifyJson(values.given)
    .replace(/\\[nt]/g, ' ')
    .replaceAll('\\', '');
  const traits = withTraitsOf(unescaped, await traitsFor(chart));
  const output = hasOutputRules(release) ? (await import('./output/rules.ts')).outputRulesOf(release) : undefined;
  return { ...release, values, chart: withPatches(chart, release), traits, output };
}

/** Patches count as templates: a change to them outdates a cached render, and starts a revision. */
function withPatches(chart: Chart, { spec }: Release): Chart {
  const patches = [...(spec.patches ?? []), ...(spec.images ?? [])];
  if (patches.length === 0) return chart;
  return { ...chart, digest: digestOf([chart.digest, patches]), substance: digestOf([chart.substance, patches]) };
}

export function noticeAbout({ declaration }: Release, message: string): Notice {
  return { message: `HelmChart ${declaration.name}: ${message}`, position: declaration.position };
}

/** A fault of the chart or of its declaration makes the repository invalid. An outage does not. */
export function problemWith({ declaration }: Release, error: unknown, isOutage = false): Problem {
  const problem = problemOf(error, declaration.locate(['spec', 'chart']));
  const type = isOutage || error instanceof ChartUnavailable ? 'unknown' : 'invalid';
  return { ...problem, type, message: `HelmChart ${declaration.name}: ${problem.message}`, app: declaration.app };
}
