import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import pLimit from 'p-limit';
import { pinnedProgramPath } from '../src/programs/index.ts';
import { manifest, namespace } from '../test/support/manifests.ts';
import { scratchFolder } from '../test/support/scratch.ts';
import type { Cluster } from '../test/support/start-cluster.ts';
import { archiveOf, merged, type RealChart, realCharts } from '../test/upstream/charts.ts';
import { secondsOf } from './agent-stage.ts';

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

/** A busy server is slow to list new kinds, and until then a chart that asks for the cluster's APIs is rendered again. */
export async function servesAllKinds({ client }: Cluster) {
  const kind = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };
  const served = new Set(
    (await client.rediscover()).all().map(({ plural, apiVersion }) => `${plural}.${apiVersion.split('/')[0]}`),
  );
  return (await client.list(kind, { metadataOnly: true })).every(({ metadata }) => served.has(metadata.name));
}

export async function timeHelmAndKubectl({ kubeconfig }: Cluster, releases: Release[]) {
  const [helm, kubectl] = [await pinnedProgramPath('helm'), await pinnedProgramPath('kubectl')];
  const flags = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${join(scratchFolder(), 'kubectl')}`];
  const diff = async ({ name, chart, values }: Release) => {
    const template = [
      'template',
      name,
      archiveOf(chart),
      `-n${name}`,
      '--values=-',
      '--include-crds',
      '--no-hooks',
      '--kube-version=1.34.0',
    ];
    const { exitCode, stderr } = await execa(helm, template, { input: JSON.stringify(values) }).pipe(
      kubectl,
      ['diff', '--server-side', '--force-conflicts', '-f-', ...flags],
      { reject: false },
    );
    // 1 is a difference, as a fresh password is.
    if (exitCode !== 0 && exitCode !== 1) throw new Error(stderr);
  };
  return secondsOf(() => pLimit(2).map(releases, diff));
}
