import { describe, groupKindOf, type ObjectRef } from '../../model/object.ts';
import type { Target } from '../../model/plan.ts';
import { invalid, type Position, type Problem } from '../../model/problem.ts';
import type { Repository } from '../../model/repository.ts';

/** An object or a task of an App. */
export interface Placed {
  target: Target;
  app?: string;
  position?: Position;
}

/** What lies outside the namespaces of its App. A Namespace counts as inside itself. */
export function outsideNamespaces({ apps }: Repository, placed: Placed[]): Problem[] {
  return placed.flatMap(({ target, app, position }) => {
    const namespaces = apps?.get(app ?? '')?.namespaces;
    if (!namespaces) return [];
    const isNamespace = target.apiVersion && groupKindOf(target as ObjectRef) === 'Namespace';
    const namespace = isNamespace ? target.name : target.namespace;
    if (namespace && namespaces.includes(namespace)) return [];
    const message = `${describe(target)} is ${namespace ? 'in another namespace' : 'cluster-scoped'}, and the App ${app} is confined to ${namespaces.join(', ')}.`;
    return { ...invalid(message, position, "Move it, or have the App's namespaces widened."), app };
  });
}
