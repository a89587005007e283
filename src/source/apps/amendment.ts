import { type FieldPath, type Json, type JsonObject, objectsAt } from '../../model/json.ts';
import type { Amendment } from '../kustomize/kustomization.ts';
import type { AppDeclaration } from './context.ts';

/** As in Flux, these replace the kustomization's own, and those are added to its own. */
const replacing = ['namespace', 'namePrefix', 'nameSuffix'] as const;
const appending = ['patches', 'components', 'replicas', 'labels'] as const;

export function needsKustomize({ value: { spec } }: AppDeclaration): boolean {
  return !!spec.annotations || [...replacing, ...appending, 'images' as const].some((field) => spec[field]?.length);
}

/** Writes an App's fields into its folder's kustomization. `resources` are for a folder that has none. */
export function amendmentOf({ value: { spec }, locate }: AppDeclaration, resources?: string[]): Amendment {
  const listAt = (content: JsonObject, field: string): Json[] => [content[field] ?? []].flat();
  return {
    apply(written) {
      const content: JsonObject = { ...written, ...(resources && { resources }) };
      for (const field of replacing) if (spec[field]) content[field] = spec[field];
      for (const field of appending) {
        if (spec[field]?.length) content[field] = [...listAt(written, field), ...(spec[field] as Json[])];
      }
      if (spec.images?.length) content.images = spec.images.reduce(withImage, objectsAt(written, 'images'));
      if (spec.annotations)
        content.commonAnnotations = { ...(written.commonAnnotations as JsonObject), ...spec.annotations };
      return content;
    },
    locate([field, index, ...rest]: FieldPath, written) {
      const added = Number(index) - listAt(written, String(field)).length;
      if (appending.some((one) => one === field) && added >= 0) return locate(['spec', String(field), added, ...rest]);
      return resources && locate(['spec', 'path']);
    },
  };
}

/** A tag and a digest both choose the version, so either replaces both. */
function withImage(images: JsonObject[], image: JsonObject): JsonObject[] {
  const own = images.find(({ name }) => name === image.name);
  if (!own) return [...images, image];
  const version = image.newTag || image.digest ? { newTag: undefined, digest: undefined } : {};
  return images.map((one) => (one === own ? { ...own, ...version, ...image } : one));
}
