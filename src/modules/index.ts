import type { ModuleEntry } from '../planner/module.ts';

export const modules: ModuleEntry[] = [
  { name: 'charts', kinds: ['HelmChart'], load: async () => (await import('./charts/index.ts')).charts },
  {
    name: 'node-policies',
    kinds: ['NodePolicy'],
    load: async () => (await import('./node-policies/index.ts')).nodePolicies,
  },
  {
    name: 'webhooks',
    kinds: ['Webhook', 'Defaults'],
    load: async () => (await import('./webhooks/index.ts')).webhooks,
  },
  { name: 'scanners', kinds: ['Scanners'], load: async () => (await import('./scanners/index.ts')).scanners },
  {
    name: 'dogus',
    kinds: ['DoguSet'],
    load: async () => (await import('./dogus/index.ts')).dogus,
  },
];
