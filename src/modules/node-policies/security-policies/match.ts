import { isIP } from 'node:net';
import { Address4, Address6 } from 'ip-address';

export const matchFields = [
  'srcIpRanges',
  'destIpRanges',
  'ipProtocols',
  'srcPorts',
  'destPorts',
  'srcRegionCodes',
  'srcAsns',
] as const;
export type MatchField = (typeof matchFields)[number];

/** Cloud Armor's `networkMatch`, without the fields that match everything. */
export type Match = { [Field in MatchField]?: (string | number)[] } & {
  userDefinedFields?: { name: string; values: (string | number)[] }[];
};

type Range = [first: bigint, last: bigint];

/** For each field that a match names, the values that it takes: ascending, and merged where they touch. */
type Packets = Map<string, Range[]>;

const protocols = new Map(Object.entries({ icmp: 1, ipip: 4, tcp: 6, udp: 17, esp: 50, ah: 51, sctp: 132 }));

/** IPv6 addresses are numbered from here, clear of IPv4's. */
const ipv6Start = 1n << 64n;

/** Undefined for a value that the field does not take. */
export function parseValue(field: MatchField | 'userDefinedFields', value: string | number): Range | undefined {
  const text = String(value);
  switch (field) {
    case 'srcIpRanges':
    case 'destIpRanges':
      return parseAddresses(text);
    case 'ipProtocols':
      return parseNumbers(String(protocols.get(text.toLowerCase()) ?? text), 0xff);
    case 'srcPorts':
    case 'destPorts':
      return parseNumbers(text, 0xffff);
    case 'srcRegionCodes':
      return /^[A-Z]{2}$/.test(text) ? parseNumbers(String(Number.parseInt(text, 36)), 0xffff) : undefined;
    case 'srcAsns':
      return parseNumbers(text, 0xffffffff);
    case 'userDefinedFields':
      return parseNumbers(
        text.replace(/\b0x[\da-f]{1,8}\b/gi, (hex) => String(Number(hex))),
        0xffffffff,
      );
  }
}

function parseNumbers(text: string, most: number): Range | undefined {
  const [, first, last = first] = /^(\d{1,10})(?:-(\d{1,10}))?$/.exec(text) ?? [];
  if (!first || !last || Number(first) > Number(last) || Number(last) > most) return undefined;
  return [BigInt(first), BigInt(last)];
}

function parseAddresses(text: string): Range | undefined {
  // The library alone would take a zone, and read 2001:db8::%32 as one address.
  const family = isIP(/^([^/%]+)(\/(0|[1-9]\d*))?$/.exec(text)?.[1] ?? '');
  const [Address, start] = family === 6 ? [Address6, ipv6Start] : [Address4, 0n];
  if (!family || !Address.isValid(text)) return undefined;
  const range = new Address(text);
  return [start + range.startAddress().bigInt(), start + range.endAddress().bigInt()];
}

const parsed = new WeakMap<Match, Packets>();

export function packetsOf(match: Match): Packets {
  const known = parsed.get(match);
  if (known) return known;
  const packets: Packets = new Map();
  const add = (key: string, field: Parameters<typeof parseValue>[0], values: (string | number)[]): void => {
    const ranges = values.flatMap((value) => [parseValue(field, value)].filter((range) => range !== undefined));
    // Only the cloud has such values. As a field of their own, they may overlap with anything and cover nothing.
    if (ranges.length < values.length || packets.has(key)) packets.set(`${key} ${values}`, [[0n, 0n]]);
    else packets.set(key, merged(ranges));
  };
  for (const field of matchFields) if (match[field]) add(field, field, match[field]);
  for (const { name, values } of match.userDefinedFields ?? []) add(`field ${name}`, 'userDefinedFields', values);
  parsed.set(match, packets);
  return packets;
}

function merged(ranges: Range[]): Range[] {
  const result: Range[] = [];
  for (const [first, last] of ranges.sort(([left], [right]) => Number(left - right))) {
    const previous = result.at(-1);
    if (!previous || first > previous[1] + 1n) result.push([first, last]);
    else if (last > previous[1]) previous[1] = last;
  }
  return result;
}

/** False only if no packet can match both. */
export function mayOverlap(left: Match, right: Match): boolean {
  return [...packetsOf(left)].every(([field, ranges]) => {
    const others = packetsOf(right).get(field);
    return !others || ranges.some(([first, last]) => others.some(([from, to]) => first <= to && from <= last));
  });
}

/** True only if every packet that matches `narrow` matches `wide`. */
export function covers(wide: Match, narrow: Match): boolean {
  return [...packetsOf(wide)].every(([field, ranges]) =>
    packetsOf(narrow)
      .get(field)
      ?.every(([from, to]) => ranges.some(([first, last]) => first <= from && to <= last)),
  );
}

type Values = (string | number)[] | null;
type GivenMatch = { [Field in MatchField]?: Values } & {
  userDefinedFields?: { name?: string | null; values?: Values }[] | null;
};

/** From a declaration or from the cloud. An empty list and `*` match everything, as an absent field does. */
export function matchOf(given: GivenMatch): Match {
  const narrows = (values: Values | undefined): values is string[] => !!values?.length && !values.includes('*');
  const match: Match = {};
  for (const field of matchFields) {
    const values = given[field];
    if (narrows(values)) match[field] = values.map((value) => (field === 'srcAsns' ? Number(value) : String(value)));
  }
  const own = (given.userDefinedFields ?? []).flatMap(({ name, values }) =>
    narrows(values) ? { name: name ?? '', values: values.map(String) } : [],
  );
  return own.length > 0 ? { ...match, userDefinedFields: own } : match;
}

export function fieldNamesIn({ userDefinedFields = [] }: Match): string[] {
  return userDefinedFields.map(({ name }) => name);
}
