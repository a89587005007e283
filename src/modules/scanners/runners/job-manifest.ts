import { randomBytes } from 'node:crypto';
import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import type { KubeObject, OwnerReference } from '../../../model/object.ts';
import { type Config, ownName, scanLabels } from '../config.ts';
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

/** It passes the restricted Pod Security Standard, unless the database is a folder of the node. */
export function scanJob(config: Config, base: JobBase): KubeObject {
  const { path, claim } = config.trivy.database ?? {};
  const volume = claim
    ? { persistentVolumeClaim: { claimName: claim, readOnly: true } }
    : path && { hostPath: { path, type: 'Directory' } };
  const subPath = claim && path?.replace(/^\/+/, '');
  const pod = {
    nodeSelector: { 'kubernetes.io/os': 'linux', ...config.jobs.nodeSelector },
    tolerations: config.jobs.tolerations,
    securityContext: { runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532 },
    volumes: [{ name: 'tmp', emptyDir: {} }, ...(volume ? [{ name: 'database', ...volume }] : [])],
  };
  const database = { name: 'database', mountPath: databaseMount, subPath, readOnly: true };
  return jobOf('scan', config, base, pod, {
    resources: config.resources as V1Container['resources'],
    volumeMounts: [{ name: 'tmp', mountPath: '/tmp' }, ...(volume ? [database] : [])],
  });
}

/** Root without capabilities: enough to see the kubelet's command line and the modes of its files. */
export function collectorJob(config: Config, base: JobBase, nodeName: string): KubeObject {
  const pod = {
    nodeName,
    hostPID: true,
    tolerations: [{ operator: 'Exists' }],
    securityContext: { runAsUser: 0 },
    volumes: [{ name: 'host', hostPath: { path: '/' } }],
  };
  return jobOf('node-collector', config, base, pod, {
    resources: { requests: { cpu: '10m', memory: '64Mi' }, limits: { memory: '256Mi' } },
    volumeMounts: [{ name: 'host', mountPath: hostMount, readOnly: true }],
  });
}

function jobOf(
  prefix: string,
  config: Config,
  base: JobBase,
  pod: Partial<V1PodSpec>,
  container: Partial<V1Container>,
): KubeObject {
  const labels = { [scanLabels.job]: config.installation };
  const proxies = base.agent?.containers[0]?.env?.filter(({ name }) => /^(https?|no)_proxy$/i.test(name)) ?? [];
  const worker: V1Container = {
    name: workerContainer,
    image: jobImage(config, base),
    imagePullPolicy: config.jobs.image ? undefined : base.agent?.containers[0]?.imagePullPolicy,
    command: ['trimtab', 'scan-worker'],
    env: [{ name: 'HOME', value: '/tmp' }, { name: 'XDG_CACHE_HOME', value: '/tmp/cache' }, ...proxies],
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
      seccompProfile: { type: 'RuntimeDefault' },
    },
    ...container,
  };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: {
      namespace: config.scope.namespace,
      name: `trimtab-${prefix}-${randomBytes(5).toString('hex')}`,
      labels,
      ownerReferences: base.owner && [base.owner],
    },
    spec: {
      backoffLimit: 0,
      activeDeadlineSeconds: Math.ceil((jobServiceTime + 2 * config.timeout) / 1000),
      ttlSecondsAfterFinished: 60,
      template: {
        metadata: { labels: { ...config.jobs.podLabels, ...labels } },
        spec: {
          restartPolicy: 'Never',
          terminationGracePeriodSeconds: 1,
          serviceAccountName: ownName(config.installation),
          automountServiceAccountToken: false,
          enableServiceLinks: false,
          imagePullSecrets: base.agent?.imagePullSecrets ?? config.pullSecrets.map((name) => ({ name })),
          containers: [worker],
          ...pod,
        },
      },
    },
  };
}
