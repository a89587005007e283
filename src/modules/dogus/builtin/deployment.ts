import type { V1Container, V1DeploymentSpec, V1HostAlias, V1PodSpec } from '@kubernetes/client-node';
import { digestOf } from '../../../model/digest.ts';
import type { KubeObject } from '../../../model/object.ts';
import type { Entries } from '../config/document.ts';
import type { Descriptor } from '../descriptor.ts';
import type { Dogu, DoguSet } from '../dogu-set.ts';
import { doguLabels, kinds, marks, metadataFor, operatorName, sharedNames } from '../names.ts';
import { resourcesOf } from './resources.ts';
import { containerSecurity, podSecurity } from './security.ts';
import { doguVolumes, exporterSidecar, initContainers } from './volumes.ts';

export interface Runtime {
  /** What is configured once the plan has run, by trimtab or by others. */
  global: Entries;
  config: Entries;
  /** Annotations of the pod template: the dogu restarts when one changes. */
  triggers: Record<string, string>;
  /** Its start may be blocked on the post-upgrade script, and gets three hours. */
  upgrading?: boolean;
}

const startSeconds = { usual: 1800, upgrading: 10_800 };

export function deploymentOf(set: DoguSet, dogu: Dogu, runtime: Runtime): KubeObject<{ spec: V1DeploymentSpec }> {
  const spec: V1DeploymentSpec = {
    replicas: dogu.spec.stopped ? 0 : 1,
    strategy: { type: 'Recreate' },
    // With the default of ten minutes, a start that the probe still allows would count as failed.
    progressDeadlineSeconds: runtime.upgrading ? startSeconds.upgrading : startSeconds.usual,
    selector: { matchLabels: { 'dogu.name': dogu.name } },
    template: {
      metadata: {
        labels: { ...doguLabels(dogu.name), 'dogu.version': dogu.descriptor.version },
        annotations: { 'kubectl.kubernetes.io/default-container': dogu.name, ...runtime.triggers },
      },
      spec: podOf(set, dogu, runtime),
    },
  };
  const metadata = { ...metadataFor(dogu), annotations: { [marks.rollout]: digestOf(spec) } };
  return { ...kinds.deployment, metadata, spec };
}

export function usesApi({ accounts }: Descriptor): boolean {
  return accounts.some(({ kind, producer }) => kind === 'k8s' && producer === operatorName);
}

function podOf(set: DoguSet, dogu: Dogu, runtime: Runtime): V1PodSpec {
  const { name, descriptor } = dogu;
  const { exporter: exporterImage = 'registry.cloudogu.com/k8s/rsync-sidecar:1.1.0' } = set.spec.images ?? {};
  const own = doguVolumes(descriptor);
  const init = initContainers(dogu, set.initImage);
  const exporter = exporterSidecar(dogu, exporterImage);
  const volumes = [...own.map(({ volume }) => volume), ...init.volumes, ...exporter.volumes];
  const container: V1Container = {
    name,
    image: descriptor.image,
    imagePullPolicy: 'IfNotPresent',
    env: [
      { name: 'POD_NAMESPACE', value: dogu.namespace },
      { name: 'POD_NAME', valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.name' } } },
      { name: 'ECOSYSTEM_MULTINODE', value: 'true' },
      { name: 'TZ', valueFrom: { configMapKeyRef: { name: sharedNames.timezone, key: 'timezone' } } },
      ...(dogu.spec.supportMode ? [{ name: 'SUPPORT_MODE', value: 'true' }] : []),
    ],
    ...(dogu.spec.supportMode ? { command: ['sleep', 'infinity'] } : probesOf(set, descriptor, runtime)),
    resources: resourcesOf(descriptor, runtime.config),
    securityContext: containerSecurity(dogu),
    volumeMounts: own.map(({ mount }) => mount),
  };
  return {
    hostname: name,
    hostAliases: hostAliasesOf(runtime.global),
    enableServiceLinks: false,
    automountServiceAccountToken: usesApi(descriptor),
    serviceAccountName: usesApi(descriptor) ? name : 'default',
    imagePullSecrets: [{ name: set.pullSecret }],
    securityContext: podSecurity(dogu),
    // A quota refuses a pod unless every container states its resources. These never add to the pod's total.
    initContainers: init.containers.map((helper) => ({ ...helper, resources: container.resources })),
    containers: [container, ...exporter.containers],
    volumes: [...new Map(volumes.map((volume) => [volume.name, volume])).values()],
  };
}

function probesOf(
  set: DoguSet,
  { readyState, livenessPort }: Descriptor,
  { upgrading }: Runtime,
): Partial<V1Container> {
  const { startupProbeSeconds: periodSeconds = 10, startupProbeTimeoutSeconds: timeoutSeconds = 1 } = set.spec;
  const failureThreshold = Math.ceil((upgrading ? startSeconds.upgrading : startSeconds.usual) / periodSeconds);
  const command = ['/bin/sh', '-c', '[ "$(doguctl state)" = "$1" ]', 'probe'];
  return {
    ...(readyState && {
      startupProbe: { exec: { command: [...command, readyState] }, timeoutSeconds, periodSeconds, failureThreshold },
    }),
    ...(livenessPort && {
      livenessProbe: {
        tcpSocket: { port: livenessPort },
        timeoutSeconds: 1,
        periodSeconds: 10,
        // With no startup probe to hold it off, this one would kill a long post-upgrade script.
        failureThreshold: (upgrading && !readyState ? startSeconds.upgrading : startSeconds.usual) / 10,
      },
    }),
  };
}

function hostAliasesOf(global: Entries): V1HostAlias[] | undefined {
  const prefix = 'containers/additional_hosts/';
  const hosts = [...global]
    .filter(([key]) => key.startsWith(prefix))
    .map(([key, ip]) => [key.slice(prefix.length), ip]);
  if (global.get('k8s/use_internal_ip') === 'true')
    hosts.push([global.get('fqdn') ?? '', global.get('k8s/internal_ip') ?? '']);
  // The list is keyed by address, so each may appear once.
  const byAddress = new Map<string, string[]>();
  for (const [host, ip] of hosts.sort()) {
    if (host && ip) byAddress.set(ip, [...(byAddress.get(ip) ?? []), host]);
  }
  return byAddress.size > 0 ? [...byAddress].map(([ip, hostnames]) => ({ ip, hostnames })) : undefined;
}
