import { posix } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { formatBytes, formatCount, limits } from '../limits.ts';
import { memoryTree } from '../tree/memory-tree.ts';
import type { Tree } from '../tree/tree.ts';

export interface TarEntry {
  path: string;
  type: string;
  bytes: Buffer;
}

/** The entries of a gzipped tar archive, in memory. An error's message is a clause that starts in lower case. */
export async function untar(archive: Buffer, maximumBytes: number = limits.totalBytes): Promise<TarEntry[]> {
  const { Parser } = await import('tar');
  const entries: TarEntry[] = [];
  let files = 0;
  const parser: InstanceType<typeof Parser> = new Parser({
    strict: true,
    zstd: false,
    onReadEntry: (entry) => {
      if (entry.type !== 'Directory' && ++files > limits.files)
        parser.abort(new Error(`it is past the limit of ${formatCount(limits.files)} files`));
      if (entry.path.length > limits.pathLength)
        parser.abort(new Error(`a path in it is past the limit of ${formatCount(limits.pathLength)} characters`));
      const chunks: Buffer[] = [];
      entry.on('data', (chunk) => chunks.push(chunk));
      entry.on('end', () =>
        entries.push({ path: entry.path.replaceAll('\\', '/'), type: entry.type, bytes: Buffer.concat(chunks) }),
      );
    },
  });
  try {
    const tar = gunzipSync(archive, { maxOutputLength: Math.max(1, maximumBytes) });
    // The parser would unpack a second layer, with no limit on its size.
    if (tar[0] === 0x1f && tar[1] === 0x8b) throw new Error('it is compressed twice');
    // It reports each damaged block, so the listener has to outlast the first.
    await new Promise((resolve, reject) => parser.on('end', resolve).on('error', reject).end(tar));
  } catch (error) {
    throw error instanceof RangeError
      ? new Error(`it is past the size limit of ${formatBytes(limits.totalBytes)}`)
      : error;
  }
  return entries;
}

/** As in Flux, links are left out. So is whatever would lie outside the archive's own folder. */
export async function archiveTree(archive: Buffer): Promise<Tree> {
  const entries = (await untar(archive)).filter(({ type }) => /^(Old|Contiguous)?File$/.test(type));
  const files = entries.map(({ path, bytes }) => [posix.normalize(path).replace(/^\/+/, ''), bytes] as const);
  return memoryTree(new Map(files.filter(([path]) => !/^\.\.?(\/|$)|\/$|^$|\0/.test(path))));
}
