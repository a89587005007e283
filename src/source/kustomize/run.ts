import { posix } from 'node:path';
import { invalid, type Problem } from '../../model/problem.ts';
import { contentKey } from '../content-cache.ts';
import { type Entry, parseFile } from '../parsed-file.ts';
import type { ReadContext } from '../part.ts';
import { programIdentity, RenderFailed } from '../renderer.ts';
import { decodeLines } from '../text.ts';
import { allValues, checkLimits } from '../yaml/parse.ts';
import { isPlainSecret, readsPlainSecrets } from './confidential.ts';
import { explainFailure } from './failure.ts';
import { inTurn, invokeKustomize } from './invoke.ts';
import type { Job } from './job.ts';
import type { Kustomization } from './kustomization.ts';
import { type BuiltEntry, traceOrigins } from './origins.ts';
import type { Stage } from './stage.ts';

export interface Built {
  entries: BuiltEntry[];
  problems: Problem[];
}

/** Builds, unless the same files have been built by the same program before. */
export async function build(job: Job, stage: Stage, { cache, signal, sharedRuns }: ReadContext): Promise<Built> {
  const { file } = job.kustomizations[0] as Kustomization;
  const contents = [...stage.files].map(([name, content]) => contentKey(name, content));
  const key = contentKey(`${await programIdentity('kustomize')} ${file}`, contents.join('\n'));
  const cached = cache.get<Built>(key);
  if (cached) return cached;

  for (const { file, role, bytes } of job.inputs) {
    if (role !== 'content' && role !== 'variables') checkLimits(decodeLines(bytes, file), file);
  }
  const isConfidential = async (entries: Entry[]): Promise<boolean> =>
    entries.some(isPlainSecret) || readsPlainSecrets(job, stage);
  const share = await (await sharedRuns?.())?.build(job, stage);
  if (share) {
    const built = { entries: traceOrigins(share.entries, job, share.folder), problems: [] };
    cache.set(key, built, await isConfidential(share.entries));
    return built;
  }
  try {
    const output = await inTurn(() => invokeKustomize(stage.files, posix.dirname(file), [job], signal));
    const parsed = await parseFile(output, file, { signal });
    if (parsed.problems.length > 0 || parsed.encrypted) return await failed(job, parsed.problems);
    const built = { entries: traceOrigins(parsed.entries, job), problems: [] };
    cache.set(key, built, await isConfidential(parsed.entries));
    return built;
  } catch (error) {
    if (!(error instanceof RenderFailed)) throw error;
    return failed(job, [explainFailure(error.stderr, job, stage.sealed.length > 0 || (await isConfidential([])))]);
  }
}

/** A fault in a file is the likely cause, and we can say its line. */
async function failed({ kustomizations, inputs }: Job, fallback: Problem[]): Promise<Built> {
  const problems: Problem[] = [];
  for (const { file, role, bytes } of inputs) {
    if (role === 'resource') problems.push(...(await parseFile(decodeLines(bytes, file), file)).problems);
    if (role === 'patch') allValues(decodeLines(bytes, file), file);
  }
  if (problems.length > 0) return { entries: [], problems };
  const position = { file: (kustomizations[0] as Kustomization).file };
  const stillEncrypted = invalid(
    'The build gives a document with a "sops" section.',
    position,
    'Remove it from the patch.',
  );
  return {
    entries: [],
    problems: fallback.length > 0 ? fallback.map((problem) => ({ ...problem, position })) : [stillEncrypted],
  };
}
