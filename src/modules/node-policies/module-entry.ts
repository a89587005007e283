import type { ModuleEntry } from '../../planner/module-entry.ts';
import { purpose } from './purpose.ts';

export const nodePolicies: ModuleEntry = {
  name: 'node-policies',
  kinds: ['NodePolicy', 'SecurityPolicy'],
  purpose,
  cloudKinds: ['NodePolicyAttachment', 'CloudArmorPolicy'],
  load: async () => (await import('./index.ts')).nodePolicies,
};
