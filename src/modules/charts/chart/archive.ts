import { once } from 'node:events';
import { posix } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { messageOf, TrimtabError } from '../../../model/problem.ts';
import { formatBytes, limits } from '../../../source/limits.ts';

/** By path below the chart's folder. A packaged chart is one file, `archiveName`. */
export type ChartFiles = Map<string, Buffer>;

export const archiveName = '_packaged.tgz';

export function refuseOversize(bytes: number): void {
  if (bytes > limits.fileBytes)
    throw new TrimtabError(`The chart is past the size limit of ${formatBytes(limits.fileBytes)}.`);
}

export async function unpack(archive: Buffer, maximumBytes: number = limits.totalBytes): Promise<ChartFiles> {
  const { Parser } = await import('tar');
  const files: ChartFiles = new Map();
  const parser = new Parser({
    strict: true,
    onReadEntry: (entry) => {
      const path = posix.normalize(entry.path.replaceAll('\\', '/').replace(/^[^/]*\//, ''));
      const chunks: Buffer[] = [];
      entry.on('data', (chunk) => chunks.push(chunk));
      // Helm may read either of two entries of one name, so both are kept.
      entry.on('end', () => files.set(files.has(path) ? `${files.size}/${path}` : path, Buffer.concat(chunks)));
    },
  });
  try {
    const tar = gunzipSync(archive, { maxOutputLength: Math.max(1, maximumBytes) });
    await Promise.all([once(parser, 'end'), parser.end(tar)]);
  } catch (error) {
    const reason =
      error instanceof RangeError ? `it is past the size limit of ${formatBytes(limits.totalBytes)}` : messageOf(error);
    throw new TrimtabError(`The chart's archive cannot be read: ${reason}.`);
  }
  return files;
}

/** Every file of a chart and of the charts in it, packaged or not. */
export async function* everyFile(chart: ChartFiles): AsyncIterable<[path: string, bytes: Buffer]> {
  const pending = [...chart];
  let room: number = limits.totalBytes;
  for (const [path, bytes] of pending) {
    if (path !== archiveName && !/(^|\/)charts\/[^/]+\.tgz$/.test(path)) {
      yield [path, bytes];
      continue;
    }
    for (const file of await unpack(bytes, room)) {
      room -= file[1].length;
      pending.push(file);
    }
  }
}
