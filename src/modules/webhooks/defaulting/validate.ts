import type { Defaults } from '../../../generated/defaults.ts';
import { compileCel } from '../../../model/cel.ts';
import { type FieldPath, formatPath, valueAt } from '../../../model/json.ts';
import { messageOf, TrimtabError } from '../../../model/problem.ts';
import { errorIf, type FieldError } from '../field-error.ts';
import { variableNames } from './expression.ts';
import { everyItem, type Leaf, leavesOf, type Pattern, patternOf } from './template.ts';

type Rule = NonNullable<Defaults['spec']['rules']>[number];

export function checkDefaults(spec: Defaults['spec']): FieldError[] {
  const { defaults, rules = [], trackAuthors, rejectUnknownFields } = spec;
  const isIdle = !defaults && rules.length === 0 && !trackAuthors && !rejectUnknownFields;
  return [
    ...errorIf(isIdle, [], 'This Defaults does nothing.', 'Add defaults, rules, trackAuthors or rejectUnknownFields.'),
    ...checkFixed(defaults, ['defaults']),
    ...rules.flatMap((rule, index) => checkRule(rule, ['rules', index])),
  ];
}

function checkRule(
  { when, defaults, computed, overwrite, remove, deny, denyExpression }: Rule,
  at: FieldPath,
): FieldError[] {
  const overwritten = Object.entries(overwrite ? { defaults, computed } : {}).flatMap(([field, tree]) =>
    leavesOf(tree).flatMap(({ pattern, written }) => checkChangeable(pattern, [...at, field, ...written])),
  );
  const purposes = [defaults ?? computed ?? remove, deny, denyExpression].filter(Boolean).length;
  return [
    ...errorIf(
      purposes !== 1,
      at,
      'A rule either changes fields or denies.',
      'Give it defaults, computed or remove, or else one of deny and denyExpression.',
    ),
    ...errorIf(
      overwrite && !defaults && !computed,
      [...at, 'overwrite'],
      'The rule has no value to write.',
      'Add defaults or computed.',
    ),
    ...overwritten,
    ...(remove ?? []).flatMap((text, index) => checkRemoval(text, [...at, 'remove', index])),
    ...checkExpression(when, [...at, 'when']),
    ...checkExpression(denyExpression, [...at, 'denyExpression']),
    ...checkFixed(defaults, [...at, 'defaults']),
    ...leavesOf(computed).flatMap((leaf) => {
      const path = [...at, 'computed', ...leaf.written];
      const item = leaf.pattern.includes(everyItem) ? ['item'] : [];
      return [...checkPattern(leaf, path), ...checkExpression(leaf.value, path, item)];
    }),
  ];
}

function checkRemoval(text: string, path: FieldPath): FieldError[] {
  try {
    const pattern = patternOf(text);
    const remedy = 'Remove the whole list, or overwrite it with a computed one.';
    return [
      ...errorIf(pattern.at(-1) === everyItem, path, 'Only fields can be removed, not items of a list.', remedy),
      ...checkChangeable(pattern, path),
    ];
  } catch (error) {
    if (!(error instanceof TrimtabError)) throw error;
    return errorIf(true, path, error.message, error.remedy ?? '');
  }
}

/** What identifies an object, to Kubernetes or to trimtab, stays. */
function checkChangeable([top, field, key]: Pattern, path: FieldPath): FieldError[] {
  const isSingleKey = (field === 'labels' || field === 'annotations') && typeof key === 'string';
  const isOpen = isSingleKey ? !key.startsWith('trimtab.dev/') : field === 'finalizers' || field === 'ownerReferences';
  return errorIf(
    top === 'apiVersion' || top === 'kind' || (top === 'metadata' && !isOpen),
    path,
    'A rule cannot overwrite or remove this.',
    "Of metadata, name finalizers, ownerReferences, or single labels and annotations that are not trimtab's.",
  );
}

function checkFixed(tree: unknown, at: FieldPath): FieldError[] {
  return leavesOf(tree).flatMap((leaf) => {
    const path = [...at, ...leaf.written];
    const field = String(leaf.written.at(-1));
    const { value } = leaf;
    const isMeantForEach =
      Array.isArray(value) &&
      (field === 'containers' || (field === 'initContainers' && !value.every((item) => valueAt(item, ['image']))));
    return [
      ...checkPattern(leaf, path),
      ...errorIf(value === null, path, `${formatPath(leaf.written)} has no value.`, 'Give it one, or remove it.'),
      ...errorIf(
        isMeantForEach,
        path,
        `A list is a default for the whole of ${field}, not for its items.`,
        `To reach every container, write "${field}[*]:" with the fields below it.`,
      ),
    ];
  });
}

function checkPattern({ pattern }: Leaf, path: FieldPath): FieldError[] {
  const odd = pattern.find((part) => part !== everyItem && /^$|[[\]]|^__proto__$/.test(part));
  const isFlat = typeof pattern[0] === 'string' && pattern[0].includes('.');
  const isIdentity = pattern[0] === 'metadata' && ['name', 'namespace', 'managedFields'].includes(pattern[1] as string);
  return [
    ...errorIf(odd !== undefined, path, `"${String(odd)}" is not a field name.`, 'Only "NAME[*]" selects list items.'),
    ...errorIf(isFlat, path, `"${String(pattern[0])}" is a path, not a field.`, 'Nest the fields as in the object.'),
    ...errorIf(pattern.at(-1) === everyItem, path, 'A list item is never absent.', 'Put fields below the "[*]" key.'),
    ...errorIf(isIdentity, path, `metadata.${String(pattern[1])} cannot have a default.`, 'Remove it.'),
  ];
}

function checkExpression(expression: unknown, path: FieldPath, moreVariables: string[] = []): FieldError[] {
  if (expression === undefined) return [];
  if (typeof expression !== 'string') {
    return errorIf(true, path, 'A computed value is a CEL expression.', 'Quote it, or move it to defaults.');
  }
  const variables = [...variableNames, ...moreVariables];
  try {
    compileCel(expression, variables);
    return [];
  } catch (error) {
    const message = `The expression is not valid: ${messageOf(error).split('\n')[0]}`;
    return errorIf(true, path, message, `It can use ${variables.join(', ')}.`);
  }
}
