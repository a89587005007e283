import { type JsonObject, objectsAt, valueAt } from './json.ts';
import type { KubeObject } from './object.ts';

const podSpecPaths = [['spec', 'template', 'spec'], ['spec', 'jobTemplate', 'spec', 'template', 'spec'], ['spec']];

export function podSpecOf(object: KubeObject): JsonObject | undefined {
  return podSpecPaths
    .map((path) => valueAt(object, path))
    .find((spec) => Array.isArray(valueAt(spec, ['containers']))) as JsonObject | undefined;
}

export function containersOf(object: KubeObject): JsonObject[] {
  const spec = podSpecOf(object);
  return [...objectsAt(spec, 'initContainers'), ...objectsAt(spec, 'containers')];
}

export function podLabelsOf(workload: KubeObject): Record<string, string> | undefined {
  return valueAt(workload, ['spec', 'template', 'metadata', 'labels']) as Record<string, string> | undefined;
}

/** Whether some of a workload's pods stay as they are when its template changes. */
export function keepsOldPods({ spec }: KubeObject): boolean {
  return (
    valueAt(spec, ['paused']) === true ||
    valueAt(spec, ['updateStrategy', 'type']) === 'OnDelete' ||
    Number(valueAt(spec, ['updateStrategy', 'rollingUpdate', 'partition'])) > 0
  );
}
