import type { HelmChart } from '../../generated/helm-chart.ts';
import type { KubeObject } from '../../model/object.ts';

export function purpose(declaration: KubeObject): string {
  const { chart, version, repository, namespace } = declaration.spec as HelmChart['spec'];
  const parts = [chart, version, repository && `from ${repository}`, namespace && `in ${namespace}`];
  return `Installs the chart ${parts.filter(Boolean).join(' ')}.`;
}
