import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import { agentLabel, agentName, agentPort } from '../../model/agent.ts';
import type { KubeObject } from '../../model/object.ts';
import type { InstallationRef } from '../../state/stored.ts';

export interface Workload {
  image: string;
  /** Of `trimtab agent`. */
  flags: string[];
  /** Those of the modules' services. */
  ports: { name: string; port: number }[];
  memoryLimit: string;
  /** In gibibytes, on top of what git and the caches need. */
  moduleDisk: number;
  imagePullSecret?: string;
}

/**
 * glibc otherwise keeps freed memory: in a pool for each thread, and in blocks of up to 32 MiB once it has seen one.
 * It reads these only as a process starts.
 */
export const mallocTuning = { MALLOC_ARENA_MAX: '2', MALLOC_MMAP_THRESHOLD_: '65536' };

/** The agent's account, Service, disruption budget and Deployment, in the order to apply them. */
export function workloadObjects({ installation, namespace }: InstallationRef, workload: Workload): KubeObject[] {
  const name = agentName(installation);
  const metadata = { name, namespace };
  const matchLabels = { [agentLabel]: installation };
  const ports = [{ name: 'http', port: agentPort }, ...workload.ports];
  const pod: V1PodSpec = {
    serviceAccountName: name,
    enableServiceLinks: false,
    terminationGracePeriodSeconds: 45,
    // The image names its user. OpenShift gives each namespace its own, and refuses a pod that asks for another.
    securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
    topologySpreadConstraints: [
      {
        maxSkew: 1,
        topologyKey: 'kubernetes.io/hostname',
        whenUnsatisfiable: 'ScheduleAnyway',
        labelSelector: { matchLabels },
      },
    ],
    containers: [container({ ...workload, ports })],
    volumes: [{ name: 'tmp', emptyDir: {} }],
    ...(workload.imagePullSecret && { imagePullSecrets: [{ name: workload.imagePullSecret }] }),
  };
  const podMetadata = {
    labels: { ...matchLabels, 'app.kubernetes.io/name': 'trimtab' },
    annotations: { 'prometheus.io/scrape': 'true', 'prometheus.io/port': String(agentPort) },
  };
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector: matchLabels, ports } },
    {
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata,
      spec: { maxUnavailable: 1, selector: { matchLabels }, unhealthyPodEvictionPolicy: 'AlwaysAllow' },
    },
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata,
      spec: {
        replicas: 2,
        selector: { matchLabels },
        strategy: { rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } },
        template: { metadata: podMetadata, spec: pod },
      },
    },
  ];
}

function container({ image, flags, ports, memoryLimit, moduleDisk }: Workload): V1Container {
  return {
    name: 'agent',
    image,
    args: ['agent', ...flags, `--listen=:${agentPort}`, '--work-dir=/tmp/trimtab'],
    env: [
      { name: 'TRIMTAB_POD', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
      { name: 'HOME', value: '/tmp' },
      ...Object.entries(mallocTuning).map(([name, value]) => ({ name, value })),
    ],
    ports: ports.map(({ name, port }) => ({ name, containerPort: port })),
    startupProbe: {
      httpGet: { path: '/readyz', port: 'http' },
      periodSeconds: 1,
      timeoutSeconds: 3,
      failureThreshold: 300,
    },
    readinessProbe: { httpGet: { path: '/readyz', port: 'http' }, periodSeconds: 5, timeoutSeconds: 3 },
    livenessProbe: { httpGet: { path: '/healthz', port: 'http' }, periodSeconds: 20, timeoutSeconds: 10 },
    // GKE Autopilot evicts a pod beyond the disk that it has asked for.
    resources: {
      requests: { cpu: '100m', memory: '128Mi', 'ephemeral-storage': `${1 + moduleDisk}Gi` },
      limits: { memory: memoryLimit },
    },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
    volumeMounts: [{ name: 'tmp', mountPath: '/tmp' }],
  };
}
