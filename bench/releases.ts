import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { manifest, namespace } from '../test/support/manifests.ts';
import { archiveOf, merged, type RealChart, realCharts } from '../test/upstream/charts.ts';

export interface Release {
  name: string;
  chart: RealChart;
  values: object;
}

/** No controller runs here, so no hook's Job would end. */
const withoutHooks: Record<string, object> = { 'cert-manager': { startupapicheck: { enabled: false } } };

export const releaseOf = (chart: RealChart, name = chart.name): Release => ({
  name,
  chart,
  values: merged(chart.values ?? {}, withoutHooks[chart.name] ?? {}),
});

export const tenReleases = () => realCharts.slice(0, 10).map((chart) => releaseOf(chart));

export function filesOf({ name, chart, values }: Release) {
  const spec = { chart: `${chart.name}.tgz`, namespace: name, values };
  return [namespace(name), manifest('trimtab.dev/v1', 'HelmChart', name, { spec })];
}

export function copyCharts(folder: string) {
  for (const chart of realCharts) copyFileSync(archiveOf(chart), join(folder, `${chart.name}.tgz`));
}
