import { KubeClient } from '../kube/client.ts';
import { ControlPlane, type ControlPlaneOptions } from './control-plane.ts';
import { addNode, type SandboxNode } from './nodes.ts';
import { defaultStorageClass } from './volumes.ts';
import { simulateWorkloads } from './workloads.ts';

export interface ClusterOptions extends ControlPlaneOptions {
  nodes?: SandboxNode[];
  /** Whether pods are reported as running and claims get volumes. It follows `controllers` unless it is set. */
  workloads?: boolean;
}

export interface SandboxCluster {
  controlPlane: ControlPlane;
  client: KubeClient;
  stop(): Promise<void>;
}

/** A real control plane whose Nodes, pods and volumes are make-believe. */
export async function startSandboxCluster(options: ClusterOptions = {}): Promise<SandboxCluster> {
  const { nodes = [{ name: 'node-1' }, { name: 'node-2' }], workloads = options.controllers ?? true } = options;
  const controlPlane = await ControlPlane.start(options);
  const client = KubeClient.connect({ kubeconfig: controlPlane.kubeconfig });
  const simulation = new AbortController();
  const stop = (): Promise<void> => {
    simulation.abort();
    return controlPlane.stop();
  };
  try {
    await Promise.all(nodes.map((node) => addNode(client, node)));
    if (workloads) {
      await client.create(defaultStorageClass, { manager: 'sandbox' });
      await simulateWorkloads(client, simulation.signal);
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return { controlPlane, client, stop };
}
