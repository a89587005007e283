import type { ModuleEntry } from '../../planner/module-entry.ts';
import { purpose } from './purpose.ts';

export const healthRules: ModuleEntry = {
  name: 'health',
  kinds: ['Health'],
  purpose,
  load: async () => (await import('./index.ts')).healthRules,
};
