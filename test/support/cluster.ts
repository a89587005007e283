import { afterAll, beforeAll } from 'vitest';
import { type Cluster, type ClusterOptions, startCluster } from './start-cluster.ts';

export type { Cluster, ClusterOptions, Rule } from './start-cluster.ts';

/** One control plane for the file or `describe` block. Its fields are set once tests and later hooks run. */
export function useCluster(options?: ClusterOptions): Cluster {
  const cluster = {} as Cluster;
  beforeAll(async () => {
    Object.assign(cluster, await startCluster(options));
  });
  afterAll(() => cluster.stop?.());
  return cluster;
}
