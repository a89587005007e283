import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Pod } from '@kubernetes/client-node';
import { LRUCache } from 'lru-cache';
import { tolerate } from '../kube/api-error.ts';
import { valueAt } from '../model/json.ts';
import { groupKindOf, type KubeObject } from '../model/object.ts';
import { type LabelSelector, matchesSelector } from '../model/selector.ts';
import { hasPods } from './built-in.ts';
import type { ObjectReader } from './children.ts';
import { containerFailure, isUnproven } from './containers.ts';
import { signalsOf } from './general/general.ts';
import { unknownShape } from './general/status-shape.ts';
import { isAnswered } from './health.ts';
import { currentPods, deploymentRevision } from './pods.ts';
import { healthy, progressing, type Reading, unseen } from './states.ts';

/** Many objects ask the same, and ask often. */
const fresh = { max: 1000, ttl: 2000 };

const selectedNode = 'volume.kubernetes.io/selected-node';
const provisioner = 'volume.kubernetes.io/storage-provisioner';

/** What the rest of the cluster says of an object whose own status leaves it open. */
export class Evidence {
  readonly #live: ObjectReader;
  readonly #failingPods = new LRUCache<string, Promise<KubeObject['metadata'][]>>(fresh);
  readonly #failures = new LRUCache<string, Promise<Reading | undefined>>(fresh);
  readonly #storageClasses = new LRUCache<string, Promise<KubeObject | undefined>>(fresh);
  readonly #nextLists = new Map<string, Promise<KubeObject['metadata'][]>>();
  readonly #controllers = new LRUCache<string, Promise<boolean>>(fresh);

  constructor(live: ObjectReader) {
    this.#live = live;
  }

  /** A workload that is on its way has failed if a pod of its current template has. A claim may be meant to wait. */
  async weigh(reading: Reading, object: KubeObject): Promise<Reading> {
    if (!needsEvidence(reading, object)) return reading;
    if (!hasPods(object)) return (await this.#awaitsFirstConsumer(object)) ? healthy : reading;
    const { uid, generation } = object.metadata;
    const failure = remembered(this.#failures, `${uid} ${generation}`, () => this.#podFailure(object));
    // Pods that cannot be read leave it on its way.
    const found = await failure.catch(() => undefined);
    return found ? { ...found, reason: `${reading.reason}; ${found.reason}`, ownReason: reading.reason } : reading;
  }

  /** For a workload that has just become healthy: it is still on its way until its containers have stayed up. */
  async confirm(workload: KubeObject): Promise<Reading> {
    const { namespace = '', name } = workload.metadata;
    // Workloads that ask together share a list, which must be newer than what any of them has seen.
    const listing =
      this.#nextLists.get(namespace) ??
      sleep(10).then(() => {
        this.#nextLists.delete(namespace);
        return this.#podsWhere(
          namespace,
          (pod) =>
            pod.spec?.restartPolicy === 'Always' &&
            !!pod.status?.containerStatuses?.some((one) => isUnproven(pod, one)),
        );
      });
    this.#nextLists.set(namespace, listing);
    const unproven = (await listing.catch(() => [])).some(({ ownerReferences, labels }) =>
      ownerReferences?.some((owner) => [name, `${name}-${labels?.['pod-template-hash']}`].includes(owner.name)),
    );
    return unproven ? progressing('it has no probe and has only just started') : healthy;
  }

  /** A kind has a controller if any of its objects has been told how it is doing. */
  async allowsAssumption({ assumption, isUnanswered }: Reading, object: KubeObject): Promise<boolean> {
    if (!assumption || !isUnanswered) return !!assumption;
    const id = `${groupKindOf(object)} ${object.metadata.namespace}`;
    return !(await remembered(this.#controllers, id, () => this.#hasController(object)));
  }

  /** Such a claim stays pending, by design, until a pod uses it. */
  async #awaitsFirstConsumer({ spec, metadata: { annotations } }: KubeObject): Promise<boolean> {
    const name = valueAt(spec, ['storageClassName']);
    if (typeof name !== 'string' || !name || annotations?.[selectedNode]) return false;
    const read = (): Promise<KubeObject | undefined> =>
      this.#live.get({ apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', name });
    // Credentials that reach only namespaces cannot read the class; a claim that nobody provisions yet is then let pass.
    return remembered(this.#storageClasses, name, read).then(
      (storageClass) => storageClass?.volumeBindingMode === 'WaitForFirstConsumer',
      () => !annotations?.[provisioner],
    );
  }

  async #podFailure(workload: KubeObject): Promise<Reading | undefined> {
    const { namespace = '' } = workload.metadata;
    const selector = valueAt(workload, ['spec', 'selector']) as LabelSelector | undefined;
    // One list serves all of a namespace's workloads, and usually ends the matter.
    const failing = await remembered(this.#failingPods, namespace, () =>
      this.#podsWhere(namespace, (pod) => !!containerFailure(pod)),
    );
    if (!failing.some(({ labels }) => matchesSelector(selector, labels))) return undefined;
    const failures = (await currentPods(this.#live, workload)).flatMap((pod) => {
      const failure = containerFailure(pod as V1Pod);
      return failure ? { ...failure, reason: `pod ${pod.metadata.name}: ${failure.reason}` } : [];
    });
    return failures.sort((left, right) => (left.patience ?? 0) - (right.patience ?? 0))[0];
  }

  /** Of those that have neither ended nor been deleted. */
  async #podsWhere(namespace: string, fits: (pod: V1Pod) => boolean): Promise<KubeObject['metadata'][]> {
    const found: KubeObject['metadata'][] = [];
    const options = {
      namespace,
      fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed',
      pageSize: 250,
      retries: 1,
    };
    for await (const { items } of this.#live.pages({ apiVersion: 'v1', kind: 'Pod' }, options)) {
      for (const pod of items) if (!pod.metadata.deletionTimestamp && fits(pod as V1Pod)) found.push(pod.metadata);
    }
    return found;
  }

