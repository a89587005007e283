import { groupBy } from '../../../model/group-by.ts';
import { keyOf } from '../../../model/object.ts';
import type { Config } from '../config.ts';
import { matchesGlob, matchesImage } from '../globs.ts';
import { type Container, defersToController, type PodFacts, type ScannedObject } from './subject.ts';

/** An object that gets reports of its own. A workload's `pod` tells what its pods really run. */
export type Target = ScannedObject;

export function isExcluded({ exclude }: Config, { kind, namespace, labels }: ScannedObject): boolean {
  return (
    (kind === 'Node' && Object.entries(exclude.nodeLabels).some(([key, value]) => labels[key] === value)) ||
    exclude.labels.some((key) => Object.hasOwn(labels, key)) ||
    (namespace !== undefined && matchesGlob(exclude.namespaces, namespace))
  );
}

export function scannedContainers({ exclude }: Config, containers: Container[]): Container[] {
  return containers.filter(({ image }) => !matchesImage(exclude.images, image));
}

export function targetsOf(subjects: ScannedObject[], config: Config): Target[] {
  const byUid = new Map(subjects.map((subject) => [subject.uid, subject]));
  const ownerOf = (subject: ScannedObject | undefined): ScannedObject | undefined =>
    subject && defersToController(subject) ? ownerOf(byUid.get(subject.controller?.uid ?? '')) : subject;
  const pods = subjects.filter(({ kind }) => kind === 'Pod').sort((left, right) => right.createdAt - left.createdAt);
  const podsByOwner = groupBy(pods, (pod) => ownerOf(pod)?.uid ?? '');

  const targets = subjects.flatMap((subject): Target[] => {
    if (defersToController(subject) || isExcluded(config, subject)) return [];
    if (!subject.pod) return [subject];
    if (!(config.workloadKinds as string[]).includes(subject.kind)) return [];
    const its = podsByOwner.get(subject.uid) ?? [];
    const live = its.filter(({ isIdle }) => !isIdle);
    // A superseded revision keeps its reports for as long as it has pods, and no longer.
    if (subject.isIdle && subject.kind !== 'Pod' && live.length === 0) return [];
    const pod = live[0]?.pod ?? subject.pod;
    const containers = live.length > 0 ? containersOf(live) : withLastDigests(subject.pod, its);
    return [{ ...subject, pod: { ...pod, containers: scannedContainers(config, containers) } }];
  });
  return targets
    .map((target) => [keyOf(target), target] as const)
    .sort(([left], [right]) => (left < right ? -1 : 1))
    .map(([, target]) => target);
}

/** Pods also show injected sidecars. One name appears twice while they run different digests. */
function containersOf(pods: ScannedObject[]): Container[] {
  const all = pods.flatMap(({ pod }) => pod?.containers ?? []);
  const started = new Set(all.flatMap(({ name, image, running }) => (running ? `${name} ${image}` : [])));
  const telling = all.filter(({ name, image, running }) => running || !started.has(`${name} ${image}`));
  const distinct = groupBy(telling, ({ name, image, running }) => `${name} ${running?.split('@')[1] ?? image}`);
  return [...distinct.values()].map(([container]) => container as Container);
}

/** Between its runs, a CronJob is taken to run what it ran last. */
function withLastDigests({ containers }: PodFacts, endedPods: ScannedObject[]): Container[] {
  const ran = endedPods.flatMap(({ pod }) => pod?.containers ?? []);
  return containers.map(
    (wanted) =>
      ran.find(({ name, image, running }) => running && name === wanted.name && image === wanted.image) ?? wanted,
  );
}
