import { gzipSync } from 'node:zlib';
import { Header, Pax } from 'tar';

type Entry = { path: string; type?: Header['type']; body?: Buffer };

export function tarEntry({ path, type = 'File', body = Buffer.alloc(0) }: Entry): Buffer {
  const linkpath = type.endsWith('Link') ? '/etc/hostname' : undefined;
  const header = new Header({ path: path.slice(0, 50), type, linkpath, mode: 0o644, size: body.length });
  header.encode();
  const extension = path.length > 50 ? [new Pax({ path }).encode()] : [];
  return Buffer.concat([...extension, header.block!, body, Buffer.alloc(-body.length & 511)]);
}

export const tarOf = (entries: Buffer[]) => Buffer.concat([...entries, Buffer.alloc(1024)]);
export const packed = (entries: Buffer[]) => gzipSync(tarOf(entries), { level: 1 });
