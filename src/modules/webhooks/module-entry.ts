import type { ModuleEntry } from '../../planner/module-entry.ts';
import { admissionPort } from './names.ts';
import { purpose } from './purpose.ts';

export const webhooks: ModuleEntry = {
  name: 'webhooks',
  kinds: ['Webhook', 'Defaults'],
  purpose,
  references: [
    { kind: 'Webhook', path: 'spec/service/namespace', to: 'Namespace' },
    { kind: 'Webhook', path: 'spec/service/name', to: 'Service' },
    { kind: 'Webhook', path: 'spec/certificate/namespace', to: 'Namespace' },
    { kind: 'Webhook', path: 'spec/certificate/name', to: 'Secret' },
    { kind: 'Webhook', path: 'spec/certificate/name', to: 'Certificate.cert-manager.io' },
  ],
  services: [
    {
      name: 'admission',
      runsOn: 'every-replica',
      ports: [{ name: 'admission', port: admissionPort }],
      run: async (context) => (await import('./server/service.ts')).runAdmission(context),
    },
  ],
  load: async () => (await import('./index.ts')).webhooks,
};
