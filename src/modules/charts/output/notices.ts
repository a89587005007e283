import { objectsAt, sameJson } from '../../../model/json.ts';
import { describe, type KubeObject, refOf } from '../../../model/object.ts';
import { selectorOf, type Target } from '../../../model/patch-target.ts';
import { podSpecOf } from '../../../model/pod-spec.ts';
import type { Notice } from '../../../model/problem.ts';
import type { OverlayEntry } from '../../../model/repository.ts';
import type { ReleaseObject } from '../items.ts';
import type { Release } from '../release.ts';
import { changedImage, type ImageRule } from './images.ts';
import { deletesObject, patchesOf } from './patches.ts';

/** What was written for a release's objects, and does not reach them. */
export function outputNotices(release: Release, items: ReleaseObject[]): Notice[] {
  const { spec, declaration, namespace } = release;
  const objects = items.map(({ object }) => object);
  const listed = items.flatMap(({ object, events }) => (events ? [] : object));
  const unused = (field: 'patches' | 'ignore', index: number): Notice => ({
    message: `${field}[${index}] selects none of the chart's objects, so it does nothing.`,
    position: declaration.locate(['spec', field, index]),
  });
  const notices = [
    ...patchesOf(release).flatMap((patch) =>
      deletesObject(patch) || objects.some(patch.selects) ? [] : unused('patches', patch.index),
    ),
    ...(spec.ignore ?? []).flatMap(({ target }, index) =>
      listed.some(selectorOf(target, namespace)) ? [] : unused('ignore', index),
    ),
    ...(declaration.overlays ?? []).flatMap((entry) => missedBy(entry, release, items) ?? []),
  ];
  return notices.map((notice) => ({ ...notice, message: `HelmChart ${declaration.name}: ${notice.message}` }));
}

function missedBy(
  { field, value, locate }: OverlayEntry,
  { spec, namespace }: Release,
  items: ReleaseObject[],
): Notice | undefined {
  const target = value.target as Target;
  if (field === 'patches' && spec.patches?.some((own) => sameJson(own.target, target))) return undefined;
  const fits =
    field === 'images'
      ? (object: KubeObject) =>
          imagesOf(object).some((image) => changedImage(value as unknown as ImageRule, image) !== image)
      : lenientSelector(target, namespace);
  // Whether an image fits would tell something about a secret value.
  const missed = items.find(({ object, sensitive }) => !(sensitive && field === 'images') && fits(object));
  if (!missed) return undefined;
  const remedy =
    field === 'images'
      ? "Set the image in the HelmChart's values or images"
      : "Put it in the HelmChart's patches, or narrow its target";
  return {
    message: `This entry of ${field} fits ${describe(refOf(missed.object))}, but an overlay does not reach a chart's output. ${remedy}.`,
    position: locate(),
  };
}

/** Kustomize has accepted the target, so one that cannot be read here is no fault of the repository. */
function lenientSelector(target: Target, namespace: string): (object: KubeObject) => boolean {
  try {
    return selectorOf(target, namespace);
  } catch {
    return () => false;
  }
}

function imagesOf(object: KubeObject): string[] {
  return ['containers', 'initContainers']
    .flatMap((list) => objectsAt(podSpecOf(object), list))
    .map(({ image }) => String(image));
}
