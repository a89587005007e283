import { groupOf } from '../../model/object.ts';
import { invalid, type Problem } from '../../model/problem.ts';
import type { Manifest } from '../../model/repository.ts';
import { isSlipFor } from '../../model/suggestion.ts';
import { visible } from '../identity.ts';

/**
 * `groups` has the API group of each interpreted kind. An object with a slip in its kind would pass for a manifest, and
 * what it stands for would count as removed.
 */
export function misspeltKinds(documents: Manifest[], groups: Record<string, string>): Problem[] {
  const known = new Set(Object.values(groups));
  return documents.flatMap(({ apiVersion, kind, app, locate }) => {
    const group = groupOf(apiVersion);
    if (!known.has(group) || Object.hasOwn(groups, kind)) return [];
    const plain = kind.normalize('NFKC');
    const meant = Object.keys(groups).find((one) => groups[one] === group && (plain === one || isSlipFor(plain, one)));
    return meant
      ? { ...invalid(`${group} has no kind ${visible(kind)}.`, locate(['kind']), `Did you mean "${meant}"?`), app }
      : [];
  });
}
