import type { FieldPath, Json } from './json.ts';
import type { KubeObject } from './object.ts';

/** How the plan saw a step's target. With no `uid`, it was absent. */
export interface Precondition {
  uid?: string;
  resourceVersion?: string;
  /** Equal fingerprints mean that only status, or something else that is not ours, has moved. */
  fingerprint?: string;
}

/** What the inventory keeps about an object that the installation manages. */
export interface InventoryEntry {
  apiVersion: string;
  /** Absent between recording the object and learning that it was created. */
  uid?: string;
  /** Digest of what was last applied. */
  desired?: string;
  /** The commit that holds that manifest, while the accepted revision has a change to it that has not run. */
  revision?: string;
  /** The commit with which the object last changed, as `commitMark` writes it. */
  changedIn?: string;
  /** Fingerprint of the server's answer to that. */
  answer?: string;
  /** Digest of what else that answer depended on: server version, CRD and admission configuration. */
  environment?: string;
  /** Where it was declared. */
  file?: string;
  app?: string;
  module?: string;
  /** The declarations that its module made it from, as `Kind/name`. Its removal waits with their change. */
  declaredBy?: string[];
  /** A module made it up; git does not declare it. */
  generated?: true;
  sensitive?: true;
  /** Where it has ever held a secret value. Absent from a sensitive entry, that may be anywhere. */
  secretFields?: string[];
  /** It once held a decrypted value, which a rollback by hand can bring back. */
  wasSensitive?: true;
  /** Its replica count differs from git's because an autoscaler has it. */
  autoscaled?: true;
  /** It was found by its label, with no record of how it was declared. Its deletion is held. */
  unrecorded?: true;
  /** Released, not deleted, when it is no longer declared. */
  keep?: true;
  /** A Job that deletes itself when done, so its absence is no drift. */
  selfDeleting?: true;
  /** An apply began to wait for its health and did not see it. */
  unsettled?: true;
  /** Its explicit needs, which order its deletion. */
  dependsOn?: string[];
}

export interface Filled {
  path: FieldPath;
  value: Json;
}

export interface ApplyOperation {
  type: 'apply';
  object: KubeObject;
  /** Set when only these fields of somebody else's object are ours. */
  share?: string;
  /** The object holds references to outputs. */
  references?: true;
  /** Field managers whose fields become ours first, so that those which git does not name are removed. */
  takeOver?: true;
  /** Fields that an autoscaler or `trimtab.dev/ignore` leaves to others; their live values are kept. */
  leave?: string[];
  /** Server-side apply cannot get from the live object to this one, so the object is overwritten first. */
  overwrite?: { clashing?: string[] };
  /** A StatefulSet is replaced for its claim templates alone, and keeps its pods and all else that it has. */
  keepDependents?: true;
  /** The object that is there now is terminating, and must go first. */
  awaitGone?: true;
  /** A controller has yet to make the cluster serve the kind. This names what should bring that about. */
  awaitKind?: string[];
  /** Fields that the agent's own admission rules will fill in. The write waits until a dry run shows them. */
  admitted?: Filled[];
  /** What to record; the applier adds the UID and the answer. */
  entry: InventoryEntry;
}

/** Deletes or releases, as the step's action says. */
export interface RemoveOperation {
  type: 'remove';
  share?: string;
  /** Only the inventory changes: the object is gone, out of reach or somebody else's. */
  forgetOnly?: true;
  /** It has been deleted already, so all that is left is to wait until it has gone. */
  terminating?: true;
  /** Fields that the precondition's fingerprint leaves out. */
  leave?: string[];
  /** The controller of a resource that the plan creates may adopt the object, and gets a moment to do so. */
  mayBeTakenOver?: true;
}

export interface TaskOperation {
  type: 'task';
  input: Json;
  observed?: Json;
  once?: true;
  /** It runs only if one of the steps in `after` has failed. */
  onFailure?: true;
  independent?: true;
}

/** Accepts the plan's candidate for the declaration that is the step's target. */
export interface AcceptOperation {
  type: 'accept';
}

/** Records a changed manifest that leaves its object as it is. A later repair uses that manifest. */
export interface RecordOperation {
  type: 'record';
  entry: InventoryEntry;
}

/** Enlarges a claim that a StatefulSet has made. The claim does not become a managed object. */
export interface ResizeOperation {
  type: 'resize';
  storage: string;
}

export type Operation =
  ResizeOperation | ApplyOperation | RemoveOperation | TaskOperation | AcceptOperation | RecordOperation;
