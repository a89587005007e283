import { once } from 'node:events';
import { gunzipSync } from 'node:zlib';
import { formatBytes, limits } from '../limits.ts';

export interface TarEntry {
  path: string;
  type: string;
  bytes: Buffer;
}

/** The entries of a gzipped tar archive, in memory. An error's message is a clause that starts in lower case. */
export async function untar(archive: Buffer, maximumBytes: number = limits.totalBytes): Promise<TarEntry[]> {
  const { Parser } = await import('tar');
  const entries: TarEntry[] = [];
  const parser = new Parser({
    strict: true,
    onReadEntry: (entry) => {
      const chunks: Buffer[] = [];
      entry.on('data', (chunk) => chunks.push(chunk));
      entry.on('end', () =>
        entries.push({ path: entry.path.replaceAll('\\', '/'), type: entry.type, bytes: Buffer.concat(chunks) }),
      );
    },
  });
  try {
    const tar = gunzipSync(archive, { maxOutputLength: Math.max(1, maximumBytes) });
    await Promise.all([once(parser, 'end'), parser.end(tar)]);
  } catch (error) {
    throw error instanceof RangeError
      ? new Error(`it is past the size limit of ${formatBytes(limits.totalBytes)}`)
      : error;
  }
  return entries;
}
