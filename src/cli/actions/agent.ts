import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { hostname } from 'node:os';
import { join, resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Replica } from '../../agent/replica/replica.ts';
import { TrimtabError } from '../../model/problem.ts';
import { defaultStateNamespace } from '../../model/settings.ts';
import { modules } from '../../modules/index.ts';
import { tetheredFolder } from '../../sandbox/tether.ts';
import { checkNames, type InstallationFlags, type RemoteFlags, sourceOf } from '../agent-flags.ts';

interface Flags extends RemoteFlags, InstallationFlags {
  path: string;
  listen: string;
  workDir?: string;
  logLevel: string;
}

export async function agent(flags: Flags): Promise<void> {
  const { installation, namespace = defaultStateNamespace, kubeconfig, context, gitSecret, logLevel } = flags;
  checkNames({ '--installation': installation, '--namespace': namespace, '--git-secret': gitSecret });
  const options = {
    // git runs in the mirror's folder, where a relative path would mean something else.
    source: sourceOf({ ...flags, repo: existsSync(flags.repo) ? resolve(flags.repo) : flags.repo }, flags.path),
    ...parseAddress(flags.listen),
    connection: { kubeconfig, context },
    installationRef: installation ? { installation, namespace } : undefined,
    gitSecret,
    isNew: flags.new === true,
    replica: process.env.TRIMTAB_POD ?? `${hostname()} (pid ${process.pid})`,
    isInPod: process.env.TRIMTAB_POD !== undefined,
    logLevel,
  };
  const temporary = flags.workDir ? undefined : tetheredFolder('trimtab-agent-');
  const folder = resolve(temporary?.path ?? (flags.workDir as string));

  // The sync thread is ended without warning, so its temporary files must be where they go away with the rest.
  process.env.TMPDIR = join(folder, 'trimtab-scratch');
  rmSync(process.env.TMPDIR, { recursive: true, force: true });
  mkdirSync(process.env.TMPDIR, { recursive: true });
  keepHeapsSmall();

  const stop = new AbortController();
  // A second signal finds no listener, and ends the process at once.
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stop.abort());
  await new Replica({ ...options, folder }, modules).run(stop.signal).finally(() => temporary?.stop());
  // Whatever a module's service has left open must not keep a replica alive that has handed over.
  process.exit();
}

/** The sync thread's heap is made after this, and so follows it from the start. */
function keepHeapsSmall(): void {
  // By default V8 lets a heap grow to several times what is alive before it collects,
  setFlagsFromString('--heap-growing-percent=20');
  // and keeps the half-empty pages that a large sync leaves.
  setFlagsFromString('--optimize-for-size');
  // Its extra collections after each burst of work would then cost more than the full pass itself.
  setFlagsFromString('--no-memory-reducer');
}

function parseAddress(listen: string): { host: string; port: number } {
  const [, host = '', port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(listen) ?? [];
  if (!(Number(port) <= 65_535)) {
    throw new TrimtabError(`"${listen}" is not an address to listen on.`, 'Write it like 127.0.0.1:8080, or :8080.');
  }
  return { host, port: Number(port) };
}
