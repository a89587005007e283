import type { V1DaemonSet, V1Deployment, V1Job, V1Pod, V1ReplicaSet, V1StatefulSet } from '@kubernetes/client-node';
import type { Health, HealthRules } from '../model/health.ts';
import { objectsAt, valueAt } from '../model/json.ts';
import { crdGroupKind, groupKindOf, type KubeObject } from '../model/object.ts';
import { conditionOf, explain, whenTrue } from './conditions.ts';
import { containerFailure, containersOf, describeWaiting } from './containers.ts';
import { erring, failed, healthy, progressing, type Reading, suspended } from './states.ts';

function awaitCondition(object: unknown, type: string): Health {
  const condition = conditionOf(object, type);
  if (condition?.status === 'True') return healthy;
  return progressing(condition ? explain(condition) : `it is not ${type} yet`);
}

/** The first replica count that is below the desired one. */
function awaitCounts(wanted: number, counts: Record<string, number | undefined>, total = 0): Health {
  for (const [name, count = 0] of Object.entries(counts)) {
    if (count < wanted) return progressing(`${count} of ${wanted} pods are ${name}`);
  }
  return total > wanted
    ? progressing(`${total - wanted} old ${total - wanted > 1 ? 'pods remain' : 'pod remains'}`)
    : healthy;
}

function deployment(object: V1Deployment): Health {
  const { spec, status } = object;
  const progress = conditionOf(object, 'Progressing');
  if (spec?.paused) return suspended('it is paused');
  if (progress?.reason === 'ProgressDeadlineExceeded') return failed(explain(progress));
  const refusal = whenTrue(object, 'ReplicaFailure');
  if (refusal) return progressing(explain(refusal));
  const counts = {
    updated: status?.updatedReplicas,
    ready: status?.readyReplicas,
    available: status?.availableReplicas,
  };
  return awaitCounts(spec?.replicas ?? 1, counts, status?.replicas);
}

function statefulSet({ spec, status }: V1StatefulSet): Health {
  const wanted = spec?.replicas ?? 1;
  const counts = { ready: status?.readyReplicas, available: status?.availableReplicas ?? status?.readyReplicas };
  const ready = awaitCounts(wanted, counts, status?.replicas);
  // Its pods are replaced by hand, but a dependent still needs them ready.
  if (spec?.updateStrategy?.type === 'OnDelete') return ready;
  const partition = spec?.updateStrategy?.rollingUpdate?.partition ?? 0;
  return ready === healthy ? awaitCounts(Math.max(0, wanted - partition), { updated: status?.updatedReplicas }) : ready;
}

function daemonSet({ spec, status }: V1DaemonSet): Health {
  const counts = {
    ...(spec?.updateStrategy?.type !== 'OnDelete' && { updated: status?.updatedNumberScheduled }),
    ready: status?.numberReady,
    available: status?.numberAvailable,
  };
  return awaitCounts(status?.desiredNumberScheduled ?? 0, counts);
}

function replicaSet({ spec, status }: V1ReplicaSet): Health {
  const counts = { ready: status?.readyReplicas, available: status?.availableReplicas };
  return awaitCounts(spec?.replicas ?? 1, counts, status?.replicas);
}

export function podHealth(object: V1Pod): Reading {
  const { status, spec } = object;
  if (status?.phase === 'Succeeded') return healthy;
  const containers = containersOf(object);
  if (status?.phase === 'Failed') {
    const exited = containers.find(({ state }) => state?.terminated?.exitCode);
    return failed(
      exited
        ? `container ${exited.name} exited with ${exited.state?.terminated?.exitCode}`
        : (status.message ?? 'it failed'),
    );
  }
  const failure = containerFailure(object);
  if (failure) return failure;
  const stuck = containers.find(({ state }) => state?.waiting && state.waiting.reason !== 'PodInitializing');
  if (stuck) return progressing(describeWaiting(stuck));
  const scheduled = conditionOf(object, 'PodScheduled');
  if (scheduled?.status === 'False') return progressing(explain(scheduled));
  if (spec?.restartPolicy && spec.restartPolicy !== 'Always') return progressing('it has not finished');
  return awaitCondition(object, 'Ready');
}

/** kstatus is content with a Job that has started; whatever needs a Job needs it finished. */
function job(object: V1Job): Health {
  const failure = whenTrue(object, 'Failed') ?? whenTrue(object, 'FailureTarget');
  if (failure) return failed(explain(failure));
  if (whenTrue(object, 'Complete')) return healthy;
  return object.spec?.suspend ? suspended('it is suspended') : progressing('it has not finished');
}

/** Nothing can wait for a schedule, and a run that fails is no fault of the manifest's. */
function cronJob(object: KubeObject): Health {
  return valueAt(object, ['spec', 'suspend']) ? suspended('it is suspended') : healthy;
}

function claim(object: KubeObject): Health {
  const phase = valueAt(object, ['status', 'phase']);
  if (phase === 'Lost') return failed('its volume is lost');
  return phase === 'Bound' ? healthy : progressing('it is not bound to a volume');
}

function volume(object: KubeObject): Health {
  const isFailed = valueAt(object, ['status', 'phase']) === 'Failed';
  return isFailed ? failed(String(valueAt(object, ['status', 'message']) ?? 'it could not be reclaimed')) : healthy;
}

function service(object: KubeObject): Reading {
  const isBalanced = valueAt(object, ['spec', 'type']) === 'LoadBalancer';
  if (!isBalanced || objectsAt(object, 'status', 'loadBalancer', 'ingress').length > 0) return healthy;
  // A cloud's controller sets its finalizer before it starts on the load balancer.
  const isTakenUp = object.metadata.finalizers?.length;
  return {
    ...progressing('it has no address yet'),
    ...(!isTakenUp && { assumption: 'no load balancer has taken it up', patience: 3000 }),
  };
}

function definition(object: KubeObject): Health {
  const names = conditionOf(object, 'NamesAccepted');
  return names?.status === 'False' ? failed(explain(names)) : awaitCondition(object, 'Established');
}

/** A budget that allows no disruption just now is doing its job. One that cannot be computed blocks every drain. */
function budget(object: KubeObject): Reading {
  const allowed = conditionOf(object, 'DisruptionAllowed');
  return allowed?.reason === 'SyncFailed' ? erring(explain(allowed)) : healthy;
}

/** Their controllers always report `observedGeneration`, so its absence means that none has looked yet. */
export const controlled: HealthRules = {
  'Deployment.apps': deployment,
  'StatefulSet.apps': statefulSet,
  'DaemonSet.apps': daemonSet,
  'ReplicaSet.apps': replicaSet,
  ReplicationController: replicaSet,
};

const rules: HealthRules = {
  ...controlled,
  Pod: podHealth,
  'Job.batch': job,
  'CronJob.batch': cronJob,
  PersistentVolumeClaim: claim,
  PersistentVolume: volume,
  'PodDisruptionBudget.policy': budget,
  Node: (object) => awaitCondition(object, 'Ready'),
  Service: service,
  [crdGroupKind]: definition,
  'APIService.apiregistration.k8s.io': (object) => awaitCondition(object, 'Available'),
};

/** For Kubernetes' own kinds. One without a rule serves its dependents as soon as it exists. */
export function builtInRule(object: KubeObject): Reading {
  return rules[groupKindOf(object)]?.(object as never) ?? healthy;
}

export function hasPods(object: Pick<KubeObject, 'apiVersion' | 'kind'>): boolean {
  return groupKindOf(object) in controlled || groupKindOf(object) === 'Job.batch';
}
