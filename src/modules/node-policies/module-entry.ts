import type { ModuleEntry } from '../../planner/module.ts';

export const nodePolicies: ModuleEntry = {
  name: 'node-policies',
  kinds: ['NodePolicy', 'SecurityPolicy'],
  cloudKinds: ['NodePolicyAttachment', 'CloudArmorPolicy'],
  load: async () => (await import('./index.ts')).nodePolicies,
};
