// Writes the bbolt file format, in which Trivy keeps its advisories. Each bucket is one leaf page, with overflow.

/** A string is a value, anything else a nested bucket. */
export interface Bucket {
  [key: string]: string | Bucket;
}

const pageSize = 4096;
const headerSize = 16;
const elementSize = 16;
const pageFlags = { leaf: 0x02, meta: 0x04, freelist: 0x10 };
/** Pages 0 and 1 are meta pages, and 2 is the free list. */
const firstDataPage = 3;

export function boltFileOf(root: Bucket): Buffer {
  const pages: Buffer[] = [];
  let nextPage = firstDataPage;

  function writeBucket(bucket: Bucket): number {
    const entries = Object.entries(bucket)
      .map(([key, value]) => ({
        key: Buffer.from(key),
        isBucket: typeof value !== 'string',
        value: typeof value === 'string' ? Buffer.from(value) : words(writeBucket(value), 0),
      }))
      .sort((left, right) => Buffer.compare(left.key, right.key));
    let offset = headerSize + entries.length * elementSize;
    const size = entries.reduce((sum, { key, value }) => sum + key.length + value.length, offset);
    const id = nextPage;
    const page = newPage(id, pageFlags.leaf, entries.length, Math.ceil(size / pageSize));
    for (const [index, { key, value, isBucket }] of entries.entries()) {
      const at = headerSize + index * elementSize;
      page.set(new Uint8Array(Uint32Array.of(Number(isBucket), offset - at, key.length, value.length).buffer), at);
      offset += Buffer.concat([key, value]).copy(page, offset);
    }
    pages.push(page);
    nextPage += page.length / pageSize;
    return id;
  }

  const rootPage = writeBucket(root);
  const metas = [0, 1].map((id) => metaPage(id, rootPage, nextPage));
  return Buffer.concat([...metas, newPage(2, pageFlags.freelist), ...pages]);
}

function words(...values: (number | bigint)[]): Buffer {
  return Buffer.from(BigUint64Array.from(values, BigInt).buffer);
}

function newPage(id: number, flags: number, count = 0, length = 1): Buffer {
  const page = Buffer.alloc(length * pageSize);
  words(id).copy(page);
  page.writeUInt16LE(flags, 8);
  page.writeUInt16LE(count, 10);
  page.writeUInt32LE(length - 1, 12);
  return page;
}

function metaPage(id: number, rootPage: number, pageCount: number): Buffer {
  const [magic, version, freelistPage] = [0xed0cdaed, 2, 2];
  const meta = Buffer.concat([
    Buffer.from(Uint32Array.of(magic, version, pageSize, 0).buffer),
    words(rootPage, 0, freelistPage, pageCount, id),
  ]);
  let fnv1a = 0xcbf29ce484222325n;
  for (const byte of meta) fnv1a = BigInt.asUintN(64, (fnv1a ^ BigInt(byte)) * 0x100000001b3n);
  const page = newPage(id, pageFlags.meta);
  Buffer.concat([meta, words(fnv1a)]).copy(page, headerSize);
  return page;
}
