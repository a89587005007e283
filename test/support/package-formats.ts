// Binary files in which images list their packages, written as far as Trivy reads them.
import { crc32 } from 'node:zlib';

function words(order: 'BE' | 'LE', ...values: number[]): Buffer {
  const bytes = Buffer.alloc(4 * values.length);
  for (const [index, value] of values.entries()) bytes[`writeUInt32${order}`](value, 4 * index);
  return bytes;
}

const rpmTags = { name: 1000, version: 1001, release: 1002, vendor: 1011, arch: 1022, source: 1044, module: 5096 };
export type Rpm = Partial<Record<keyof typeof rpmTags, string>>;

function rpmHeader(rpm: Rpm): Buffer {
  const stringType = 6;
  const index: number[] = [];
  let data = '';
  for (const [field, tag] of Object.entries(rpmTags)) {
    const value = rpm[field as keyof Rpm];
    if (value === undefined) continue;
    index.push(tag, stringType, data.length, 1);
    data += `${value}\0`;
  }
  return Buffer.concat([words('BE', index.length / 4, data.length, ...index), Buffer.from(data)]);
}

/** rpm's own format, for `var/lib/rpm/Packages.db`: a page of slots, and here a page for each package. */
export function rpmDatabase(rpms: Rpm[]): Buffer {
  const [page, block] = [4096, 16];
  const file = Buffer.alloc(page * (1 + rpms.length));
  const put = (offset: number, magic: string, ...values: number[]): void =>
    file.set(Buffer.concat([Buffer.from(magic), words('LE', ...values)]), offset);
  put(0, 'RpmP', 0, 1, 1);
  for (let offset = 2 * block; offset < page; offset += block) put(offset, 'Slot');
  for (const [index, header] of rpms.map(rpmHeader).entries()) {
    const number = index + 1;
    put((2 + index) * block, 'Slot', number, (number * page) / block, page / block);
    put(number * page, 'BlbS', number, 1, header.length);
    file.set(header, number * page + block);
  }
  return file;
}

/** A JAR as Maven builds it, with others inside. `coordinates` is `group:artifact:version`. */
export function jar(coordinates: string, inside: Record<string, Buffer> = {}): Buffer {
  const [group, artifact, version] = coordinates.split(':');
  const properties = Buffer.from(`groupId=${group}\nartifactId=${artifact}\nversion=${version}\n`);
  return zip({ [`META-INF/maven/${group}/${artifact}/pom.properties`]: properties, ...inside });
}

/** Without compression or times. Pairs of 16-bit fields are written as one word. */
function zip(files: Record<string, Buffer>): Buffer {
  let [entries, directory] = [Buffer.alloc(0), Buffer.alloc(0)];
  for (const [name, data] of Object.entries(files)) {
    const facts = Buffer.concat([Buffer.alloc(10), words('LE', crc32(data), data.length, data.length, name.length)]);
    const place = Buffer.concat([Buffer.alloc(10), words('LE', entries.length)]);
    directory = Buffer.concat([directory, Buffer.from('PK\x01\x02\0\0'), facts, place, Buffer.from(name)]);
    entries = Buffer.concat([entries, Buffer.from('PK\x03\x04'), facts, Buffer.from(name), data]);
  }
  const end = words('LE', 0, Object.keys(files).length * 0x10001, directory.length, entries.length);
  return Buffer.concat([entries, directory, Buffer.from('PK\x05\x06'), end, Buffer.alloc(2)]);
}
