import { TrimtabError } from '../../../model/problem.ts';
import { audit } from '../trivy/audit.ts';
import { type Engine, inWorkspace, type Workspace } from '../trivy/command.ts';
import { checkDatabase } from '../trivy/database.ts';
import { scanImage, scanSbom } from '../trivy/image.ts';

const tasks = {
  database: (workspace: Workspace, _input: null) => checkDatabase(workspace),
  image: scanImage,
  sbom: scanSbom,
  audit,
};

export type TaskName = keyof typeof tasks;
export type InputOf<Name extends TaskName> = Parameters<(typeof tasks)[Name]>[1];
export type OutputOf<Name extends TaskName> = Awaited<ReturnType<(typeof tasks)[Name]>>;

export interface Task<Name extends TaskName = TaskName> {
  name: Name;
  input: InputOf<Name>;
  engine: Engine;
}

/** Where Trivy runs. */
export interface Runner {
  run<Name extends TaskName>(task: Task<Name>): Promise<OutputOf<Name>>;
}

/** The scan cannot be done here, and that is no fault. */
export class Skipped extends TrimtabError {}

/** Runs Trivy as a child of this process. A Job's pod uses it too. */
export function processRunner(signal: AbortSignal): Runner {
  return {
    run<Name extends TaskName>({ name, input, engine }: Task<Name>): Promise<OutputOf<Name>> {
      const perform = tasks[name] as (workspace: Workspace, input: InputOf<Name>) => Promise<OutputOf<Name>>;
      return inWorkspace(engine, signal, (workspace) => perform(workspace, input));
    },
  };
}
