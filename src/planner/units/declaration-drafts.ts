import { type FieldPath, type Json, type JsonObject, valueAt } from '../../model/json.ts';
import { type Accepted, declarationId } from '../../model/plan.ts';
import type { Declaration, Resolved } from '../../model/repository.ts';
import type { ModuleRun } from '../desired/run-modules.ts';
import { diffOf } from '../diff/diff.ts';
import { masked, maskedButNamed, secretWord } from '../diff/display.ts';
import { type Draft, lazyDiff, outline } from '../draft.ts';
import type { ModuleEntry } from '../module-entry.ts';
import type { Planning } from '../planning.ts';
import { type DeclarationChange, declarationChanges } from './declarations.ts';

/** A step for each declaration of a module that is added, changed or removed. Running it accepts the change. */
export function declarationDrafts(planning: Planning, runs: ModuleRun[], candidate: Accepted): Draft[] {
  const { accepted, keyStatus } = planning.state;
  // Without the key, two encrypted versions cannot be compared.
  const isKnown = ({ before, after }: DeclarationChange): boolean =>
    keyStatus !== 'unreadable' || !before || !after || !!before.value || !!after.value;
  const changes = declarationChanges(accepted, candidate).filter(isKnown);
  return runs.flatMap((run) => {
    const declared = new Map(run.context.declarations.map((one) => [declarationId(one), one]));
    return changes
      .filter(({ target }) => run.entry.kinds.includes(target.kind))
      .map((change) => declarationDraft(planning, change, run, declared.get(change.id)));
  });
}

function declarationDraft(
  { state }: Planning,
  change: DeclarationChange,
  { name: module, entry, result }: ModuleRun,
  declaration: ModuleRun['context']['declarations'][number] | undefined,
): Draft {
  const { id, action, target } = change;
  const { effects, secretFields = [], resolved, ...details } = result.declarations?.[id] ?? {};
  const { position, sensitive } = declaration ?? {};
  const [old, next] = [change.before?.value, declaration?.value] as (JsonObject | undefined)[];
  const mask = sensitive ? maskedButNamed : maskedAt.bind(null, secretFields);
  const [before, after] = [mask(old, next, secretWord('old')), mask(next, old, secretWord('new'))];
  // The cluster keeps only a digest of an encrypted declaration, so its old side is unknown.
  const isUncomparable = sensitive && action === 'update' && !old;
  const diff = lazyDiff(() =>
    after && !isUncomparable
      ? diffOf(bodyOf(before, change.before?.resolved), { ...bodyOf(after, resolved), ...(sensitive ? {} : effects) })
      : '',
  );
  const step = outline(
    {
      id,
      action,
      target,
      cause: 'repository',
      module,
      summary: isUncomparable ? 'it is encrypted, so the change is not shown' : undefined,
      purpose: purposeOf(entry, declaration, change),
      sensitive: sensitive || undefined,
      operation: { type: 'accept' },
    },
    { position, ...details },
  );
  // Until the key is stored, a digest made with it would differ from run to run.
  const covers = sensitive && state.keyStatus !== 'stored' ? after : (change.after?.digest ?? null);
  return { step, position, diff, covers: resolved ? [covers, resolved] : covers, values: { before, after } };
}

function purposeOf(
  { purpose }: ModuleEntry,
  declaration: Declaration | undefined,
  { before }: DeclarationChange,
): string | undefined {
  if (declaration) return declaration.sensitive ? undefined : purpose?.(declaration.value);
  return purpose && before?.value && `Removes it. Until now: ${purpose(before.value)}`;
}

function maskedAt(
  fields: FieldPath[],
  value: Json | undefined,
  other: Json | undefined,
  word: string,
): Json | undefined {
  const copy = fields.length > 0 ? structuredClone(value) : value;
  for (const field of fields.filter((path) => valueAt(value, path) !== undefined)) {
    const holder = valueAt(copy, field.slice(0, -1)) as JsonObject;
    holder[field.at(-1) as string] = masked(valueAt(value, field), valueAt(other, field), word) as Json;
  }
  return copy;
}

/** Without the kind and the name, which the step shows. */
function bodyOf(declaration: Json | undefined, resolved?: Resolved): JsonObject | undefined {
  if (!declaration) return undefined;
  const { apiVersion: _version, kind: _kind, metadata, ...body } = declaration as JsonObject;
  const { name: _name, ...rest } = metadata as JsonObject;
  return { ...(Object.keys(rest).length > 0 && { metadata: rest }), ...body, ...(resolved && { resolved }) };
}
