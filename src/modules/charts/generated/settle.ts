import { digestText } from '../../../model/digest.ts';
import { describe, isSecret, refOf } from '../../../model/object.ts';
import { type Outputs, outputOf } from '../../../model/output.ts';
import type { ReleaseObject } from '../items.ts';
import { type Derived, derive, type Replay } from './derived.ts';
import { type GeneratedField, generatedFields } from './fields.ts';
import {
  bcryptHash,
  fill,
  isReordering,
  match,
  onlyAddsTo,
  type Pattern,
  patternOf,
  resized,
  search,
} from './pattern.ts';

export interface SettleContext {
  /** The task whose outputs remember the generated values. */
  task: string;
  remembered: Outputs;
  /** The chart and its values are those that `remembered` was made for. */
  isUnchanged: boolean;
  /** An installed release is changing, so its pods roll if the chart says so. */
  isUpgrade: boolean;
  /** The Secrets whose generated values are to be made anew. */
  regenerate: string[];
  /** Whether a field varies only because the chart's lookup is kept from finding those Secrets. */
  followsRegenerated(key: string, path: string): boolean;
  /** Whether the first hash is of a password from the values or from `generated`, and the second is not of that password. */
  isOutdated(freshHash: string, keptHash: string, generated: string[]): Promise<boolean>;
  /** Absent where the chart is not to be given the values that are in use. */
  replay?(): Promise<Replay>;
}

export interface GeneratedValues {
  /** What to remember from now on. */
  outputs: Outputs;
  /** Some object takes a value that is not remembered yet. */
  isNew: boolean;
  /** The fields in which a generated value that may be in use gets replaced. */
  replaced: string[];
  /** The fields whose value may not fit the ones that are kept. */
  doubtful: string[];
}

interface Slot extends GeneratedField {
  item: ReleaseObject;
  id: string;
  pattern: Pattern;
  /** The value in use: the live one, else the remembered one. */
  previous?: string;
  remembered?: string;
}

/** All by the value that this render has. */
interface Choices {
  inUse: Map<string, string>;
  renewed: Set<string>;
  derived?: Derived;
}

const podMetadata = /\/template\/metadata\/(annotations|labels)\//;
const certificates = /^(-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----\s*)+$/;

/**
 * Gives every generated field of the items the value that it already has. A value that the chart uses in several
 * places is the same in all of them, and one that is new becomes an output of the task.
 */
export async function settle(items: ReleaseObject[], settleContext: SettleContext): Promise<GeneratedValues> {
  const slots = items.flatMap((item) => slotsOf(item, settleContext.remembered));
  const inUse = valuesInUse(slots);
  const triggers = triggersIn(slots);
  const renewed = valuesToRenew(slots, triggers, settleContext);
  const derived = await derivedValues(slots, { inUse, triggers, renewed }, settleContext);
  if (!settleContext.isUnchanged) await renewHashes({ inUse, renewed, derived }, settleContext);
  const settled: GeneratedValues = { outputs: {}, isNew: false, replaced: [], doubtful: [] };
  for (const slot of slots) {
    const { text, losesValue } = choose(slot, { inUse, renewed, derived }, settleContext);
    const value = slot.encode(text);
    settled.outputs[slot.id] = value;
    const field = `${slot.path.slice(1)} of ${describe(refOf(slot.item.object))}`;
    if (losesValue) settled.replaced.push(field);
    else if (slot.pattern.generated.some((fresh) => derived?.doubtful.has(fresh))) settled.doubtful.push(field);
    slot.item.sensitive ||=
      !isSecret(slot.item.object) &&
      slot.pattern.generated.some((one) => !triggers.has(one) && !certificates.test(one));
    const isKnown = text === slot.live || text === slot.remembered;
    // Until the write has happened, the next plan must not take the superseded value for the one in use.
    if (slot.live !== undefined && slot.live !== text) settled.outputs[`${slot.id}.supersedes`] = slot.live;
    settled.isNew ||= !isKnown;
    slot.set(isKnown ? value : outputOf(settleContext.task, slot.id));
  }
  return settled;
}

function slotsOf(item: ReleaseObject, outputs: Outputs): Slot[] {
  if (!item.again) return [];
  return generatedFields(item.object, item.again, item.live).map((field) => {
    const id = digestText(`${item.key} ${field.path}`).slice(0, 16);
    const stored = outputs[id];
    const isEncoded = field.encode('x') !== 'x';
    const remembered = stored && isEncoded ? Buffer.from(stored, 'base64').toString('latin1') : stored;
    const previous = field.live === outputs[`${id}.supersedes`] ? remembered : (field.live ?? remembered);
    return { ...field, item, id, remembered, previous, pattern: patternOf(field.first, field.second) };
  });
}

