import type { Defaults } from '../../../generated/defaults.ts';
import { ApiError } from '../../../kube/api-error.ts';
import type { JsonObject } from '../../../model/json.ts';
import type { KindRef, KubeObject } from '../../../model/object.ts';
import type { ObserveContext } from '../../../planner/module.ts';
import { explain } from '../../../planner/refusal.ts';
import { type Finding, finding } from '../finding.ts';
import { findResource, type KnownResource } from '../resources.ts';
import { leavesOf, nest } from './template.ts';

/**
 * Asks the API server whether each default fits each kind. It would drop a misspelled field without a word, and a
 * value of the wrong type would fail every request. A CRD in the repository may be about to change, so it is not asked.
 */
export async function misfitsOf(
  { kinds, defaults, rules = [] }: Defaults['spec'],
  { live, settings }: ObserveContext,
  resources: KnownResource[],
): Promise<Finding[]> {
  const trees = [
    { at: ['defaults'], tree: defaults, isComputed: false, choosesKinds: false },
    ...rules.flatMap((rule, index) => {
      const choosesKinds = /\.(kind|apiVersion)\b/.test(rule.when ?? '');
      return [
        { at: ['rules', index, 'defaults'], tree: rule.defaults, isComputed: false, choosesKinds },
        { at: ['rules', index, 'computed'], tree: rule.computed, isComputed: true, choosesKinds },
      ];
    }),
  ];
  const namespace = settings.targetNamespaces[0] ?? settings.namespace;
  const probe = async (kind: KindRef, body: JsonObject): Promise<string | undefined> => {
    if (findResource(resources, kind)?.isDeclared) return undefined;
    const metadata = { ...(body.metadata as JsonObject), namespace, name: 'trimtab-probe' };
    const error = await live
      .dryRun('apply', { ...body, ...kind, metadata } as KubeObject, { retries: 0 })
      .catch((error) => error);
    const misfit = error instanceof ApiError && error.isSchemaMismatch && misfitIn(explain(error, false));
    return misfit ? `This does not fit ${kind.kind}: ${misfit}.` : undefined;
  };
  const remedy = 'Correct it, or put it in a rule whose "when" tests object.kind.';
  const checks = trees.flatMap(({ at, tree, isComputed, choosesKinds }) =>
    leavesOf(tree).map(async ({ pattern, written, value }) => {
      // A null fits every type, so only the path of a computed value is checked.
      const body = nest(pattern, isComputed ? null : value) as JsonObject;
      const misfits = await Promise.all(kinds.map((kind) => probe(kind, body)));
      if (choosesKinds && misfits.includes(undefined)) return [];
      return misfits.flatMap((misfit) => finding(misfit, [...at, ...written], misfit ?? '', remedy));
    }),
  );
  return (await Promise.all(checks)).flat();
}

/** The probe's list items lack their keys, which the server also reports. */
function misfitIn(explanation: string): string | undefined {
  return explanation.split('; ').find((part) => /unknown field|: expected /.test(part));
}
