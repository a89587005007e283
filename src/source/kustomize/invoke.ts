import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import { stringifyJson } from '../../model/json.ts';
import { memoryForRendering } from '../limits.ts';
import { runRenderer } from '../renderer.ts';
import type { Job } from './job.ts';
import type { Stage } from './stage.ts';

export const inTurn = pLimit(Math.min(4, availableParallelism()));
// Collecting garbage less often saves a fifth of the time.
const env = { GOGC: '300' };

/** Kustomize's output for a folder among these files, which come from these jobs. Call it `inTurn`. */
export function invokeKustomize(
  staged: Stage['files'],
  folder: string,
  jobs: Job[],
  signal?: AbortSignal,
): Promise<string> {
  const files = new Map([...staged].map(([name, content]) => [`tree/${name}`, content]));
  // The stage holds only what was checked to be in the repository, so a base may be anywhere in it, as under Flux.
  const args = ['build', '--load-restrictor', 'LoadRestrictionsNone', `./tree/${folder}`];
  const memoryBytes = memoryForRendering(jobs.reduce((sum, job) => sum + inputBytes(job), 0));
  return runRenderer('kustomize', args, { files, env, memoryBytes, signal });
}

/** A file counts each time that it is included. */
function inputBytes({ kustomizations, inputs }: Job): number {
  const sizes = [...kustomizations.map(({ content }) => stringifyJson(content)), ...inputs.map(({ bytes }) => bytes)];
  return sizes.reduce((sum, { length }) => sum + length, 0);
}
