import { existsSync } from 'node:fs';
import { mkdir, readFile, realpath, stat, symlink } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import envPaths from 'env-paths';
import { lock } from 'proper-lockfile';
import { loginsFor } from '../../../kube/pull-secrets.ts';
import { bodyOf, transport } from '../../../kube/registry-transport.ts';
import { messageOf, TrimtabError } from '../../../model/problem.ts';
import {
  ambientEnvironment,
  type Engine,
  insecureFlag,
  loginEnvironment,
  type RunOptions,
  trivy,
  type Workspace,
} from './command.ts';

export interface DatabaseState {
  /** Differs whenever the advisories do. */
  version: string;
  /** Before this time, a look for a newer database would find none. */
  freshUntil?: number;
}

interface Metadata {
  UpdatedAt: string;
  NextUpdate: string;
}

/** With these, a scan reaches for nothing but its image. Only `download` fetches a database. */
export const offlineFlags = ['--skip-version-check', '--disable-telemetry'];
const scanFlags = [...offlineFlags, '--skip-db-update', '--skip-java-db-update', '--offline-scan'];

const downloads = (): string => join(envPaths('trimtab', { suffix: '' }).cache, 'trivy');

/** Says which advisories a scan would use now, and first brings a downloaded database up to date. */
export async function checkDatabase(workspace: Workspace): Promise<DatabaseState> {
  const { server, database: { path } = {} } = workspace.engine;
  if (server) return checkServer(server.url, workspace);
  if (path) return { version: await localVersion(path) };
  for (const name of ['db', 'java-db'] as const) {
    const metadata = await readMetadata(join(downloads(), name)).catch(() => undefined);
    const isDue = metadata ? Date.parse(metadata.NextUpdate) < Date.now() : name === 'db';
    if (isDue) await download(workspace, name);
  }
  const { UpdatedAt, NextUpdate } = await readMetadata(join(downloads(), 'db'));
  return { version: UpdatedAt, freshUntil: Date.parse(NextUpdate) };
}

async function readMetadata(folder: string): Promise<Metadata> {
  return JSON.parse(await readFile(join(folder, 'metadata.json'), 'utf8'));
}

async function localVersion(path: string): Promise<string> {
  if (!isAbsolute(path)) {
    throw new TrimtabError(`The agent cannot read the database at "${path}".`, 'Give an absolute path or a mirror.');
  }
  try {
    // Tools that keep a folder up to date switch a link, and both files must be from the same side of that.
    const folder = await realpath(path);
    return `${(await readMetadata(folder)).UpdatedAt}/${(await stat(join(folder, 'trivy.db'))).size}`;
  } catch (error) {
    const message = `${path} holds no Trivy database: ${messageOf(error)}.`;
    throw new TrimtabError(message, 'It needs trivy.db and metadata.json.');
  }
}

/** With the proxy and the CAs with which Trivy will reach it. */
async function checkServer(url: string, { engine, signal }: Workspace): Promise<DatabaseState> {
  const send = transport(engine.ca, signal);
  const get = async (path: string): Promise<string> =>
    String(bodyOf(await send(new URL(`${url.replace(/\/$/, '')}/${path}`), {})));
  try {
    await get('healthz');
    return { version: JSON.parse(await get('version')).VulnerabilityDB.UpdatedAt };
  } catch (error) {
    throw new TrimtabError(`The Trivy server ${url} is not healthy: ${messageOf((error as Error).cause ?? error)}.`);
  }
}

function downloadFlags(engine: Engine, name: 'db' | 'java-db'): string[] {
  const mirror = mirrorOf(engine, name);
  const source = mirror ? [`--${name}-repository`, mirror, ...insecureFlag(engine, mirror)] : [];
  return ['image', `--download-${name}-only`, '--cache-backend', 'memory', ...offlineFlags, ...source];
}

function mirrorOf({ database }: Engine, name: 'db' | 'java-db'): string | undefined {
  return name === 'db' ? database?.repository : database?.javaRepository;
}

async function download(workspace: Workspace, name: 'db' | 'java-db'): Promise<void> {
  const { engine } = workspace;
  const mirror = mirrorOf(engine, name);
  if (!mirror && (engine.database?.path || engine.database?.repository)) {
    throw new TrimtabError(
      "The image holds JAR files, and Trivy's Java index is missing.",
      'Set trivy.database.javaRepository, or put the index in the folder java-db beside trivy.db.',
    );
  }
  const login = mirror && (await loginEnvironment(workspace, mirror, loginsFor(mirror, engine.logins)[0]));
  await mkdir(downloads(), { recursive: true });

  const unlock = await lock(downloads(), { retries: { retries: engine.timeout / 500, factor: 1, minTimeout: 500 } });
  const flags = [...downloadFlags(engine, name), '--cache-dir', downloads()];
  await trivy(workspace, flags, { environment: { ...ambientEnvironment(), ...login } }).finally(unlock);
}

/** Runs `trivy image`, `rootfs` or `sbom`, and gives its log. Each run has a cache of its own, so none waits for another's lock. */
export async function trivyWithDatabase(
  workspace: Workspace,
  [command = '', ...flags]: string[],
  { withAdvisories, environment, cwd }: RunOptions & { withAdvisories: boolean },
): Promise<string> {
  const { server, database: { path, javaRepository } = {} } = workspace.engine;
  const db = path ?? join(downloads(), 'db');
  const javaDb = path && !javaRepository ? join(path, 'java-db') : join(downloads(), 'java-db');
  // A new Job starts with an empty disk.
  if (withAdvisories && !server && !existsSync(join(db, 'metadata.json'))) await checkDatabase(workspace);

  const cache = join(workspace.folder, 'cache');
  await mkdir(cache, { recursive: true });
  const remote = withAdvisories ? server : undefined;
  const run = async (): Promise<string> => {
    for (const [name, target] of Object.entries({ db, 'java-db': javaDb })) {
      if (existsSync(target) && !existsSync(join(cache, name))) await symlink(target, join(cache, name));
    }
    const source = ['--cache-dir', cache, '--cache-backend', 'memory', ...(remote ? ['--server', remote.url] : [])];
    const env = { ...ambientEnvironment(), ...environment, TRIVY_TOKEN: remote?.token };
    return trivy(workspace, [command, ...scanFlags, ...source, ...flags], { environment: env, cwd });
  };
  return run().catch(async (error) => {
    // The Java index is many times larger than the database, so it is fetched only once an image needs it.
    if (!messageOf(error).includes("'--skip-java-db-update' cannot be specified on the first run")) throw error;
    await download(workspace, 'java-db');
    return run();
  });
}
