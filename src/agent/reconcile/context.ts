import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { KubeClient } from '../../kube/client.ts';
import type { ModuleEntry } from '../../planner/module-entry.ts';
import type { InstallationRef } from '../../state/stored.ts';
import type { AgentOptions } from '../options.ts';

/** What every part of the sync thread shares. */
export interface Context {
  options: AgentOptions;
  installationRef: InstallationRef;
  client: KubeClient;
  modules: ModuleEntry[];
  metrics: Registry;
  log: Logger;
  /** Aborted at shutdown. Writes in flight still finish. */
  signal: AbortSignal;
}
