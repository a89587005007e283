import { randomBytes } from 'node:crypto';
import type { V1Container, V1PodSpec, V1SecurityContext, V1Volume, V1VolumeMount } from '@kubernetes/client-node';
import type { KubeObject, OwnerReference } from '../../../model/object.ts';
import { type Config, ownName, scanLabels } from '../config.ts';
import type { NodeImage } from '../subjects/subject.ts';
import { idleCommand, toolsMount } from '../trivy/image-container.ts';
import { proxyVariables } from './proxy-variables.ts';
import { hostMount } from './worker.ts';

/** What Jobs take over from the agent. */
export interface JobBase {
  agent?: V1PodSpec;
  /** The agent's pod, so that its Jobs go when it does. */
  owner?: OwnerReference;
}

export const workerContainer = 'scan';
export const databaseMount = '/trivy-db';
/** A Job takes no new task after this long, so its deadline never cuts one short. */
export const jobServiceTime = 15 * 60_000;

export function jobImage(config: Config, { agent }: JobBase): string | undefined {
  return config.jobs.image ?? agent?.containers[0]?.image;
}

/** Fields of a Job's pod, and of its worker container. */
interface JobParts {
  pod: Partial<V1PodSpec>;
  container: Partial<V1Container>;
}

const unprivileged: V1SecurityContext = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};

const asRootAnywhere: Partial<V1PodSpec> = {
  tolerations: [{ operator: 'Exists' }],
  securityContext: { runAsUser: 0, runAsGroup: 0 },
};

/** What Trivy needs, wherever it runs. */
function trivyParts({ trivy, jobs, resources }: Config): Pick<V1PodSpec, 'volumes'> & Partial<V1Container> {
  const { path, claim } = trivy.database ?? {};
  const database = claim
    ? { persistentVolumeClaim: { claimName: claim, readOnly: true } }
    : path && { hostPath: { path, type: 'Directory' } };
  const subPath = claim && path?.replace(/^\/+/, '');
  const volumes = [...(jobs.volumes ?? [])] as unknown as V1Volume[];
  const volumeMounts = [...(jobs.volumeMounts ?? [])] as unknown as V1VolumeMount[];
  if (!volumeMounts.some(({ mountPath }) => mountPath === '/tmp')) {
    volumes.push({ name: 'trimtab-tmp', emptyDir: {} });
    volumeMounts.push({ name: 'trimtab-tmp', mountPath: '/tmp' });
  }
  if (database) {
    volumes.push({ name: 'trimtab-database', ...database });
    volumeMounts.push({ name: 'trimtab-database', mountPath: databaseMount, subPath, readOnly: true });
  }
  return { volumes, volumeMounts, resources: resources as V1Container['resources'] };
}

/**
 * It passes the restricted Pod Security Standard, unless the database is a folder of the node. It names no user or
 * group, since OpenShift assigns them; elsewhere the image's apply.
 */
export function scanJob(config: Config, base: JobBase): KubeObject {
  const { nodeSelector, tolerations, affinity, podSecurityContext, securityContext } = config.jobs;
  const { volumes, ...container } = trivyParts(config);
  return jobOf('scan', config, base, {
    pod: {
      nodeSelector: { 'kubernetes.io/os': 'linux', ...nodeSelector },
      tolerations,
      affinity,
      securityContext: { runAsNonRoot: true, ...podSecurityContext },
      volumes,
    },
    container: { ...container, securityContext: { ...unprivileged, ...securityContext } },
  });
}

/** Root that may read any file of the image beside it, and nothing of the node. The baseline standard allows that. */
export function nodeImageJob(config: Config, base: JobBase, { node, id }: NodeImage): KubeObject {
  const { volumes = [], ...container } = trivyParts(config);
  const helper = {
    securityContext: unprivileged,
    resources: { requests: { cpu: '10m', memory: '64Mi' }, limits: { memory: '256Mi' } },
    volumeMounts: [{ name: 'trimtab-tools', mountPath: toolsMount }],
  };
  const write = ['trimtab', 'scan-idle-program', idleCommand];
  const idle = { command: [idleCommand], workingDir: toolsMount };
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] }];
  return jobOf('node-image', config, base, {
    pod: {
      ...asRootAnywhere,
      // The scheduler lets it wait for room. With a nodeName, the kubelet would refuse it while other scans hold the disk.
      affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
      shareProcessNamespace: true,
      initContainers: [{ name: 'tools', ...workerImage(config, base), command: write, ...helper }],
      containers: [{ name: 'image', image: id, imagePullPolicy: 'Never', ...idle, ...helper }],
      volumes: [...volumes, { name: 'trimtab-tools', emptyDir: {} }],
    },
    container: {
      ...container,
      securityContext: { ...unprivileged, capabilities: { drop: ['ALL'], add: ['DAC_OVERRIDE'] } },
    },
  });
}

/** Root without capabilities: enough to see the kubelet's command line and the modes of its files. */
export function collectorJob(config: Config, base: JobBase, nodeName: string): KubeObject {
  return jobOf('node-collector', config, base, {
    pod: { ...asRootAnywhere, nodeName, hostPID: true, volumes: [{ name: 'host', hostPath: { path: '/' } }] },
    container: {
      resources: { requests: { cpu: '10m', memory: '64Mi' }, limits: { memory: '256Mi' } },
      volumeMounts: [{ name: 'host', mountPath: hostMount, readOnly: true }],
    },
  });
}

function workerImage(config: Config, base: JobBase): Pick<V1Container, 'image' | 'imagePullPolicy'> {
  const imagePullPolicy = config.jobs.image ? undefined : base.agent?.containers[0]?.imagePullPolicy;
  return { image: jobImage(config, base), imagePullPolicy };
}

function jobOf(prefix: string, config: Config, base: JobBase, { pod, container }: JobParts): KubeObject {
  const { annotations, priorityClassName } = config.jobs;
  const labels = { [scanLabels.job]: config.installation };
  const proxies = proxyVariables(base.agent?.containers[0]);
  const worker: V1Container = {
    name: workerContainer,
    ...workerImage(config, base),
    command: ['trimtab', 'scan-worker'],
    env: [{ name: 'HOME', value: '/tmp' }, { name: 'XDG_CACHE_HOME', value: '/tmp/cache' }, ...proxies],
    securityContext: unprivileged,
    ...container,
  };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: {
      namespace: config.scope.namespace,
      name: `trimtab-${prefix}-${randomBytes(5).toString('hex')}`,
      labels,
      annotations,
      ownerReferences: base.owner && [base.owner],
    },
    spec: {
      backoffLimit: 0,
      activeDeadlineSeconds: Math.ceil((jobServiceTime + 2 * config.timeout) / 1000),
      ttlSecondsAfterFinished: 60,
      template: {
        metadata: { labels: { ...config.jobs.podLabels, ...labels }, annotations },
        spec: {
          restartPolicy: 'Never',
          terminationGracePeriodSeconds: 1,
          serviceAccountName: ownName(config.installation),
          automountServiceAccountToken: false,
          enableServiceLinks: false,
          imagePullSecrets: base.agent?.imagePullSecrets ?? config.pullSecrets.map((name) => ({ name })),
          priorityClassName,
          ...pod,
          containers: [worker, ...(pod.containers ?? [])],
        },
      },
    },
  };
}