/** For each value of this render, the one that is in use in its place. Secrets are asked first. */
function valuesInUse(slots: Slot[]): Map<string, string> {
  const inUse = new Map<string, string>();
  const ranked = slots.toSorted((a, b) => rank(a) - rank(b));
  for (const find of [match, search]) {
    for (const { pattern, previous } of ranked) {
      if (previous === undefined || pattern.generated.every((fresh) => inUse.has(fresh))) continue;
      for (const [gap, value] of (find(pattern, previous) ?? []).entries()) {
        const fresh = pattern.generated[gap] as string;
        if (value !== undefined && !inUse.has(fresh)) inUse.set(fresh, value);
      }
    }
  }
  return inUse;
}

function valuesOf(slots: Slot[]): string[] {
  return slots.flatMap(({ pattern }) => pattern.generated);
}

/** Checksums, times and random words that are only there to roll pods. Any other value may be a credential. */
function triggersIn(slots: Slot[]): Set<string> {
  const elsewhere = new Set(valuesOf(slots.filter(({ path }) => !podMetadata.test(path))));
  return new Set(valuesOf(slots).filter((value) => !elsewhere.has(value)));
}

function rank({ item, live }: Slot): number {
  return (live === undefined ? 2 : 0) + (isSecret(item.object) ? 0 : 1);
}

function valuesToRenew(slots: Slot[], triggers: Set<string>, settleContext: SettleContext): Set<string> {
  const { isUnchanged, isUpgrade, regenerate, followsRegenerated } = settleContext;
  if (isUnchanged) return new Set();
  const named = slots.filter(
    ({ item: { key, object }, path }) =>
      (isSecret(object) && regenerate.includes(object.metadata.name)) || followsRegenerated(key, path),
  );
  return new Set([...valuesOf(named), ...(isUpgrade ? triggers : [])]);
}

/** Only a change needs this, and only where one generated value stays beside another. */
async function derivedValues(
  slots: Slot[],
  { inUse, renewed, triggers }: Choices & { triggers: Set<string> },
  { isUnchanged, isUpgrade, replay }: SettleContext,
): Promise<Derived | undefined> {
  const fields = slots.filter(({ first, second }) => !isReordering(first, second));
  const fresh = [...new Set(valuesOf(fields))].filter((value) => !triggers.has(value));
  const kept = new Map([...inUse].filter(([value]) => fresh.includes(value) && !renewed.has(value)));
  if (isUnchanged || !isUpgrade || !replay || kept.size === 0 || fresh.length < 2) return undefined;
  return derive(fields, { fresh, kept, isNew: (value) => !inUse.has(value) }, await replay());
}

async function renewHashes({ inUse, renewed, derived }: Choices, { isOutdated }: SettleContext): Promise<void> {
  for (const [fresh, kept] of inUse) {
    const sample = derived?.samples.get(fresh) ?? fresh;
    const [freshHash, keptHash = ''] = [sample, kept].map((text) => bcryptHash.exec(text)?.[0]);
    if (!freshHash || !(await isOutdated(freshHash, keptHash, derived?.given ?? []))) continue;
    renewed.add(fresh);
    derived?.values.set(fresh, sample);
  }
}

function choose(
  { first, second, previous, remembered, pattern }: Slot,
  { inUse, renewed, derived }: Choices,
  { isUnchanged }: SettleContext,
): { text: string; losesValue?: boolean } {
  if (isReordering(first, second)) return { text: previous && isReordering(first, previous) ? previous : first };
  const own = previous === undefined ? undefined : match(pattern, previous);
  const values = pattern.generated.map((fresh, gap) => (renewed.has(fresh) ? fresh : (own?.[gap] ?? inUse.get(fresh))));
  const isComplete = values.every((value) => value !== undefined);
  // The text around the values was edited by hand, or is a time that the pattern does not foresee.
  if (!own && isUnchanged && remembered !== undefined && (previous === remembered || !isComplete))
    return { text: remembered };
  // Within a revision, a list that somebody has changed by hand stays as it is.
  const fitted = pattern.generated.map((fresh, gap) => {
    const value = derived?.values.get(fresh) ?? values[gap] ?? fresh;
    return isUnchanged && own ? value : resized(value, fresh);
  });
  const text = fill(pattern, fitted);
  const isKept = fitted.every((value, gap) => values[gap] !== undefined && value.length >= values[gap].length);
  return { text, losesValue: previous !== undefined && !isKept && !onlyAddsTo(previous, text) };
}
