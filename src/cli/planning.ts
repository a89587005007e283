import { KubeClient } from '../kube/client.ts';
import type { ConnectionOptions } from '../kube/kubeconfig.ts';
import { sameJson } from '../model/json.ts';
import type { Loaded } from '../model/repository.ts';
import { modules } from '../modules/index.ts';
import { type ClusterView, readCluster, readClusterUncached } from '../planner/live/cluster-view.ts';
import { failedPlan, type PlanInput, type Planned, plan } from '../planner/planner.ts';
import { loadRepository } from '../source/load.ts';
import { readAgeKeys } from '../state/age-keys.ts';
import type { State } from '../state/state.ts';

export interface SourceOptions extends ConnectionOptions {
  ref?: string;
}

export type PlanOptions = SourceOptions &
  Partial<Pick<PlanInput, 'exhaustive' | 'scan' | 'requests' | 'sampleCreations' | 'modules'>>;

export type PlannedPath =
  (Planned & { client: KubeClient; state: State }) | { plan: Planned['plan']; client?: undefined };

/** Loads a folder and plans it. The cluster is read while the files are still being parsed. */
export async function planPath(path: string, options: PlanOptions): Promise<PlannedPath> {
  const abandoned = new AbortController();
  let connection: KubeClient | undefined;
  const connect = (): KubeClient => {
    connection ??= KubeClient.connect(options);
    return connection;
  };
  const read = options.exhaustive ? readClusterUncached : readCluster;
  let early: { installation: unknown; view: Promise<ClusterView> } | undefined;
  let name: string | undefined;

  const loaded: Loaded = await loadRepository({
    modules: options.modules ?? modules,
    path,
    ref: options.ref,
    ageKeys: ({ value }) => readAgeKeys(connect(), value),
    readLive: (ref) => connect().get(ref),
    onInstallation: ({ value }) => {
      name = value.metadata.name;
      const view = (async () => read(connect().until(abandoned.signal), value))();
      // The repository's own errors come first; this one is met again below.
      view.catch(() => {});
      early = { installation: value, view };
    },
  });
  const { repository } = loaded;
  if (!repository) {
    abandoned.abort();
    return { plan: failedPlan(loaded, name) };
  }
  const client = connect();
  const { value } = repository.installation;
  const view = await (early && sameJson(early.installation, value) ? early.view : read(client, value));
  return { ...(await plan({ modules, ...options, repository, view, live: client })), client, state: view.state };
}
