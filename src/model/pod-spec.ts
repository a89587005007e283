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
