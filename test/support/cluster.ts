import { afterAll, beforeAll, type TestContext } from 'vitest';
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

/** Skips a test, with the reason, when the suite runs on a server that is older than `feature`. */
export async function needsKubernetes({ skip }: TestContext, cluster: Cluster, minor: number, feature: string) {
  const { serverVersion } = await cluster.client.discovery();
  skip(Number(serverVersion.split('.')[1]) < minor, `Kubernetes ${serverVersion} has no ${feature}.`);
}
