import type { Installation } from '../generated/installation.ts';
import type { FieldPath, JsonObject } from './json.ts';
import type { KubeObject, ObjectRef } from './object.ts';
import type { Notice, Position, Problem } from './problem.ts';
import type { Settings } from './settings.ts';

interface Located {
  position: Position;
  /** Where a field is written, or the nearest thing that is known. It may parse the file again: call it for errors. */
  locate(path: FieldPath): Position;
  /** Made from decrypted values. None of its values is ever shown, stored, or digested without a key. */
  sensitive?: boolean;
  /** Of a sensitive document, only these hold secret values. They are named as by `differingFields`. */
  secretFields?: string[];
  /** The App whose build gave it. */
  app?: string;
  /** For a declaration that Kustomize built. */
  overlays?: OverlayEntry[];
}

/** An entry of `images` or `patches` in a kustomization that includes a declaration. Of a patch it has only the target. */
export interface OverlayEntry {
  field: 'images' | 'patches';
  value: JsonObject;
  locate(): Position;
}

/** What a declaration's references that can move, such as a version range, stand for. */
export type Resolved = Record<string, string>;

/** An ordinary Kubernetes object as the repository writes it; `namespace` is absent when it names none. */
export interface Manifest extends ObjectRef, Located {
  /** The whole object as `canonicalJson`. Text is small to keep, and an unchanged object is never parsed. */
  json: string;
  /** The other files from which Kustomize has built it. `*` stands for any. */
  shapedBy?(): string[];
}

/** A `trimtab.dev/v1` document that has passed its schema. */
export interface Declaration<Value = KubeObject> extends Located {
  kind: string;
  /** Unique in its kind: `metadata.name`, or `name@namespace` beside a namesake. */
  name: string;
  value: Value;
  /** The files of the revision that it comes from, where that is not the repository's. */
  files?: Files;
  /** Set on an accepted unit, which stays with what it was accepted with. */
  resolved?: Resolved;
  /** The inputs that a pull request's declaration may not read, as its module names them. */
  withheld?: string[];
}

/** Which files beside the manifests belong to some kinds of declaration. */
export interface DataFileRules {
  /** The fields in which a declaration names a file or a folder, or a list of them. */
  fields?: FieldPath[];
  folders?: DataFolderRule[];
}

/** A folder that is recognised by a file in it, and of which nothing is read as a manifest. */
export interface DataFolderRule {
  /** The name of that file. */
  marker: string;
  /** What messages call such a folder's contents, after "a" or "the". */
  noun: string;
  /** The subfolders from which the module makes objects. */
  sources: string[];
}

/** A field of a declaration that holds the name of another object. */
export interface FieldReference {
  kind: string;
  /** With slashes, as Kustomize writes it. */
  path: string;
  /** The kind of that object, as `Kind` or `Kind.group`. */
  to: string;
}

/** What the loader needs to know of a module. */
export interface DataFileOwner {
  kinds: string[];
  dataFiles?: DataFileRules;
  /** Each declaration is a set of objects in a namespace: two namespaces may use one name, and `depends-on` may name it. */
  namespaced?: boolean;
  /** By trimtab's annotations, which do nothing on a declaration: what to write in their place. */
  insteadOf?: Record<string, string>;
  /** What one declaration renders with no cluster, for when the loader must know. */
  renderAlone?(
    declaration: Declaration & { files: Files },
    settings: Settings,
    options: { download: boolean },
  ): Promise<{ manifests: Manifest[]; problems: Problem[]; notices: Notice[] }>;
}

/** The repository's files. Paths are relative to the root, and nothing outside it can be reached. */
export interface Files {
  /** Undefined when there is no such file. */
  readText(path: string): Promise<string | undefined>;
  /** Every file below a folder, sorted; empty when there is no such folder. */
  list(folder: string): Promise<string[]>;
  /** The absolute path on disk, to hand to a program. Throws if it, or any link below it, leads out of the root. */
  pathOnDisk(path: string): Promise<string>;
  /** A YAML or JSON file that is no manifest, read as kubectl reads scalars, and decrypted if SOPS encrypted it. */
  readValues(path: string): Promise<{ value: unknown; sensitive: boolean } | undefined>;
}

/** An object or a declaration that the cluster has, and that the repository no longer seems to declare. */
export interface Departed {
  kind: string;
  namespace?: string;
  name: string;
  /** Where it was declared. */
  file?: string;
  app?: string;
}

/** What loading has found out about an App. */
export interface LoadedApp {
  /** Otherwise the repository has nothing of it, not even its declaration, but for the Apps that it was seen to declare. */
  isReadable: boolean;
  /** What its source stands for. */
  resolved?: Resolved;
  /** Its confinement, which it may have from the App that declares it. */
  namespaces?: string[];
  serviceAccount?: string;
}

export interface Repository {
  installation: Declaration<Installation>;
  /** Every other declaration. */
  declarations: Declaration[];
  manifests: Manifest[];
  files: Files;
  /** The folder of the Installation, relative to the root; `.` for the root itself. */
  path: string;
  /** The commit, when the files come from git. */
  revision?: string;
  /** The files differ from that commit. */
  dirty?: boolean;
  notices: Notice[];
  /** What the remote bases and charts of the loose manifests stand for, where they can move. */
  resolved?: Resolved;
  /** By name. Absent if there is none. */
  apps?: ReadonlyMap<string, LoadedApp>;
  /** Why Apps could not be read. Each names its App. */
  problems?: Problem[];
  /** The objects of the cluster that were read, or looked for, to load it. */
  liveInputs?: ObjectRef[];
  /** Whether loading the commit again would give the same. With `isThorough`, Apps' sources are asked too. */
  isCurrent?(isThorough: boolean): Promise<boolean>;
  /** A problem for each file that still holds some of these, and that is not read only because of its name. */
  findMisnamed?(departed: Departed[]): Promise<Problem[]>;
}

/** A repository with a problem outside its Apps is not handed on, so nothing can be pruned for being unreadable. */
export type Loaded =
  { repository: Repository } | { repository?: undefined; problems: Problem[]; notices: Notice[]; revision?: string };
