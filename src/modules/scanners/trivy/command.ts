import { type ExecFileException, execFile } from 'node:child_process';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { parseImage } from '../../../kube/image-reference.ts';
import type { RegistryLogin } from '../../../kube/pull-secrets.ts';
import { TrimtabError } from '../../../model/problem.ts';
import { parseQuantity } from '../../../model/quantity.ts';
import { programPath } from '../../../programs/index.ts';
import type { Config } from '../config.ts';

/** How Trivy is to run. It holds credentials. */
export interface Engine extends Omit<Config['trivy'], 'server' | 'caBundle'> {
  server?: { url: string; token?: string };
  /** Certificates to trust besides the machine's, as PEM. */
  ca?: string;
  limits: Config['resources']['limits'];
  timeout: number;
  /** For the database mirrors. */
  logins: RegistryLogin[];
}

/** One task's private folder, which is also where Trivy runs, so that no stray trivy.yaml or .trivyignore counts. */
export interface Workspace {
  engine: Engine;
  folder: string;
  signal: AbortSignal;
}

export const outOfMemory = 'The scan was killed, most likely for want of memory. Raise resources.limits.memory.';

export async function inWorkspace<T>(
  engine: Engine,
  signal: AbortSignal,
  work: (workspace: Workspace) => Promise<T>,
): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'trimtab-scan-'));
  const deadline = AbortSignal.timeout(engine.timeout);
  try {
    return await work({ engine, folder, signal: AbortSignal.any([signal, deadline]) });
  } catch (error) {
    if (deadline.aborted) throw new TrimtabError(`It took longer than ${engine.timeout / 1000} s.`, 'Raise "timeout".');
    throw error;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

export async function writeInto({ folder }: Workspace, path: string, text: string): Promise<void> {
  await mkdir(dirname(join(folder, path)), { recursive: true });
  await writeFile(join(folder, path), text, { mode: 0o600 });
}

export async function readJson<T>({ folder }: Workspace, path: string): Promise<T> {
  return JSON.parse(await readFile(join(folder, path), 'utf8'));
}

/** Trivy sends TRIVY_PASSWORD to any registry. A Docker configuration ties the login to one host. */
export async function loginEnvironment(
  workspace: Workspace,
  image: string,
  login: RegistryLogin | undefined,
): Promise<NodeJS.ProcessEnv> {
  if (!login) return {};
  const { registry } = parseImage(image);
  const address = registry === 'index.docker.io' ? 'https://index.docker.io/v1/' : registry;
  const auth = Buffer.from(`${login.username}:${login.password}`).toString('base64');
  await writeInto(workspace, 'docker/config.json', JSON.stringify({ auths: { [address]: { auth } } }));
  return { DOCKER_CONFIG: join(workspace.folder, 'docker') };
}

export function insecureFlag({ insecureRegistries = [] }: Engine, image: string): string[] {
  return insecureRegistries.includes(parseImage(image).registry) ? ['--insecure'] : [];
}

/** What a pull needs of our environment: proxies, certificates and a cloud identity. TRIVY_* could hide findings. */
export function ambientEnvironment(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('TRIVY_')));
}

export interface RunOptions {
  environment?: NodeJS.ProcessEnv;
  /** Left out, the workspace. */
  cwd?: string;
}

/** Gives Trivy's log, which is empty unless the flags have `--quiet=false`. */
export async function trivy(
  workspace: Workspace,
  [command = '', ...flags]: string[],
  { environment = {}, cwd }: RunOptions = {},
): Promise<string> {
  const { engine, folder, signal } = workspace;
  if (engine.ca) await writeInto(workspace, 'ca.crt', engine.ca);
  const trust = engine.ca ? ['--cacert', join(folder, 'ca.crt')] : [];
  const common = ['--quiet', '--timeout', `${engine.timeout + 5000}ms`, ...trust];
  const env = { ...environment, ...goLimits(engine), HOME: environment.HOME ?? folder, TMPDIR: folder };
  const { stderr } = await promisify(execFile)(await programPath('trivy'), [command, ...common, ...flags], {
    cwd: cwd ?? folder,
    env,
    signal,
    killSignal: 'SIGKILL',
    maxBuffer: 32 * 1024 * 1024,
  }).catch((error: ExecFileException & { stderr?: string }) => {
    signal.throwIfAborted();
    throw new TrimtabError(error.signal === 'SIGKILL' ? outOfMemory : reasonIn(error.stderr || error.message));
  });
  return stderr;
}

/** Below its memory limit the collector may be lazy, which saves a third of the CPU time. */
function goLimits({ limits: { memory, cpu } }: Engine): NodeJS.ProcessEnv {
  const threads = cpu ? String(Math.ceil(parseQuantity(cpu))) : undefined;
  return { GOGC: '300', GOMEMLIMIT: String(Math.floor(parseQuantity(memory) * 0.7)), GOMAXPROCS: threads };
}

/** Trivy wraps the cause in a dozen layers of "scan error". */
function reasonIn(log: string): string {
  const fatal = log.split('Fatal error').at(-1) as string;
  const cause = fatal.split(/remote error: |\b(?:run|init|scan|analyze|analysis) (?:error|failed): /).at(-1) as string;
  return `trivy: ${cause.replace(/\s+/g, ' ').trim().slice(0, 600)}`;
}
