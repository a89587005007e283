import { annotations } from '../../model/names.ts';
import type { ModuleEntry } from '../../planner/module-entry.ts';
import { purpose } from './purpose.ts';

const onObjects = "Put it on the chart's objects with spec.patches.";

export const charts: ModuleEntry = {
  name: 'charts',
  kinds: ['HelmChart'],
  purpose,
  namespaced: true,
  insteadOf: {
    [annotations.ignore]: 'Write spec.ignore.',
    [annotations.dependsOn]: "Write spec.dependsOn, or put it on the chart's objects with spec.patches.",
    [annotations.prune]: onObjects,
    [annotations.adoptFrom]: onObjects,
  },
  strayFieldRemedy: ({ kind, name }, path) =>
    `Correct the value that makes it, or drop it in the HelmChart: patches: [{target: {kind: ${kind}, name: "${name}"}, patch: '${JSON.stringify([{ op: 'remove', path }])}'}]`,
  dataFiles: {
    fields: [['spec', 'valuesFiles']],
    folders: [{ marker: 'Chart.yaml', noun: 'chart', sources: ['templates', 'crds'] }],
  },
  references: [
    { kind: 'HelmChart', path: 'spec/namespace', to: 'Namespace' },
    { kind: 'HelmChart', path: 'spec/secretRef/name', to: 'Secret' },
    { kind: 'HelmChart', path: 'spec/valuesFrom/secretRef/name', to: 'Secret' },
    { kind: 'HelmChart', path: 'spec/valuesFrom/configMapRef/name', to: 'ConfigMap' },
    { kind: 'HelmChart', path: 'spec/dependsOn', to: 'HelmChart.trimtab.dev' },
  ],
  renderAlone: async (...given) => (await import('./offline.ts')).renderAlone(...given),
  load: async () => (await import('./index.ts')).charts,
};
