import { canonicalJson, isJsonObject, type Json, objectsAt, parseJson } from '../../../model/json.ts';

/** An entry of a kustomization's `images`. */
export interface ImageRule {
  name: string;
  newName?: string;
  newTag?: string;
  digest?: string;
}

/** The image after one rule, as Kustomize changes it: a new tag drops the digest, and a digest alone drops the tag. */
export function changedImage({ name, newName, newTag, digest }: ImageRule, image: string): string {
  const [, itsName, ...pinned] = /^([^@]*?)(?::([^:/@]+))?(?:@(.+))?$/s.exec(image) ?? [];
  if (itsName !== name) return image;
  const [tag, sum] = newTag || digest ? [newTag, digest] : pinned;
  return `${newName || name}${tag ? `:${tag}` : ''}${sum ? `@${sum}` : ''}`;
}

/** As in Kustomize, every list of containers counts, in any kind and at any depth. */
export function withImages<T extends { json: string }>(documents: T[], rules: ImageRule[]): T[] {
  const visit = (value: Json | undefined): void => {
    if (typeof value !== 'object' || value === null) return;
    const containers = isJsonObject(value)
      ? ['containers', 'initContainers'].flatMap((key) => objectsAt(value, key))
      : [];
    for (const container of containers) {
      if (typeof container.image === 'string')
        container.image = rules.reduce((image, rule) => changedImage(rule, image), container.image);
    }
    Object.values(value).forEach(visit);
  };
  return documents.map((document) => {
    if (!rules.some(({ name }) => document.json.includes(name))) return document;
    const object = parseJson(document.json);
    visit(object);
    return { ...document, json: canonicalJson(object) };
  });
}
