import type { V1Container, V1NodeStatus, V1PodSpec, V1PodStatus } from '@kubernetes/client-node';
import { agentLabel } from '../../../model/agent.ts';
import { digestOf } from '../../../model/digest.ts';
import { stringifyJson } from '../../../model/json.ts';
import { type KubeObject, type ObjectRef, type OwnerReference, refOf } from '../../../model/object.ts';
import { podSpecOf } from '../../../model/pod-spec.ts';
import { type Config, scanLabels, scansOnNodes } from '../config.ts';
import type { FindingScope } from '../findings.ts';
import { subjectKindOf } from './kinds.ts';

export interface Container {
  name: string;
  /** As the pod writes it. */
  image: string;
  /** `repository@digest` of what the node runs. */
  running?: string;
  /** Only with `jobs.scanOnNodes`. */
  onNode?: NodeImage;
}

/** An image as one node's runtime knows it. */
export interface NodeImage {
  node: string;
  id: string;
  /** It was loaded onto the node, so no registry knows its digest. */
  isLocal: boolean;
}

export interface PodFacts extends Pick<V1PodSpec, 'imagePullSecrets' | 'serviceAccountName'> {
  containers: Container[];
  /** When the pod was made, while it is pending and so may yet tell its digests. */
  startingSince?: number;
}

/** The little that scanning needs of an object. Anything else may change without a new scan. */
export interface ScannedObject extends ObjectRef {
  uid: string;
  createdAt: number;
  labels: Record<string, string>;
  controller?: OwnerReference;
  /** The object as it is audited. A node has none, nor has an object that its controller stands for. */
  json?: string;
  specHash: string;
  pod?: PodFacts;
  /** It wants no pods, or it is a pod that has ended. */
  isIdle: boolean;
  /** The control-plane program that the pod runs. */
  component?: string;
  kubeletVersion?: string;
}

export type Scannable = KubeObject<{
  spec?: { replicas?: number };
  status?: V1PodStatus & Pick<V1NodeStatus, 'nodeInfo'>;
}>;

const podControllers = ['ReplicaSet', 'ReplicationController', 'StatefulSet', 'DaemonSet', 'Job'];
const controlPlane = /(?:^|\/)(kube-apiserver|kube-controller-manager|kube-scheduler|etcd)$/;
/** Controllers and kubectl store their own state in these. */
const bookkeeping = /^(deployment|kubectl|batch|pv|volume)\.kubernetes\.io\/|^deprecated\.daemonset\./;

export function subjectOf(object: Scannable, config: Config): ScannedObject | undefined {
  const { labels = {}, ownerReferences, uid = '', creationTimestamp = '', deletionTimestamp } = object.metadata;
  const node = object.status?.nodeInfo;
  // Anywhere else, these labels would be a way to hide from the scanners.
  const isOurs =
    object.metadata.namespace === config.scope.namespace && (scanLabels.job in labels || agentLabel in labels);
  if (deletionTimestamp || isOurs || node?.operatingSystem === 'windows') return undefined;

  const controller = ownerReferences?.find((owner) => owner.controller);
  const base = { ...refOf(object), uid, createdAt: Date.parse(creationTimestamp) || 0, labels, controller };
  if (object.kind === 'Node') {
    const { bootID, kubeletVersion } = node ?? {};
    return {
      ...base,
      isIdle: false,
      kubeletVersion: kubeletVersion || undefined,
      specHash: digestOf([bootID, kubeletVersion]),
    };
  }

  const spec = podSpecOf(object as KubeObject) as V1PodSpec | undefined;
  const phase = object.status?.phase ?? '';
  const audited = defersToController(base) ? undefined : auditedPart(object, Object.keys(config.checks).length > 0);
  const programs = object.metadata.namespace === 'kube-system' ? spec?.containers : undefined;
  return {
    ...base,
    json: audited && stringifyJson(audited),
    specHash: audited ? digestOf(audited) : '',
    pod: spec && {
      ...podFactsOf(config, spec, object.status),
      startingSince: phase === 'Pending' ? base.createdAt : undefined,
    },
    isIdle: object.spec?.replicas === 0 || /Succeeded|Failed/.test(phase),
    component: programs?.map(({ command }) => command?.[0]?.match(controlPlane)?.[1]).find(Boolean),
  };
}

/** A pod of a built-in workload, or a Job of a CronJob. Any other owner, such as a pod, does not describe what it owns. */
export function defersToController({ kind, controller }: Pick<ScannedObject, 'kind' | 'controller'>): boolean {
  if (!controller || !subjectKindOf(controller)) return false;
  return kind === 'Pod' ? podControllers.includes(controller.kind) : kind === 'Job' && controller.kind === 'CronJob';
}

export function findingScopeOf({ namespace, name, controller }: ScannedObject, image?: string): FindingScope {
  return { namespace, names: controller?.kind === 'Deployment' ? [name, controller.name] : [name], image };
}

function podFactsOf(config: Config, spec: V1PodSpec, status: V1PodStatus = {}): PodFacts {
  const { initContainerStatuses = [], containerStatuses = [], ephemeralContainerStatuses = [] } = status;
  const statuses = [...initContainerStatuses, ...containerStatuses, ...ephemeralContainerStatuses];
  const isScanned = ({ restartPolicy }: V1Container): boolean =>
    !config.exclude.initContainers || restartPolicy === 'Always';
  const declared = [
    ...(spec.initContainers ?? []).filter(isScanned),
    ...(spec.containers ?? []),
    ...(spec.ephemeralContainers ?? []),
  ];
  const containers = declared.map(({ name, image = '' }): Container => {
    const id = statuses.find((its) => its.name === name)?.imageID?.replace(/^[\w-]+:\/\//, '');
    // An image that was loaded onto the node has only a local id, which no registry knows.
    const isPullable = id?.includes('@') && !/(^|\/)import-\d{4}-\d\d-\d\d@/.test(id);
    if (!id || !spec.nodeName || !scansOnNodes(config)) return { name, image, running: isPullable ? id : undefined };
    const running = isPullable ? id : `${image.split('@')[0]}@${id.split('@').at(-1)}`;
    return { name, image, running, onNode: { node: spec.nodeName, id, isLocal: !isPullable } };
  });
  return { containers, imagePullSecrets: spec.imagePullSecrets, serviceAccountName: spec.serviceAccountName };
}

/** None of Trivy's own checks reads `replicas`, so scaling costs an audit only where there are custom ones. */
function auditedPart({ status: _, metadata, ...body }: Scannable, withReplicas: boolean): object {
  const { name, namespace, labels } = metadata;
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => !bookkeeping.test(key));
  return {
    ...body,
    metadata: { name, namespace, labels, annotations: Object.fromEntries(annotations) },
    spec: body.spec && { ...body.spec, replicas: withReplicas ? body.spec.replicas : undefined },
  };
}
