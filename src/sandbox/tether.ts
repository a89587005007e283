import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { TrimtabError } from '../model/problem.ts';

// Each shell here waits for its standard input to close, which the kernel does for us even after SIGKILL.

export interface Tethered {
  stop(): Promise<void>;
}

export interface Server extends Tethered {
  /** Rejects, with the end of the log, if the program ends without being stopped. */
  crashed: Promise<never>;
}

/** A private folder that does not outlive this process. */
export function tetheredFolder(prefix: string): Tethered & { path: string } {
  const path = mkdtempSync(join(tmpdir(), prefix));
  // The second try is for programs that were still writing as they died.
  const script = 'read _; rm -rf "$1" || { sleep 1; rm -rf "$1"; }';
  const shell = spawn('/bin/sh', ['-c', script, 'sh', path], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
  shell.unref();
  return { path, stop: stopper(shell) };
}

/** Runs a program in `folder`, with its log there, for no longer than this process lives. */
export function tetheredServer(
  program: string,
  flags: string[],
  folder: string,
  variables: NodeJS.ProcessEnv = {},
): Server {
  const name = basename(program);
  const logFile = join(folder, `${name}.log`);
  const log = openSync(logFile, 'a');
  const script = 'exec 3<&0; (read _ <&3; kill -KILL 0) & exec "$@"';
  // The user's ETCD_* and proxy variables must not reach the servers.
  const env = { PATH: process.env.PATH, GOGC: process.env.GOGC, HOME: folder, ...variables };
  const child = spawn('/bin/sh', ['-c', script, 'sh', program, ...flags], {
    cwd: folder,
    env,
    detached: true,
    stdio: ['pipe', log, log],
  });
  closeSync(log);
  const crashed = new Promise<never>((_, reject) => {
    child.on('exit', () => {
      if (child.stdin?.writableEnded) return;
      const tail = readFileSync(logFile, 'utf8').trim().split('\n').slice(-5).join('\n');
      reject(new TrimtabError(`${name} stopped. Its log ends:\n${tail}`));
    });
  });
  crashed.catch(() => {});
  return { crashed, stop: stopper(child) };
}

function stopper(child: ChildProcess): () => Promise<void> {
  const exited = once(child, 'exit');
  child.stdin?.on('error', () => {});
  return async () => {
    child.ref();
    child.stdin?.end();
    await exited;
  };
}
