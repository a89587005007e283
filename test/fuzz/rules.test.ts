// Pull requests' commands, release reports, Cloud Armor's values, and the statuses that health rules read.
import { BlockList } from 'node:net';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { builtInHealth } from '../../src/generated/built-in-health.ts';
import { HealthChecker } from '../../src/health/checker.ts';
import { covers, parseValue } from '../../src/modules/node-policies/security-policies/match.ts';
import { policiesNamedIn } from '../../src/review/consent.ts';
import { decodeReport, encodeReport } from '../../src/review/promotion/release-report.ts';
import { cases, damaged, jumble, oneOf } from './fuzzing.ts';

test("an approval names the policies on a comment's first line, and nothing else approves", () => {
  const policies = fc.array(oneOf('data-loss', 'replacement', '__proto__'), { maxLength: 3 });
  const rest = jumble(['/trimtab approve ', 'other', '\n', '\r\n', '> ', '`']);
  const property = fc.property(policies, oneOf(' ', ', ', '\t'), oneOf('\n', '\r\n'), rest, (named, gap, end, more) => {
    const command = `/trimtab approve ${named.join(gap)}${end}${more}`;
    expect(policiesNamedIn(command)).toEqual(named);
    for (const before of ['> ', '`', 'Do not ', `No.${end}`, '<!-- '])
      expect(policiesNamedIn(before + command)).toBeUndefined();
  });
  fc.assert(property, cases(200));
});

test('a release report comes back as it was, and a damaged one is healthy only under a green status', () => {
  const time = fc.integer({ min: 1, max: 4e12 });
  const state = oneOf('healthy', 'progressing', 'failed');
  const reports = fc.record({ state, changedBy: oneOf('0123456789ab'), since: time, until: time });
  fc.assert(
    fc.property(reports, (report) => void expect(decodeReport(encodeReport(report))).toEqual(report)),
    cases(100),
  );
  const { description } = encodeReport({ state: 'healthy', changedBy: '0123456789ab', since: 1e12, until: 2e12 });
  const property = fc.property(
    damaged(description, [...'09Z -\n']),
    oneOf('success', 'pending', 'failure'),
    (text, color) => {
      const report = decodeReport({ state: color, description: text });
      expect(report.state === 'healthy' && color !== 'success').toBe(false);
      expect(Object.values(report)).not.toContain(Number.NaN);
    },
  );
  fc.assert(property, cases(200));
});

test("a range of addresses takes in what Node's own does", () => {
  const v4 = fc.array(oneOf(0, 1, 128, 255), { minLength: 4, maxLength: 4 }).map((it) => it.join('.'));
  const v6 = fc
    .array(oneOf('0', '1', '8000', 'FFFF'), { minLength: 3, maxLength: 3 })
    .map(([a, b, c]) => `${a}:${b}::${c}`);
  const triples = fc.oneof(fc.tuple(v4, fc.nat(32), v4, oneOf('ipv4')), fc.tuple(v6, fc.nat(128), v6, oneOf('ipv6')));
  const property = fc.property(triples, ([start, bits, address, family]) => {
    const list = new BlockList();
    list.addSubnet(start, bits, family);
    expect(covers({ srcIpRanges: [`${start}/${bits}`] }, { srcIpRanges: [address] })).toBe(list.check(address, family));
  });
  fc.assert(property, cases(300));
});

test("a damaged value of a Cloud Armor rule is refused, or is written in the cloud's own form", () => {
  const octet = '(0|[1-9]\\d{0,2})';
  const forms = [
    ['srcIpRanges', '192.0.2.0/24', new RegExp(`^${octet}(\\.${octet}){3}(/${octet})?$`)],
    ['srcIpRanges', '2001:db8::/32', new RegExp(`^[\\da-f:.]+(/${octet})?$`)],
    ['destPorts', '7000-8000', /^\d+(-\d+)?$/],
    ['userDefinedFields', '0x10-0x7ff', /^(\d+|0x[\da-f]+)(-(\d+|0x[\da-f]+))?$/],
  ] as const;
  for (const [field, sound, form] of forms) {
    const property = fc.property(damaged(sound, [...'09f.:/-% x\n']), (text) => {
      const range = parseValue(field, text);
      if (range) expect([text, range[0] <= range[1]]).toEqual([expect.stringMatching(form), true]);
    });
    fc.assert(property, cases(300));
  }
});

test('any status of a custom resource has a health, with a reason in words', async () => {
  const checker = new HealthChecker();
  const kinds = builtInHealth.flatMap(({ spec }) => spec.kinds);
  const unknown = { apiVersion: 'example.test/v1', kind: 'Widget' };
  const key = oneOf(
    ...'conditions type status reason message phase state health ready replicas readyReplicas observedGeneration parents constructor toString'.split(
      ' ',
    ),
  );
  const leaf = oneOf<unknown[]>(null, true, 0, 2, 2n ** 60n, '', 'True', 'False', 'Ready', 'Failed', 'constructor');
  const { map } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 3 }, leaf, tie('map'), fc.array(tie('value'), { maxLength: 2 })),
    map: fc.dictionary(key, tie('value'), { maxKeys: 5, noNullPrototype: true }),
  }));
  const condition = fc.record({ type: leaf, status: leaf, reason: leaf, message: fc.oneof(leaf, map) });
  const status = fc.oneof(leaf, map, fc.record({ conditions: fc.array(fc.oneof(condition, leaf), { maxLength: 3 }) }));
  const property = fc.asyncProperty(
    fc.oneof(oneOf(...kinds), oneOf(unknown)),
    status,
    async ({ apiVersion, kind }, status) => {
      const named = { apiVersion: apiVersion.replaceAll('*', 'v1'), kind: kind.replace('*', 'Widget') };
      const { state, reason = '' } = await checker.healthOf({
        ...named,
        metadata: { name: 'a', generation: 1 },
        spec: {},
        status,
      } as never);
      expect(['healthy', 'progressing', 'failed', 'suspended', 'unknown']).toContain(state);
      expect(reason).toBeTypeOf('string');
    },
  );
  await fc.assert(property, cases(1000));
});
