import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { TrimtabError } from '../model/problem.ts';
import { type ProgramName, programPath } from '../programs/index.ts';
import { formatBytes, limits } from './limits.ts';
import { writeFiles } from './write-files.ts';

export interface RunOptions {
  input?: string | Uint8Array;
  /** All that the program sees of the environment, besides an empty home folder. */
  env?: NodeJS.ProcessEnv;
  /** Written below the home folder first. */
  files?: ReadonlyMap<string, string | Uint8Array>;
  /** By default the most that any run may take. */
  memoryBytes?: number;
  signal?: AbortSignal;
}

/** The program ran and refused. `stderr` may quote its input, so the message leaves it out. */
export class RenderFailed extends TrimtabError {
  readonly stderr: string;
  readonly exitCode: number | undefined;

  constructor(program: string, stderr: string, exitCode?: number) {
    super(`${program} failed.`);
    this.exitCode = exitCode;
    this.stderr = stderr;
  }
}

/** A program's standard output. It runs with no credentials, plug-ins or PATH, within the limits of time, memory and output. */
export async function runRenderer(name: ProgramName, args: string[], options: RunOptions = {}): Promise<string> {
  return String(await runIsolated(name, args, options));
}

/** For a cache key: it changes when the program is replaced, and takes no run of it to tell. */
export async function programIdentity(name: ProgramName): Promise<string> {
  const { size, mtimeMs } = await stat(await programPath(name));
  return `${name} ${size} ${mtimeMs}`;
}

/** As `runRenderer`, for output that may be no text. */
export async function runIsolated(
  name: ProgramName,
  args: string[],
  { files, memoryBytes = limits.renderBytes, ...options }: RunOptions,
): Promise<Buffer> {
  const program = await programPath(name);
  const home = await mkdtemp(join(tmpdir(), 'trimtab-home-'));
  try {
    writeFiles(home, files ?? []);
    // Go collects its garbage before it comes near the limit, so only what a run really holds counts.
    const GOMEMLIMIT = String(memoryBytes * 0.625);
    // A small run spends a quarter of its time collecting a heap of a few megabytes. A large one has no room to spare.
    const GOGC = memoryBytes <= limits.renderBytes / 2 ? '400' : '100';
    const env = { HOME: home, TMPDIR: home, PATH: home, GOMEMLIMIT, GOGC, ...options.env };
    return await run(name, program, args, { ...options, cwd: home, env, memoryBytes });
  } finally {
    await rm(home, { recursive: true, force: true });
  }
}

function run(
  name: string,
  program: string,
  args: string[],
  { input, memoryBytes, ...options }: RunOptions & { cwd: string; memoryBytes: number },
): Promise<Buffer> {
  const bounds = { timeout: limits.renderSeconds * 1000, maxBuffer: limits.fileBytes, killSignal: 'SIGKILL' } as const;
  return new Promise((resolve, reject) => {
    const refuse = (limit: string): void => reject(new TrimtabError(`${name} went past the limit of ${limit}.`));
    const child = execFile(program, args, { ...options, ...bounds, encoding: 'buffer' }, (error, stdout, stderr) => {
      clearInterval(watchdog);
      if (!error) resolve(stdout);
      else if (options.signal?.aborted) reject(options.signal.reason);
      else if (error.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') refuse(`${formatBytes(limits.fileBytes)} of output`);
      else if (error.killed) refuse(`${limits.renderSeconds} s`);
      else {
        const said = String(stderr).trim() || `it ended with ${error.signal ?? error.code}`;
        reject(new RenderFailed(name, said, child.exitCode ?? undefined));
      }
    });
    const watchdog = setInterval(async () => {
      if ((await residentBytes(child.pid)) <= memoryBytes) return;
      refuse(`${formatBytes(memoryBytes)} of memory`);
      child.kill('SIGKILL');
    }, 10);
    // When the program ends early, its exit status says why.
    child.stdin?.on('error', () => {}).end(input);
  });
}

/** 0 on any system but Linux, where the agent runs. */
async function residentBytes(pid: number | undefined): Promise<number> {
  const status = await readFile(`/proc/${pid}/status`, 'utf8').catch(() => '');
  return Number(/^VmRSS:\s*(\d+)/m.exec(status)?.[1] ?? 0) * 1024;
}
