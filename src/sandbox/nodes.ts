import type { KubeClient } from '../kube/client.ts';

export interface SandboxNode {
  name: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  providerID?: string;
}

/** Registers a Node that is Ready, with no kubelet behind it. */
export async function addNode(client: KubeClient, node: SandboxNode): Promise<void> {
  const { name, labels, annotations, providerID } = node;
  const capacity = { cpu: '64', memory: '256Gi', pods: '1000' };
  const { serverVersion } = await client.discovery();
  await client.create(
    {
      apiVersion: 'v1',
      kind: 'Node',
      metadata: {
        name,
        annotations,
        labels: {
          'kubernetes.io/hostname': name,
          'kubernetes.io/os': 'linux',
          'kubernetes.io/arch': 'amd64',
          ...labels,
        },
      },
      spec: { providerID },
      status: {
        capacity,
        allocatable: capacity,
        conditions: [{ type: 'Ready', status: 'True', reason: 'Sandbox', message: 'No containers run here.' }],
        nodeInfo: { kubeletVersion: serverVersion, operatingSystem: 'linux', architecture: 'amd64' },
      },
    },
    { manager: 'kubelet' },
  );
}
