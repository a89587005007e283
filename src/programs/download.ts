import { hash } from 'node:crypto';
import { chmod, mkdir, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import pRetry, { AbortError } from 'p-retry';
import { extract } from 'tar';
import { fetch } from 'undici';
import { messageOf, TrimtabError } from '../model/problem.ts';
import type { Release } from './catalog.ts';
import { proxyDispatcher } from './dispatcher.ts';

/** Puts the program `name` in `folder`, if the release matches its published checksum. */
export async function download({ url, checksumsUrl }: Release, name: string, folder: string): Promise<string> {
  console.error(`Downloading ${url}`);
  const expected = checksumOf(basename(url), (await get(checksumsUrl)).toString());
  const bytes = await get(url);
  if (hash('sha256', bytes) !== expected) throw new TrimtabError(`${url} does not match its published checksum.`);

  await mkdir(folder, { recursive: true });
  const file = join(folder, basename(url));
  await writeFile(file, bytes);
  const path = url.endsWith('.tar.gz') ? await unpack(file, name, folder) : file;
  await chmod(path, 0o755);
  return path;
}

/** Reads the output of sha256sum, or a file that holds one bare checksum. */
function checksumOf(file: string, checksums: string): string {
  const rows = checksums.trim().split('\n');
  const row = rows
    .map((line) => line.trim().split(/\s+\*?/))
    .find(([, listed]) => (listed ? basename(listed) === file : rows.length === 1));
  if (!row?.[0]) throw new TrimtabError(`No checksum is published for ${file}.`);
  return row[0].toLowerCase();
}

async function unpack(archive: string, name: string, folder: string): Promise<string> {
  let found: string | undefined;
  await extract({
    file: archive,
    cwd: folder,
    strict: true,
    preserveOwner: false,
    filter: (path, entry) => basename(path) === name && 'type' in entry && entry.type === 'File',
    onReadEntry: (entry) => {
      found = entry.path;
    },
  });
  await rm(archive);
  if (!found) throw new TrimtabError(`${basename(archive)} holds no ${name}.`);
  return join(folder, found);
}

async function get(url: string): Promise<Buffer> {
  const dispatcher = proxyDispatcher();
  const attempt = async (): Promise<Buffer> => {
    const response = await fetch(url, { dispatcher });
    if (response.ok) return Buffer.from(await response.arrayBuffer());
    const isTransient = response.status === 429 || response.status >= 500;
    throw new (isTransient ? Error : AbortError)(`the server answered ${response.status}`);
  };
  return pRetry(attempt, { retries: 2, minTimeout: 300 }).catch((error: Error) => {
    throw new TrimtabError(`Cannot download ${url}: ${messageOf(error.cause ?? error)}.`);
  });
}
