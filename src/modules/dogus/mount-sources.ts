import { TrimtabError } from '../../model/problem.ts';
import type { Dogu } from './dogu-set.ts';
import { type Site, type Source, sourceOf } from './site.ts';

/** A pod whose source is missing would never start, after its predecessor has already been stopped. */
export function mountSources(site: Site, { name, spec }: Dogu): Source[] {
  return (spec.additionalMounts ?? []).map(({ sourceType, name: sourceName }) => {
    const source = sourceOf(site, sourceType === 'Secret' ? 'secret' : 'configMap', sourceName);
    if (source) return source;
    throw new TrimtabError(
      `${name} mounts ${sourceType} ${site.namespace}/${sourceName}, which does not exist.`,
      'Create it.',
    );
  });
}
