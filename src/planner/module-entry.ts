import type { HealthRules } from '../model/health.ts';
import type { KubeObject, ObjectRef } from '../model/object.ts';
import type { DataFileOwner, DataFileRules, FieldReference } from '../model/repository.ts';
import type { Settings } from '../model/settings.ts';
import type { Module } from './module.ts';
import type { CommandLine } from './module-commands.ts';
import type { Service } from './module-service.ts';
import type { ViewData, ViewDataContext } from './module-view-data.ts';

/** A line in the list of modules. The code is loaded only while the repository or the state mentions the module. */
export interface ModuleEntry extends Pick<DataFileOwner, 'namespaced' | 'insteadOf' | 'renderAlone'> {
  name: string;
  /** The kinds of declaration that it reads. */
  kinds: string[];
  /** For a module that the Installation's own settings call for. */
  isUsed?(settings: Settings): boolean;
  /** The gibibytes of disk that it needs in each of the agent's pods, once the repository declares it. */
  agentDisk?(settings: Settings): number;
  /** What a declaration does, in a sentence for a reviewer. */
  purpose?(declaration: KubeObject): string;
  /** The repository's files that are the module's own input, and so are not read as manifests. */
  dataFiles?: DataFileRules;
  /** The fields in which its declarations name other objects, for the Kustomize configuration of `trimtab init`. */
  references?: FieldReference[];
  /** The remedy for a field of one of its objects that the server does not know, given as a JSON Pointer. */
  strayFieldRemedy?(object: ObjectRef, pointer: string): string;
  /** The kinds of its tasks' targets that lie in a cloud. A review lists those steps apart. */
  cloudKinds?: string[];
  /** They hold for every object of those kinds, also for a plain manifest. */
  health?: HealthRules;
  /** Defines its commands. Their actions import their code dynamically. */
  commands?(commandLine: CommandLine): void;
  viewData?(context: ViewDataContext): Promise<ViewData>;
  /** What runs inside the agent. Each imports its code when it is run. */
  services?: Service[];
  load(): Promise<Module>;
}
