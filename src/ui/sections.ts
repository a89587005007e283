// What the server tells the page.
import type { LastChange } from '../model/commit.ts';
import type { StepOutcome } from '../model/event.ts';
import type { Explanation, HealthTree } from '../model/explanation.ts';
import type { ObjectRef } from '../model/object.ts';
import type { Action, Cause } from '../model/plan.ts';
import type { Settings } from '../model/settings.ts';
import type { ShownPlan } from '../render/shown-plan.ts';
import type { HistoryEntry, SyncSummary } from '../state/history-entry.ts';
import type { Overview } from '../state/overview.ts';
import type { InstallationRef } from '../state/stored.ts';

/** Comes with the page, and never changes. */
export interface PageData extends InstallationRef {
  server: string;
  /** What another command needs to reach this installation. */
  flags: string[];
}

/** Each is sent whole, whenever it changes. The sections of the modules' views are sent beside these. */
export interface Sections {
  overview: Overview & {
    /** Whether the objects that `unhealthy` does not name are known to be healthy. */
    isRestHealthy: boolean;
  };
  plan: ShownPlan | null;
  history: SyncSummary[];
  inventory: Inventory;
  /** Why a section could not be read, by its name. The page keeps what was read last. */
  failures: Record<string, string>;
  outage: Outage | null;
}

export type SectionName = Exclude<keyof Sections, 'failures' | 'outage'>;

/** The cluster does not answer. */
export interface Outage {
  /** When it last did. */
  since: string;
  message: string;
}

export interface Inventory {
  /** Absent before the first apply. */
  settings?: Pick<Settings, 'mode' | 'targetNamespaces'> & Pick<Settings['sync'], 'approval' | 'drift'>;
  /** The kinds of the accepted declarations. */
  declared: string[];
  objects: ManagedObject[];
}

export interface ManagedObject extends ObjectRef {
  /** The object's key. */
  id: string;
  /** Where it comes from. Each names several, with commas, if several apply parts of it. */
  file?: string;
  module?: string;
  app?: string;
  declaredBy?: string;
}

/** Read with the rights of whoever runs `trimtab ui`. */
export interface ObjectDetails {
  tree: HealthTree;
  explanation?: Explanation;
  /** The one that last changed it. */
  commit?: LastChange;
}

/** What one sync did to one object. */
export interface ObjectChange {
  number: number;
  step: string;
  action: Action;
  cause: Cause;
  outcome: StepOutcome;
}

/** The words of a search that one entry of the history has, and the best of its lines with them. */
export interface SyncMatch {
  number: number;
  words: string[];
  lines: string[];
}

/** Its `results` have every step. */
export interface ShownSync extends Omit<HistoryEntry, 'plan'> {
  plan: ShownPlan;
}
