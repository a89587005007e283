import type { ModuleEntry } from '../../planner/module-entry.ts';
import { addCommands } from './commands.ts';
import { componentHealth } from './components/health.ts';
import { doguHealth } from './operator/health.ts';
import { purpose } from './purpose.ts';

export const dogus: ModuleEntry = {
  name: 'dogus',
  kinds: ['DoguSet'],
  purpose,
  dataFiles: { fields: [['spec', 'registry', 'path']] },
  references: [
    { kind: 'DoguSet', path: 'spec/namespace', to: 'Namespace' },
    { kind: 'DoguSet', path: 'spec/registry/secretRef/name', to: 'Secret' },
    { kind: 'DoguSet', path: 'spec/imagePullSecret', to: 'Secret' },
  ],
  health: { 'Dogu.k8s.cloudogu.com': doguHealth, 'Component.k8s.cloudogu.com': componentHealth },
  commands: addCommands,
  load: async () => (await import('./index.ts')).dogus,
};
