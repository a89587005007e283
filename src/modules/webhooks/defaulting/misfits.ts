import type { Defaults } from '../../../generated/defaults.ts';
import { ApiError } from '../../../kube/api-error.ts';
import { type FieldPath, type Json, type JsonObject, stringifyJson, valueAt } from '../../../model/json.ts';
import type { KindRef, KubeObject } from '../../../model/object.ts';
import type { ObserveContext } from '../../../planner/module.ts';
import { explain } from '../../../ssa/refusal.ts';
import { errorIf, type FieldError } from '../field-error.ts';
import { findResource, type KnownResource } from '../resources.ts';
import { everyItem, leavesOf, nest, type Pattern, patternOf } from './template.ts';

interface TriedField {
  /** Where it is written in the spec. */
  at: FieldPath;
  pattern: Pattern;
  value: Json;
  /** Its rule's condition tests the kind. */
  choosesKinds?: boolean;
}

/**
 * Asks the API server whether each default fits each kind. It would drop a misspelled field without a word, and a
 * wrong value would fail every request. A CRD in the repository may be about to change, so it is not asked.
 */
export async function misfitsOf(
  { kinds, defaults, rules = [] }: Defaults['spec'],
  { live, settings }: ObserveContext,
  resources: KnownResource[],
): Promise<FieldError[]> {
  const fields = [
    ...triedFields(['defaults'], defaults),
    ...rules.flatMap((rule, index) => {
      const at = ['rules', index];
      // A null fits every type, so only the path of a computed or removed value is checked.
      const paths = [
        ...triedFields([...at, 'computed'], rule.computed),
        ...(rule.remove ?? []).map((text, item) => ({ at: [...at, 'remove', item], pattern: patternOf(text) })),
      ].map((field) => ({ ...field, value: null }));
      const choosesKinds = /\.(kind|apiVersion)\b/.test(rule.when ?? '');
      return [...triedFields([...at, 'defaults'], rule.defaults), ...paths].map((field) => ({
        ...field,
        choosesKinds,
      }));
    }),
  ];
  const namespace = settings.targetNamespaces[0] ?? settings.namespace;
  const probe = async (kind: KindRef, field: TriedField): Promise<string | undefined> => {
    if (findResource(resources, kind)?.isDeclared) return undefined;
    const body = withItemNames(nest(field.pattern, field.value), field.pattern) as JsonObject;
    const metadata = { ...(body.metadata as JsonObject), namespace, name: 'trimtab-probe' };
    const error = await live
      .dryRun('apply', { ...body, ...kind, metadata } as KubeObject, { retries: 0 })
      .catch((error) => error);
    const misfit = error instanceof ApiError && misfitIn(error, field);
    return misfit ? `This does not fit ${kind.kind}: ${misfit}.` : undefined;
  };
  const remedy = 'Correct it, or put it in a rule whose "when" tests object.kind.';
  const checks = fields.map(async (field: TriedField) => {
    const misfits = await Promise.all(kinds.map((kind) => probe(kind, field)));
    if (field.choosesKinds && misfits.includes(undefined)) return [];
    return misfits.flatMap((misfit) => errorIf(misfit, field.at, misfit ?? '', remedy));
  });
  return (await Promise.all(checks)).flat();
}

function triedFields(at: FieldPath, tree: unknown): TriedField[] {
  return leavesOf(tree).map(({ pattern, written, value }) => ({ at: [...at, ...written], pattern, value }));
}

/** The server looks at the values only once every list item has its key, which for these lists is a name. */
function withItemNames(body: Json, pattern: Pattern): Json {
  const path = pattern.map((part) => (part === everyItem ? 0 : part));
  for (const [index, part] of path.entries()) {
    const isNamed = part === 0 && /^((init)?containers|volumes|env)$/i.test(String(path[index - 1]));
    if (isNamed) (valueAt(body, path.slice(0, index + 1)) as JsonObject).name ??= 'probe';
  }
  return body;
}

/** The probe object lacks required fields, so only the server's complaints about this one value count. */
function misfitIn(error: ApiError, { pattern, value }: TriedField): string | undefined {
  if (error.isSchemaMismatch) {
    return explain(error, false)
      .split('; ')
      .find((part) => /unknown field|: expected /.test(part));
  }
  if (error.isBadQuantity) return 'it is no quantity, such as 500m or 1Gi';
  // The server quotes what the probe lacks as null, {} or "". Only the last can be a wrong value, at this very field.
  if (typeof value === 'object' && !Array.isArray(value)) return undefined;
  const path = `${pattern.filter((part) => part !== everyItem).join('.')}.`;
  const cause = error.status.details?.causes?.find(
    ({ field = '', message = '' }) =>
      (value !== '' || path.startsWith(`${field.replace(/\[\d+\]/g, '')}.`)) &&
      message.startsWith(`${field.endsWith('labels') ? 'Invalid' : 'Unsupported'} value: ${stringifyJson(value)}:`),
  );
  return cause?.message?.replace(/ \(e\.g\..*/s, '');
}
