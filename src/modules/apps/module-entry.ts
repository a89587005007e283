import { annotations } from '../../model/names.ts';
import type { ModuleEntry } from '../../planner/module-entry.ts';
import { purpose } from './purpose.ts';

export const apps: ModuleEntry = {
  name: 'apps',
  kinds: ['App'],
  purpose,
  insteadOf: {
    [annotations.ignore]: 'Write spec.ignore.',
    [annotations.dependsOn]: 'Write spec.dependsOn.',
    [annotations.prune]: 'Write spec.prune.',
  },
  references: [
    { kind: 'App', path: 'spec/substituteFrom/secretRef/name', to: 'Secret' },
    { kind: 'App', path: 'spec/substituteFrom/configMapRef/name', to: 'ConfigMap' },
  ],
  load: async () => (await import('./index.ts')).apps,
};
