import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import manifest from '../../../package.json' with { type: 'json' };
import { parseJson, stringifyJson } from '../../model/json.ts';
import type { Traits } from './chart/traits.ts';
import type { ReleaseObject } from './items.ts';
import type { Lookup } from './run-helm.ts';

/*
 * A memo is a line of JSON, and after it each render's objects. Those may hold decrypted and looked-up values, so they
 * are encrypted under a key that is made from the render's inputs: whoever can open them has those values already.
 */

export type StoredItem = Omit<ReleaseObject, 'position'> & Partial<Pick<ReleaseObject, 'position'>>;

export interface StoredRender {
  id: string;
  /** A keyed digest of all that it was made from, but for the lookups. */
  inputs: string;
  /** With keyed digests of their answers. */
  lookups: Lookup[];
}

export interface SealedRender extends StoredRender {
  sealed: Buffer;
}

export interface OpenRender extends StoredRender {
  /** 128 bits, in hex. */
  key: string;
  items: StoredItem[];
}

export interface Memo<Render> {
  chart?: { digest: string; traits: Traits };
  renders: Render[];
}

/** Raise the number when the same inputs come to give other items. */
const format = `2 ${manifest.version}`;
const [cipher, nonceBytes, tagBytes] = ['aes-128-gcm', 12, 16] as const;

export function encodeMemo({ chart, renders }: Memo<OpenRender>): Buffer {
  const sealed = renders.map(seal);
  const listed = renders.map(({ id, inputs, lookups }, index) => ({
    id,
    inputs,
    lookups,
    size: sealed[index]?.length,
  }));
  return Buffer.concat([Buffer.from(`${JSON.stringify({ format, chart, renders: listed })}\n`), ...sealed]);
}

/** One that is damaged, or of another release of trimtab, counts as empty. */
export function decodeMemo(bytes: Buffer = Buffer.alloc(0)): Memo<SealedRender> {
  try {
    let at = bytes.indexOf('\n') + 1;
    const header: Memo<StoredRender & { size: number }> & { format: string } = JSON.parse(
      bytes.toString('utf8', 0, at),
    );
    if (header.format !== format) return { renders: [] };
    const renders = header.renders.map(({ size, ...render }) => {
      at += size;
      return { ...render, sealed: bytes.subarray(at - size, at) };
    });
    return { chart: header.chart, renders };
  } catch {
    return { renders: [] };
  }
}

/** Each CRD has a line of its own, so that megabytes of schemas need no parsing. */
function seal({ key, items }: OpenRender): Buffer {
  const lines = [stringifyJson(items.map(({ json: _, ...item }) => item)), ...items.map(({ json = '' }) => json)];
  const nonce = randomBytes(nonceBytes);
  const sealing = createCipheriv(cipher, Buffer.from(key, 'hex'), nonce);
  return Buffer.concat([nonce, sealing.update(gzipSync(lines.join('\n'))), sealing.final(), sealing.getAuthTag()]);
}

/** Undefined if it is damaged. */
export function unseal({ sealed, ...render }: SealedRender, key: string): OpenRender | undefined {
  try {
    const opening = createDecipheriv(cipher, Buffer.from(key, 'hex'), sealed.subarray(0, nonceBytes));
    opening.setAuthTag(sealed.subarray(-tagBytes));
    const packed = Buffer.concat([opening.update(sealed.subarray(nonceBytes, -tagBytes)), opening.final()]);
    // gzip ends with the size of its content, and zlib is fastest with one buffer that holds it all.
    const bytes = gunzipSync(packed, { chunkSize: packed.readUInt32LE(packed.length - 4) + 64 });
    let at = 0;
    // Line by line: one character past Latin-1 doubles the size of the string that it is in.
    const nextLine = (): string => {
      const [start, end] = [at, bytes.indexOf('\n', at)];
      at = end < 0 ? bytes.length : end + 1;
      return bytes.toString('utf8', start, end < 0 ? undefined : end);
    };
    const items = parseJson<StoredItem[]>(nextLine());
    for (const item of items) item.json = nextLine() || undefined;
    return { ...render, key, items };
  } catch {
    return undefined;
  }
}
