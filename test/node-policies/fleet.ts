import pLimit from 'p-limit';
import type { KubeClient } from '../../src/kube/client.ts';
import { ComputeStandIn, nodeOf, type ReceivedRequest } from '../../src/sandbox/compute/index.ts';
import { accessConfigsOf, type InstanceSpec } from '../../src/sandbox/compute/resources.ts';

export const policyPath = (name: string, region = 'europe-west1') =>
  `projects/acme/regions/${region}/securityPolicies/${name}`;

export const nodePolicy = (name: string, spec: object) => ({
  apiVersion: 'trimtab.dev/v1',
  kind: 'NodePolicy',
  metadata: { name },
  spec,
});

export const installation = (name: string, sync: object = {}) => ({
  apiVersion: 'trimtab.dev/v1',
  kind: 'Installation',
  metadata: { name },
  spec: { targetNamespaces: ['default'], sync },
});

export const nodeRef = (name: string) => ({ apiVersion: 'v1', kind: 'Node', name });

export type Fleet = Awaited<ReturnType<typeof startFleet>>;

/** A Compute Engine stand-in with the policies edge, strict and theirs, whose VMs join the cluster as nodes. */
export async function startFleet(client: KubeClient) {
  const compute = await ComputeStandIn.start();
  const requests: ReceivedRequest[] = [];
  compute.onRequest = (request) => requests.push(request);
  for (const name of ['edge', 'strict', 'theirs']) {
    compute.resources.addSecurityPolicy({ project: 'acme', region: 'europe-west1', name });
  }
  const vm = (name: string) => [...compute.resources.instances.values()].find((instance) => instance.name === name)!;
  const createVm = (name: string, spec: Partial<InstanceSpec> = {}) =>
    compute.resources.addInstance({ project: 'acme', zone: 'europe-west1-b', name, ...spec });
  const limit = pLimit(32);

  return {
    compute,
    requests,
    env: { TRIMTAB_COMPUTE_ENDPOINT: compute.url },
    vm,
    createVm,
    writes: () => requests.filter(({ call }) => call === 'instances.setSecurityPolicy'),
    addNode: (name: string, labels: Record<string, string>, spec?: Partial<InstanceSpec>) =>
      limit(() => client.create(nodeOf(createVm(name, spec), labels))),
    relabel: (name: string, labels: Record<string, string | null>) =>
      client.patch(nodeRef(name), { metadata: { labels } }),
    /** The name of the policy on an interface's first external address. */
    carried: (name: string, nic = 0) =>
      accessConfigsOf(vm(name).networkInterfaces[nic]!)[0]?.securityPolicy?.split('/').at(-1),
    /** Attaches a policy, or detaches it, behind trimtab's back. */
    tamper: (name: string, policy?: string) =>
      compute.resources.preparePolicyChange(vm(name), policy ? policyPath(policy) : '', ['nic0'])(),
    async stop() {
      await compute.stop();
      await client.request({ method: 'DELETE', path: '/api/v1/nodes' });
    },
  };
}
