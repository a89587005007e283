import type { ModuleEntry } from '../planner/module-entry.ts';
import { agentPod } from './agent-pod/module-entry.ts';
import { apps } from './apps/module-entry.ts';
import { charts } from './charts/module-entry.ts';
import { dogus } from './dogus/module-entry.ts';
import { healthRules } from './health/module-entry.ts';
import { nodePolicies } from './node-policies/module-entry.ts';
import { scanners } from './scanners/module-entry.ts';
import { webhooks } from './webhooks/module-entry.ts';

/** Every command loads this list, so an entry reaches the rest of its module only by dynamic imports. */
export const modules: ModuleEntry[] = [charts, nodePolicies, webhooks, scanners, dogus, healthRules, apps, agentPod];
