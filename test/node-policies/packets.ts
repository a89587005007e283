import fc from 'fast-check';
import type {
  Content,
  FieldDefinition,
  PolicyRule,
} from '../../src/modules/node-policies/security-policies/content.ts';
import type { Match } from '../../src/modules/node-policies/security-policies/match.ts';

// A small world, in which every packet can be tried. It shares no logic with the product: each value that a rule may
// name comes with the packets' values that it takes in.
const sources = {
  '10.0.0.0/8': ['10.0.0.1', '10.1.0.1'],
  '10.1.0.0/16': ['10.1.0.1'],
  '192.0.2.7': ['192.0.2.7'],
  '0.0.0.0/0': ['10.0.0.1', '10.1.0.1', '192.0.2.7'],
  '2001:db8::/32': ['2001:db8::1'],
};
const protocols = { tcp: [6], '6': [6], udp: [17], '6-17': [6, 17] };
const ports = { '80': [80], '443': [443], '80-443': [80, 443], '443-7000': [443, 7000] };
const bytes = { '0': [0], '0x1': [1], '0-1': [0, 1] };

const packets = ['10.0.0.1', '10.1.0.1', '192.0.2.7', '2001:db8::1'].flatMap((source) =>
  [1, 6, 17].flatMap((protocol) =>
    (protocol === 1 ? [undefined] : [80, 443, 7000]).flatMap((port) =>
      [
        [0, 0],
        [0, 1],
        [1, 0],
        [1, 2],
      ].map((payload) => ({ source, protocol, port, payload })),
    ),
  ),
);

type Enforced = Pick<PolicyRule, 'priority' | 'action'> & { match?: Match; preview?: boolean };

/** What happens to each packet. */
export function verdicts(rules: Enforced[], defaultAction: string, fields: FieldDefinition[] = []): string[] {
  const takes = (table: Record<string, unknown[]>, values: (string | number)[] | undefined, value: unknown) =>
    !values?.length || values.some((one) => table[one]!.includes(value));
  const ordered = rules.filter(({ preview }) => !preview).sort((left, right) => left.priority - right.priority);
  return packets.map(
    ({ source, protocol, port, payload }) =>
      ordered.find(
        ({ match = {} }) =>
          takes(sources, match.srcIpRanges, source) &&
          takes(protocols, match.ipProtocols, protocol) &&
          takes(ports, match.destPorts, port) &&
          (match.userDefinedFields ?? []).every(({ name, values }) =>
            takes(bytes, values, payload[fields.find((field) => field.name === name)!.offset]),
          ),
      )?.action ?? defaultAction,
  );
}

export const verdictsOf = ({ rules, defaultAction, userDefinedFields }: Content) =>
  verdicts(rules, defaultAction, userDefinedFields);

/** The packets that the old and the new policy treat alike, and the one in between does not. */
export function mistreated(old: string[], between: string[], next: string[]) {
  return packets.filter((_, index) => old[index] === next[index] && between[index] !== old[index]);
}

const some = (table: object) => fc.uniqueArray(fc.constantFrom(...Object.keys(table)), { minLength: 1, maxLength: 2 });
const action = fc.constantFrom('allow', 'deny');
const match = fc.record(
  {
    srcIpRanges: some(sources),
    ipProtocols: some(protocols),
    destPorts: some(ports),
    userDefinedFields: some(bytes).map((values) => [{ name: 'sig', values }]),
  },
  { requiredKeys: [], noNullPrototype: true },
);
// Neighbours, and both ends, leave no room for a temporary rule beside the one that changes.
const priority = fc.constantFrom(0, 1, 2, 3, 4, 6, 100, 200, 2147483644, 2147483645, 2147483646);
const preview = fc.oneof(
  { weight: 7, arbitrary: fc.constant(undefined) },
  { weight: 1, arbitrary: fc.constant(true as const) },
);
const rule = fc.record({ priority, action, match, preview }, { noNullPrototype: true });

function contentOf(all: PolicyRule[], defaultAction: string, offset: number): Content {
  const rules = [...new Map(all.map((one) => [one.priority, one])).values()];
  const isUsed = rules.some((one) => one.match.userDefinedFields);
  return {
    defaultAction,
    rules: rules.sort((left, right) => left.priority - right.priority),
    userDefinedFields: isUsed ? [{ name: 'sig', base: 'IPV4', offset, size: 1 }] : [],
  };
}

const side = fc.tuple(fc.array(rule, { maxLength: 6 }), action, fc.constantFrom(0, 0, 0, 1));

/** An old and a new policy, which share some rules. */
export const policyPairs = fc
  .tuple(fc.array(rule, { maxLength: 4 }), side, side)
  .map(
    ([shared, ...sides]) =>
      sides.map(([own, ...rest]) => contentOf([...shared, ...own], ...rest)) as [Content, Content],
  );
