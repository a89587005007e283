import type { Tree } from '../../tree/tree.ts';
import { existing } from '../components.ts';
import type { AppSpec } from '../context.ts';
import { unlessEmpty } from '../foreign.ts';
import { expand, type Part } from './environment.ts';

/** An argument of `kustomize edit set image`: `[OLD=]NAME[:TAG][@DIGEST]`. */
export function imageOf(argument: string): NonNullable<AppSpec['images']>[number] {
  const [, old, name = '', newTag, digest] = /^(?:([^=]+)=)?([^@]*?)(?::([^:/@]+))?(?:@(.+))?$/s.exec(argument) ?? [];
  return { name: old ?? name, newName: old ? name : undefined, newTag, digest };
}

export async function kustomizeSpec(part: Part, tree: Tree): Promise<AppSpec> {
  const { application, path, source } = part;
  const options = source.kustomize ?? {};
  const expanded = (map: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(map).map(([key, value]) => [key, expand(value, part)]));
  const pairs = unlessEmpty(expanded(options.commonLabels));
  const includeSelectors = !options.labelWithoutSelector;
  return {
    namePrefix: options.namePrefix || undefined,
    nameSuffix: options.nameSuffix || undefined,
    namespace: options.namespace || undefined,
    images: unlessEmpty(options.images?.map((image) => imageOf(expand(image, part)))),
    replicas: unlessEmpty(
      options.replicas?.map(({ name, count }, index) => {
        if (!/^\d+$/.test(String(count)))
          application.refuse(
            [...path, 'kustomize', 'replicas', index, 'count'],
            'It is no whole number.',
            'Write one.',
          );
        return { name, count: Number(count) };
      }),
    ),
    labels: pairs && [{ pairs, includeSelectors, includeTemplates: options.labelIncludeTemplates }],
    annotations: unlessEmpty(
      options.commonAnnotationsEnvsubst ? expanded(options.commonAnnotations) : options.commonAnnotations,
    ),
    patches: unlessEmpty(options.patches),
    components: unlessEmpty(
      options.ignoreMissingComponents
        ? await existing(options.components, source.path ?? '', tree)
        : options.components,
    ),
  };
}
