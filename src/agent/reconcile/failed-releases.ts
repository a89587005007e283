import { keyOf, type ObjectRef } from '../../model/object.ts';
import type { Step } from '../../model/plan.ts';
import { objectKeyOf } from '../../model/step-id.ts';
import type { UnitVersion } from '../../state/control.ts';
import { type HistoryEntry, hasRun, resultsOf, type SyncSummary, wentBackTo } from '../../state/history-entry.ts';

export interface FailedRelease {
  unit: string;
  /** The keys of the objects that it wrote, and of their users. */
  keys: string[];
  /** The last version of the unit that was healthy, or why it cannot go back. */
  lastHealthy: UnitVersion | { obstacle: string };
}

/** A step that needed consent, or cannot be undone, is not crossed by a rollback in either direction. */
export function isPointOfNoReturn({ heldBy, risks }: Step): boolean {
  return heldBy.length > 0 || risks.some(({ type }) => type === 'irreversible');
}

/** The units whose latest sync has failed. `entries` are the syncs of commits, the newest first, and `history` is all of it. */
export function failedReleases(entries: HistoryEntry[], history: SyncSummary[]): FailedRelease[] {
  const byUnit = new Map<string, UnitSync[]>();
  for (const sync of entries.flatMap(unitSyncsIn)) byUnit.set(sync.unit, [...(byUnit.get(sync.unit) ?? []), sync]);
  return [...byUnit].flatMap(([unit, syncs]) =>
    // Only a release has `replaced`: a rollback that fails is not rolled back in turn.
    syncs[0]?.state === 'failed' && syncs[0].entry.replaced
      ? { unit, keys: syncs[0].ran.flatMap(keysOf), lastHealthy: lastHealthyIn(syncs, history) }
      : [],
  );
}

interface UnitSync {
  unit: string;
  entry: HistoryEntry;
  ran: Step[];
  state: 'failed' | 'progressing' | 'well';
}

const keysOf = ({ id, usedBy = [] }: Step): string[] => [objectKeyOf(id), ...usedBy];

function unitSyncsIn(entry: HistoryEntry): UnitSync[] {
  const steps = new Map(entry.plan.steps.map((step) => [step.id, step]));
  const reports = new Map(entry.unhealthy?.map((report) => [keyOf(report as ObjectRef), report.state]));
  const syncs = new Map<string, UnitSync>();
  for (const result of resultsOf(entry)) {
    const step = steps.get(result.step);
    if (step?.cause !== 'repository' || !(hasRun(result) || result.outcome === 'failed')) continue;
    const unit = step.app ?? '';
    const sync = syncs.get(unit) ?? { unit, entry, ran: [], state: 'well' };
    syncs.set(unit, sync);
    sync.ran.push(step);
    const states = keysOf(step).map((key) => reports.get(key));
    if (result.outcome !== 'done' || states.includes('failed')) sync.state = 'failed';
    else if (states.includes('progressing') && sync.state === 'well') sync.state = 'progressing';
  }
  return [...syncs.values()];
}

/** Goes back through the syncs that were never seen healthy, and through the earlier parts of the same commit's. */
function lastHealthyIn(syncs: UnitSync[], history: SyncSummary[]): FailedRelease['lastHealthy'] {
  let version: UnitVersion | undefined;
  for (const [index, { unit, entry, ran, state }] of syncs.entries()) {
    const later = syncs[index - 1];
    const isSameRelease = later?.entry.revision === entry.revision && version?.revision === entry.revision;
    const hasMoved = Object.keys(version?.resolved ?? {}).length > 0;
    // What a rollback went to has been healthy, even if a newer commit cut its rollout short.
    if (later && !entry.replaced && wentBackTo(entry.revision, history, entry.number)) break;
    if (later && state === 'well' && (!isSameRelease || hasMoved)) {
      // Another unit's rollback sets the accepted revision back, though this one stays as it is.
      const hasStayed = entry.revision && wentBackTo(version?.revision, history, later.entry.number, entry.number);
      return { ...version, ...(hasStayed && { revision: entry.revision }) } as UnitVersion;
    }
    const crossed = ran.find(isPointOfNoReturn);
    if (crossed) return { obstacle: `${crossed.action} ${crossed.id} cannot be undone without a person` };
    version = entry.replaced?.[unit];
    if (!version) return { obstacle: 'no earlier revision of it is known to have been healthy' };
  }
  return version as UnitVersion;
}
