import { startSandboxCluster } from './cluster.ts';
import { ComputeStandIn, nodeOf } from './compute/index.ts';
import type { SecurityPolicySpec } from './compute/resources.ts';
import type { SandboxNode } from './nodes.ts';

export interface SandboxOptions {
  /** How many Nodes each pool has. */
  pools: Record<string, number>;
  /** The Nodes' VMs are in the project and region of the first. */
  securityPolicies: readonly [SecurityPolicySpec, ...SecurityPolicySpec[]];
}

export interface Sandbox {
  /** What points trimtab and kubectl at it. */
  environment: { KUBECONFIG: string; TRIMTAB_COMPUTE_ENDPOINT: string };
  crashed: Promise<Error>;
  stop(): Promise<void>;
}

/** A cluster as GKE would present it: each Node has a VM in the Compute Engine stand-in. */
export async function startSandbox({ pools, securityPolicies }: SandboxOptions): Promise<Sandbox> {
  const compute = await ComputeStandIn.start();
  for (const policy of securityPolicies) compute.resources.addSecurityPolicy(policy);
  const [{ project, region }] = securityPolicies;
  const nodes = Object.entries(pools).flatMap(([pool, size]) =>
    Array.from({ length: size }, (_, index): SandboxNode => {
      const zone = `${region}-${'bcd'[index % 3]}`;
      const instance = compute.resources.addInstance({ project, zone, name: `${pool}-${index + 1}` });
      const { metadata, spec } = nodeOf(instance, { pool, 'cloud.google.com/gke-nodepool': pool });
      return { ...metadata, ...(spec as { providerID: string }) };
    }),
  );
  const cluster = await startSandboxCluster({ nodes }).catch(async (error) => {
    await compute.stop();
    throw error;
  });
  return {
    environment: { KUBECONFIG: cluster.controlPlane.kubeconfig, TRIMTAB_COMPUTE_ENDPOINT: compute.url },
    crashed: cluster.controlPlane.crashed,
    stop: async () => void (await Promise.all([cluster.stop(), compute.stop()])),
  };
}
