import { hash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import envPaths from 'env-paths';
import manifest from '../../package.json' with { type: 'json' };

/** Raise it when what is stored, or how a file is read, changes between releases. */
const formatVersion = 2;
const maximumBytes = 256 * 1024 * 1024;
const maximumFiles = 200;

export function cacheFolder(part = 'source'): string {
  const xdg = process.env.XDG_CACHE_HOME;
  return join(xdg && isAbsolute(xdg) ? join(xdg, 'trimtab') : envPaths('trimtab', { suffix: '' }).cache, part);
}

function fileOf(key: string): string {
  return join(cacheFolder(), hash('sha256', `${formatVersion} ${manifest.version} ${key}`));
}

function headerOf(body: Uint8Array): string {
  return `trimtab-cache ${formatVersion} ${hash('sha1', body)}\n`;
}

/** What `writeCache` stored under this key; undefined if that is gone or damaged. */
export function readCache<T>(key: string): T | undefined {
  try {
    const bytes = readFileSync(fileOf(key));
    const end = bytes.indexOf('\n') + 1;
    const body = bytes.subarray(end);
    return bytes.toString('utf8', 0, end) === headerOf(body) ? JSON.parse(body.toString()) : undefined;
  } catch {
    return undefined;
  }
}

/** Neither the value nor the key may hold a secret value, or a digest of one. A failed write is ignored. */
export function writeCache(key: string, value: unknown): void {
  const body = Buffer.from(JSON.stringify(value));
  const file = fileOf(key);
  // The checksum catches what a crash leaves half written, so there is no need to wait for the disk.
  const draft = `${file}.${process.pid}`;
  try {
    mkdirSync(cacheFolder(), { recursive: true, mode: 0o700 });
    writeFileSync(draft, Buffer.concat([Buffer.from(headerOf(body)), body]), { mode: 0o600 });
    renameSync(draft, file);
    dropOldest();
  } catch {}
}

function dropOldest(): void {
  const paths = readdirSync(cacheFolder()).map((name) => join(cacheFolder(), name));
  const newestFirst = paths.map((path) => ({ path, ...statSync(path) })).sort((a, b) => b.mtimeMs - a.mtimeMs);
  let bytes = 0;
  for (const [index, { path, size }] of newestFirst.entries()) {
    bytes += size;
    if (bytes > maximumBytes || index >= maximumFiles) rmSync(path, { force: true });
  }
}