  async #hasController(object: KubeObject): Promise<boolean> {
    const firstPage = async (namespace?: string): Promise<KubeObject[]> => {
      for await (const { items } of this.#live.pages(object, { namespace, pageSize: 50 })) return items;
      return [];
    };
    const others = (await firstPage().catch(tolerate(403))) ?? (await firstPage(object.metadata.namespace));
    return others.some((other) => isAnswered(other) && signalsOf(other, unknownShape(true)).length > 0);
  }
}

export function needsEvidence(reading: Reading, object: KubeObject): boolean {
  const isUnderWay = reading.state === 'progressing' && reading.reason !== unseen.reason;
  const hasMore = hasPods(object) || groupKindOf(object) === 'PersistentVolumeClaim';
  return isUnderWay && hasMore && !object.metadata.deletionTimestamp;
}

/** All of an object that evidence is sought by, for whoever keeps many. */
export function subjectOf({ apiVersion, kind, metadata, spec, status }: KubeObject): KubeObject {
  const { name, namespace, uid, generation, creationTimestamp, annotations } = metadata;
  const pick = <T>(from: unknown, ...keys: string[]): Record<string, T> =>
    Object.fromEntries(keys.map((key) => [key, valueAt(from, [key]) as T]));
  return {
    apiVersion,
    kind,
    metadata: {
      name,
      namespace,
      uid,
      generation,
      creationTimestamp,
      annotations: pick(annotations, deploymentRevision, selectedNode, provisioner),
    },
    spec: pick(spec, 'selector', 'storageClassName'),
    status: pick(status, 'observedGeneration', 'updateRevision'),
  };
}

function remembered<T>(cache: LRUCache<string, Promise<T>>, key: string, find: () => Promise<T>): Promise<T> {
  const known = cache.get(key);
  if (known) return known;
  const found = find();
  cache.set(key, found);
  return found;
}
