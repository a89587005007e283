import type { KubeClient, LiveReader } from '../kube/client.ts';
import type { Resolved } from '../model/repository.ts';
import { changeRecord, readRecord } from './record.ts';
import type { InstallationRef } from './stored.ts';

/** Who gave a command, when and why. */
export interface OperatorCommand {
  by: string;
  at: string;
  reason?: string;
}

/** Consent to one plan. The agent drops it once that plan has run, or another has taken its place. */
export interface Approval extends OperatorCommand {
  digest: string;
  revision?: string;
  /** What it lets through of the held and denied steps: policy names, step ids or step digests. */
  allow: string[];
  /** The digests of the plan's steps, stored once the agent has matched it to the plan, so that the rest of it stays approved. */
  started?: string[];
}

/** What a unit's content is made from: a commit, and what its references stood for, by declaration. */
export interface UnitVersion {
  revision: string;
  /** The key for the loose manifests' own references is empty. */
  resolved?: Record<string, Resolved>;
}

/** The agent's own rollback, under `sync.onFailure`. A unit is an App's name, or empty for the loose manifests. */
export interface Rollback extends UnitVersion {
  at: string;
  /** The commit that failed. The rollback ends when the branch has another. */
  from: string;
  /** Those that go back to `revision`. */
  units: string[];
  /** Those that earlier rollbacks of the same commit have taken back. */
  earlierUnits?: string[];
}

/** What people and hooks have asked of the agent. */
export interface Control {
  suspended?: OperatorCommand;
  /** By name. */
  suspendedApps?: Record<string, OperatorCommand>;
  /** The agent enforces this commit, and does not follow its branch. */
  pinned?: OperatorCommand & { revision: string };
  rolledBack?: Rollback;
  approval?: Approval;
  /** A command waits for the plan of this revision, or with none, of the branch's head. */
  preview?: { id: string; revision?: string };
  /** When `install` last granted rights, which may be what a plan waits for. */
  installedAt?: string;
  /** When a replica that does not lead last got a hook, by topic. */
  hooks?: Record<string, string>;
}

export async function readControl(live: LiveReader, installationRef: InstallationRef): Promise<Control> {
  return (await readRecord<Control>(live, installationRef, 'control')) ?? {};
}

/** Sets the fields that `change` gives. One that is undefined is removed. */
export function changeControl(
  client: KubeClient,
  installationRef: InstallationRef,
  change: (now: Control) => Control,
): Promise<Control> {
  return changeRecord<Control>(client, installationRef, 'control', (now = {}) => ({ ...now, ...change(now) }));
}

/** Leaves alone an approval that was given meanwhile. */
export async function replaceApproval(
  client: KubeClient,
  installationRef: InstallationRef,
  old: Approval,
  approval: Approval | undefined,
): Promise<void> {
  await changeControl(client, installationRef, (now) => (now.approval?.at === old.at ? { approval } : {}));
}
