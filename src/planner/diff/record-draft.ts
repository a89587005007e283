import { isJsonObject, type Json, sameJson, valueAt } from '../../model/json.ts';
import type { KubeObject } from '../../model/object.ts';
import type { InventoryEntry } from '../../model/operation.ts';
import { parseQuantity } from '../../model/quantity.ts';
import { ourFields } from '../../ssa/ownership.ts';
import { hasOutputRefs } from '../desired/desired.ts';
import { type Draft, lazyDiff } from '../draft.ts';
import type { Planning } from '../planning.ts';
import { stepRecord } from '../policy/step-records.ts';
import { diffOf } from './diff.ts';
import { comparablePart, content, shown } from './display.ts';
import { objectDraft, type Preview } from './object-draft.ts';
import type { Write } from './write.ts';

/**
 * Whether a manifest has changed although its object stays as it is. That still needs consent, since a later repair
 * writes the new manifest. A chart's objects change with its declaration, so only their ignored fields count.
 */
export function isManifestChange({ state }: Planning, write: Write, preview: Preview): boolean {
  const { desired, entry, ignoredFields } = write;
  const known = state.inventory.get(desired.entryKey);
  const applied = known?.desired;
  if (applied && hasMoved(known, write)) return true;
  if (!applied || [applied, stepRecord(state, desired.entryKey)?.sent].includes(entry.desired)) return false;
  if (desired.module)
    return !entry.generated && !entry.sensitive && !hasOutputRefs(desired) && ignoredFields.length > 0;
  return (!entry.sensitive || state.keyStatus === 'stored') && !isRespelled(write, preview);
}

/** Another App brings another revision, and other rules for pruning. A module's objects move with their declaration. */
function hasMoved(known: InventoryEntry | undefined, { desired }: Write): boolean {
  return !desired.module && !known?.module && known?.app !== desired.details.app;
}

/** Its diff shows the ignored fields in which the manifest differs from the live object. */
export function recordDraft(planning: Planning, write: Write, entry: InventoryEntry, preview: Preview): Draft {
  const { desired, object, sent, current } = write;
  const known = planning.state.inventory.get(desired.entryKey);
  const { step, ...draft } = objectDraft(planning, write, preview, { force: true }) as Draft;
  const secrecy = step.sensitive && desired.secrecy === 'none' ? 'everything' : desired.secrecy;
  return {
    ...draft,
    step: {
      ...step,
      summary: `${hasMoved(known, write) ? `it moves here from ${known?.app ? `the App ${known.app}` : 'outside the Apps'}` : 'only the manifest changes'}; the object stays as it is`,
      risks: [],
      precondition: undefined,
      operation: { type: 'record', entry },
    },
    diff: lazyDiff(() => diffOf(shown('old', sent, object, secrecy), shown('new', object, sent, secrecy))),
    after: current,
  };
}

/** The manifest names the same fields as before, with the values that they have, as when `1000m` becomes `1`. */
function isRespelled({ object, current, ignoredFields }: Write, preview: Preview): boolean {
  const applied = typeof preview === 'string' ? undefined : preview.applied;
  if (!applied || !current || ignoredFields.length > 0) return false;
  const ownedPart = (one: KubeObject): Json | undefined =>
    withoutEmpties(comparablePart(content(one) as Json, undefined, ourFields(one)));
  return sameJson(ownedPart(current), ownedPart(applied)) && agrees(withoutEmpties(object as Json), applied as Json);
}

function withoutEmpties(value: Json | undefined): Json | undefined {
  if (Array.isArray(value)) return value.length > 0 ? value.map((item) => withoutEmpties(item) ?? {}) : undefined;
  if (!isJsonObject(value)) return value ?? undefined;
  const fields = Object.entries(value).map(([name, field]) => [name, withoutEmpties(field)]);
  const filled = fields.filter(([, field]) => field !== undefined);
  return filled.length > 0 ? Object.fromEntries(filled) : undefined;
}

/** Admission may overrule a value, and then an unchanged object says nothing about the manifest. */
function agrees(declared: Json | undefined, live: Json | undefined): boolean {
  if (Array.isArray(declared)) return declared.every((item, index) => agrees(item, valueAt(live, [index])));
  if (isJsonObject(declared))
    return Object.entries(declared).every(([name, field]) => agrees(field, valueAt(live, [name])));
  return declared === live || parseQuantity(String(declared)) === parseQuantity(String(live));
}
