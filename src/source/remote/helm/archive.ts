import { posix } from 'node:path';
import { messageOf, TrimtabError } from '../../../model/problem.ts';
import { formatBytes, limits } from '../../limits.ts';
import { untar } from '../untar.ts';

/** By path below the chart's folder. A packaged chart is one file, `archiveName`. */
export type ChartFiles = Map<string, Buffer>;

export const archiveName = '_packaged.tgz';

export function refuseOversize(bytes: number): void {
  if (bytes > limits.fileBytes)
    throw new TrimtabError(`The chart is past the size limit of ${formatBytes(limits.fileBytes)}.`);
}

export async function unpack(archive: Buffer, maximumBytes: number = limits.totalBytes): Promise<ChartFiles> {
  const entries = await untar(archive, maximumBytes).catch((error) => {
    throw new TrimtabError(`The chart's archive cannot be read: ${messageOf(error)}.`);
  });
  const files: ChartFiles = new Map();
  for (const entry of entries) {
    const path = posix.normalize(entry.path.replace(/^[^/]*\//, ''));
    // Helm may read either of two entries of one name, so both are kept.
    files.set(files.has(path) ? `${files.size}/${path}` : path, entry.bytes);
  }
  return files;
}

/** Every file of a chart and of the charts in it, under the path that it would have if none were packaged. */
export async function* everyFile(chart: ChartFiles): AsyncIterable<[path: string, bytes: Buffer]> {
  const pending = [...chart];
  let room: number = limits.totalBytes;
  for (const [path, bytes] of pending) {
    if (path !== archiveName && !/(^|\/)charts\/[^/]+\.tgz$/.test(path)) {
      yield [path, bytes];
      continue;
    }
    const folder = path === archiveName ? '' : path.replace(/\.tgz$/, '/');
    for (const [name, content] of await unpack(bytes, room)) {
      room -= content.length;
      pending.push([folder + name, content]);
    }
  }
}
