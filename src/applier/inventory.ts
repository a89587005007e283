import pLimit from 'p-limit';
import type { KubeClient } from '../kube/client.ts';
import { keyOf, type ObjectRef } from '../model/object.ts';
import type { Accepted, Plan, Step } from '../model/plan.ts';
import { inventoryKey } from '../model/step-id.ts';
import type { Housekeeping } from '../planner/planner.ts';
import { writeMemo } from '../state/memos.ts';
import { dropOutputs } from '../state/outputs.ts';
import type { State } from '../state/state.ts';

// What a batch notes in the state before its steps run.

/** Longer than any process is likely to stay frozen with a request on its way. */
const lateCreationWindow = 24 * 3_600_000;

/** Records each object before it is made or adopted, so that a crash cannot orphan it or lose the order of its deletion. */
export function recordIntentions(state: State, steps: Step[]): void {
  for (const { action, target, operation } of steps) {
    if (operation?.type !== 'apply') continue;
    const key = inventoryKey(keyOf(target as ObjectRef), operation.share);
    const known = state.inventory.get(key);
    const { apiVersion, app, module, generated, sensitive, keep, dependsOn } = operation.entry;
    if (!known) state.setEntry(key, { apiVersion, app, module, generated, sensitive, keep, dependsOn });
    else if (action !== 'update') state.setEntry(key, { ...known, uid: undefined, answer: undefined });
    else if (sensitive && !known.sensitive) state.setEntry(key, { ...known, sensitive, answer: undefined });
  }
}

/** Call it on taking the lock. An entry without a UID is then a creation whose sender never heard the answer. */
export function recordUnconfirmed(state: State, now: Date): void {
  for (const [key, { since }] of state.unconfirmed) {
    if (now.getTime() - Date.parse(since) > lateCreationWindow) state.setUnconfirmed(key, undefined);
  }
  for (const [key, { uid, apiVersion, app, module, generated, sensitive, keep }] of state.inventory) {
    if (uid || state.unconfirmed.has(key)) continue;
    state.setUnconfirmed(key, {
      entry: { apiVersion, app, module, generated, sensitive, keep },
      since: now.toISOString(),
    });
  }
}

/** The inventory keys of the manifests that the plan changes, or could not plan. */
export function changedManifests({ inventory }: State, { steps, problems, apps }: Plan): Set<string> {
  const unplanned = new Set(apps?.flatMap(({ name, state }) => (state ? name : [])));
  const keys = [
    ...(unplanned.size > 0
      ? [...inventory].flatMap(([key, { app, revision }]) => (revision && unplanned.has(app ?? '') ? key : []))
      : []),
    ...steps.flatMap(({ id, cause }) => (cause === 'repository' ? id : [])),
    ...problems.flatMap(({ target }) => target ?? []),
  ];
  return new Set(keys.filter((key) => inventory.get(key)?.desired && !inventory.get(key)?.module));
}

/** Until its step has run, an object is repaired from the manifest that it had in its App's revision, or else in the accepted one. */
export function markRevision(
  state: State,
  keys: Iterable<string>,
  before: Accepted | undefined,
  { revision: next }: Plan,
): void {
  const ofApps = new Map(
    before?.declarations.flatMap(({ kind, name, revision }) => (kind === 'App' ? [[name, revision]] : [])),
  );
  for (const key of keys) {
    const entry = state.inventory.get(key);
    const last = ofApps.get(entry?.app ?? '') ?? before?.revision;
    const revision = last === next ? undefined : last;
    if (entry && !entry.revision && revision) state.setEntry(key, { ...entry, revision });
  }
}

/** For changes that a later commit has taken back. */
export function unmarkOthers(state: State, changed: ReadonlySet<string>): void {
  for (const [key, entry] of state.inventory) {
    if (entry.revision && !changed.has(key)) state.setEntry(key, { ...entry, revision: undefined });
  }
}

export function isEmptyHousekeeping({ entries, tasks, records, memos = [] }: Housekeeping): boolean {
  return entries.size + tasks.length + records.length + memos.length === 0;
}

/** While a module's old declarations stay in force, what the new ones have no use for is still needed. */
export function withoutModules(housekeeping: Housekeeping, modules: ReadonlySet<string | undefined>): Housekeeping {
  return {
    entries: new Map([...housekeeping.entries].filter(([, entry]) => !entry?.module || !modules.has(entry.module))),
    tasks: housekeeping.tasks.filter(({ module }) => !modules.has(module)),
    memos: housekeeping.memos?.filter(({ module }) => !modules.has(module)),
    records: housekeeping.records.filter(({ module }) => !modules.has(module)),
  };
}

/** An App that waits is repaired from its old manifests, so its entries must go on naming those. */
export function withoutApps(housekeeping: Housekeeping, waitingUnits: ReadonlySet<string>): Housekeeping {
  const entries = [...housekeeping.entries].filter(([, entry]) => !entry?.app || !waitingUnits.has(`App/${entry.app}`));
  return { ...housekeeping, entries: new Map(entries) };
}

export async function keepHouse(
  client: KubeClient,
  state: State,
  { entries, tasks, records, memos = [] }: Housekeeping,
): Promise<void> {
  await pLimit(8).map(memos, (memo) => writeMemo(client, state.installationRef, memo));
  for (const [key, entry] of entries) state.setEntry(key, entry);
  for (const { module, key } of records) state.setRecord(module, key, undefined);
  for (const { module, id } of tasks) {
    if (state.journal(module).get(id)?.outputs) await dropOutputs(client, state.installationRef, id);
    state.setJournal(module, id, undefined);
  }
}
