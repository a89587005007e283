import type { V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import { failed, type Reading } from './states.ts';

/** It has then crashed three times, the last after a pause of 10 seconds. */
const certainRestarts = 2;
/** How long trouble that may be passing must last: long enough for the kubelet's next attempt. */
const patience = 15_000;
/** After running for this long, a container starts afresh in the kubelet's back-off. */
const backOffReset = 600_000;

/** How long a container without a probe must have run before its readiness means anything. */
const provingTime = { first: 5000, restarted: 15_000 };

const pullErrors = ['ErrImagePull', 'ImagePullBackOff'];
const hopeless = ['InvalidImageName', 'ErrImageNeverPull'];

export function containersOf({ status }: V1Pod): V1ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

/** Other messages only repeat their reason, or are the runtime's or a hook's, which may quote the container's environment. */
const toldInNames = [...pullErrors, ...hopeless, 'CreateContainerConfigError'];

export function describeWaiting({ name, state }: V1ContainerStatus): string {
  const { reason = '', message } = state?.waiting ?? {};
  return `container ${name} is in ${reason}${message && toldInNames.includes(reason) ? `: ${message}` : ''}`;
}

/** A crash loop, or an image that cannot be had. */
export function containerFailure(pod: V1Pod): Reading | undefined {
  if (pod.metadata?.deletionTimestamp || pod.status?.phase === 'Failed') return undefined;
  // A Job's `backoffLimit` says how many crashes are too many.
  const mayCrash = (pod.spec?.restartPolicy ?? 'Always') !== 'Always';
  return containersOf(pod)
    .map((container) => imageFailure(container) ?? (mayCrash ? undefined : crashLoop(pod, container)))
    .find(Boolean);
}

function imageFailure(container: V1ContainerStatus): Reading | undefined {
  const { reason = '', message = '' } = container.state?.waiting ?? {};
  if (![...pullErrors, ...hopeless].includes(reason)) return undefined;
  const isCertain = hopeless.includes(reason) || /not ?found|manifest unknown|name unknown/i.test(message);
  return { ...failed(describeWaiting(container)), patience: isCertain ? undefined : patience };
}

/** Without a probe, a container is ready from the moment it starts, even if it is about to crash. */
export function isUnproven({ spec }: V1Pod, { name, state, restartCount }: V1ContainerStatus): boolean {
  const { readinessProbe, startupProbe } = spec?.containers?.find((one) => one.name === name) ?? {};
  if (readinessProbe || startupProbe) return false;
  if (!state?.running) return !!state?.terminated?.exitCode || restartCount > 0;
  // The node's clock may be ahead of ours.
  return Math.abs(runningFor(state)) < (restartCount > 0 ? provingTime.restarted : provingTime.first);
}

function runningFor(state: V1ContainerStatus['state']): number {
  return Date.now() - Number(new Date(state?.running?.startedAt ?? 0));
}

function crashLoop(pod: V1Pod, container: V1ContainerStatus): Reading | undefined {
  const { name, state, lastState, ready, restartCount } = container;
  const isCertain = restartCount >= certainRestarts;
  const { startedAt } = state?.running ?? state?.terminated ?? lastState?.terminated ?? {};
  const lastAttempt = startedAt && Number(new Date(startedAt));
  if (state?.waiting?.reason === 'CrashLoopBackOff')
    return { ...failed(describeWaiting(container)), lastAttempt, patience: isCertain ? undefined : 2 * patience };
  if (!isCertain || !lastState?.terminated || state?.terminated?.exitCode === 0) return undefined;
  if (ready && !isUnproven(pod, container)) return undefined;
  // Between two back-offs it runs or has just ended, and this attempt may be the one that works.
  const isTrying = runningFor(state) < backOffReset;
  const { exitCode } = state?.terminated ?? lastState.terminated;
  const failure = { ...failed(`container ${name} is in a crash loop: it exited with ${exitCode}`), lastAttempt };
  if (state?.terminated) return failure;
  return isTrying ? { ...failure, patience: 4 * patience } : undefined;
}
