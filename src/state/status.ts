import type { LiveReader } from '../kube/client.ts';
import type { Health, HealthReport } from '../model/health.ts';
import type { Json } from '../model/json.ts';
import type { Action, Target } from '../model/plan.ts';
import type { Resolved } from '../model/repository.ts';
import { readRecord } from './record.ts';
import type { InstallationRef } from './stored.ts';

/** Why the steps of a plan do not run, where a person can or must do something about it. */
export interface Obstacle {
  type:
    | 'invalid'
    | 'unsigned'
    | 'denied'
    | 'rights'
    | 'suspended'
    | 'window'
    | 'promotion'
    | 'approval'
    | 'review'
    | 'held';
  message: string;
}

export interface Drift {
  step: string;
  target: Target;
  /** Field managers. */
  by: string[];
  /** Somebody keeps undoing the correction, so the agent leaves it until then. */
  fightingUntil?: string;
}

export interface StatusError {
  area: 'git' | 'repository' | 'rights' | 'cluster' | 'step' | 'service' | 'review';
  message: string;
}

export interface AppStatus {
  name: string;
  /** The commit that is enforced for it. Absent until one has been accepted. */
  revision?: string;
  /** What its source stood for then. */
  resolved?: Resolved;
  sync: Status['sync'] | 'suspended';
  /** Why it is not synced. */
  message?: string;
  health: Health['state'];
  objects: number;
}

/** What the leader last saw. It is written only when it changes, and each list is cut at `listLimit`. */
export interface Status {
  source: { url: string; ref: string; path: string };
  /** The agent applies nothing, so `revision` and `sync` are only about the Installation and the Policies. */
  shadow?: true;
  /** The agent has taken these units of a failed commit back. The loose manifests have an empty name. */
  rolledBack?: { from: string; units: string[] };
  /** What the agent is enforcing. */
  revision?: string;
  /** That revision's nearest ancestors, so that waiting for one of them ends too. */
  ancestors: string[];
  /** What the branch, tag or commit names. */
  head?: string;
  /** `synced` means that nothing is left to do for the head, or for the pinned revision. */
  sync: 'syncing' | 'synced' | 'drifted' | 'waiting' | 'failed';
  /** The worst of the managed objects and of `reports`. */
  health: Health['state'];
  objects: number;
  unhealthy: HealthReport[];
  /** What the modules and their services say, the worst first. */
  reports: HealthReport[];
  drift: Drift[];
  /** Those that need attention come first. Absent if there is none. */
  apps?: AppStatus[];
  /** The whole plan is in the record `pending`. */
  pending?: {
    revision?: string;
    digest: string;
    obstacle: Obstacle;
    totals: Record<Action, number>;
    held: { step: string; policy: string; message: string }[];
  };
  errors: StatusError[];
  /** By module. */
  facts: Record<string, Json>;
  /** The replica that wrote this. */
  leader: string;
  /** Of trimtab, and in a pod its image. */
  version?: string;
  image?: string;
  changedAt: string;
}

export const listLimit = 200;

export function readStatus(live: LiveReader, installationRef: InstallationRef): Promise<Status | undefined> {
  return readRecord(live, installationRef, 'status');
}
