import type { ModuleEntry } from '../../planner/module-entry.ts';

export const agentPod: ModuleEntry = {
  name: 'agent-pod',
  kinds: [],
  isUsed: (settings) => settings.agent !== undefined,
  load: async () => (await import('./index.ts')).agentPod,
};
