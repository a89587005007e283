import type { ModuleEntry } from '../../planner/module-entry.ts';
import { addCommands } from './commands/index.ts';
import { purpose } from './purpose.ts';

export const scanners: ModuleEntry = {
  name: 'scanners',
  kinds: ['Scanners'],
  purpose,
  // Only a review scans in the agent's own container, and keeps Trivy's databases there.
  agentDisk: ({ review }) => (review && review.scan !== false ? 4 : 0),
  references: [
    { kind: 'Scanners', path: 'spec/pullSecrets', to: 'Secret' },
    { kind: 'Scanners', path: 'spec/trivy/server/secretRef/name', to: 'Secret' },
    { kind: 'Scanners', path: 'spec/trivy/caBundle/secretRef/name', to: 'Secret' },
    { kind: 'Scanners', path: 'spec/trivy/caBundle/configMapRef/name', to: 'ConfigMap' },
    { kind: 'Scanners', path: 'spec/broadcast/secretRef/name', to: 'Secret' },
    { kind: 'Scanners', path: 'spec/trivy/database/claim', to: 'PersistentVolumeClaim' },
  ],
  dataFiles: { fields: [['spec', 'vex']] },
  commands: addCommands,
  viewData: async (context) => (await import('./view/data.ts')).viewData(context),
  services: [
    { name: 'scanners', runsOn: 'leader', run: async (context) => (await import('./service.ts')).serve(context) },
  ],
  load: async () => (await import('./index.ts')).scanners,
};
