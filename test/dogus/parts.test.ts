import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { containerSecurity } from '../../src/modules/dogus/builtin/security.ts';
import { endpointsOf } from '../../src/modules/dogus/builtin/service.ts';
import { ConfigDocument } from '../../src/modules/dogus/config/document.ts';
import { parseDescriptor } from '../../src/modules/dogus/descriptor.ts';
import { parseCredentials } from '../../src/modules/dogus/tasks/accounts.ts';
import { withPorts } from '../../src/modules/dogus/tasks/network.ts';
import { notificationText } from '../../src/modules/dogus/tasks/notification.ts';
import { compareVersions, isConstraint, isVersion, satisfies } from '../../src/modules/dogus/version.ts';
import { descriptor } from '../support/dogus.ts';

const read = (fields: object) => parseDescriptor(JSON.stringify(descriptor('a', '1.0-1', fields)), 'a.json');

describe('versions', () => {
  test.each([
    ['4.12.3.1-2', '4.12.3.1', 1],
    ['4.12.3.1', '4.12.3', 1],
    ['4.9.12.1-2', '4.10.0.1-2', -1],
    ['7.0.10-2', '7.0.10.0-1', 1],
    ['4-3', '4.0.0.0-3', 0],
    ['4.2.7.11.23-3', '4.2.7.11-3', 0],
    ['25.12.0-10', '25.12.0-9', 1],
  ])('%s against %s is %i', (left, right, order) => {
    expect(compareVersions(left, right)).toBe(order);
    expect(compareVersions(right, left) + order).toBe(0);
  });

  test('the grammar is not semver', () => {
    expect(['', '4.trillian.3', '1.0-rc1', '1-2-3', 'v1.0', '1.0\n', '../1'].filter(isVersion)).toEqual([]);
    expect(['<=>1.2.3-1', '!^1.2.3-1', '>=1 <2', '>'].filter(isConstraint)).toEqual([]);
  });

  test('a constraint is one comparison', () => {
    const all = [
      '',
      '1.2.3-4',
      '=1.2.3-4',
      '==1.2.3-4',
      '<1.2.3-4',
      '<=1.2.3-4',
      '>1.2.3-4',
      '>=1.2.3-4',
      '>1.2.3',
      '1.2.3',
    ];
    expect(all.filter((constraint) => !satisfies('1.2.3-4', constraint))).toEqual(['<1.2.3-4', '>1.2.3-4', '1.2.3']);
  });
});

describe('descriptors', () => {
  test('keys have any case, and old files list bare names', () => {
    const text =
      '{"NAME":"x/a","version":"1","image":"i","dependencies":["cas"],"OPTIONALDEPENDENCIES":[{"Name":"ldap","version":">1"}],"volumes":[{"name":"d","path":"/d"}],"Security":null}';
    expect(parseDescriptor(text, 'a.json')).toMatchObject({
      image: 'i:1',
      dependencies: [
        { type: 'dogu', name: 'cas', constraint: '', optional: false },
        { name: 'ldap', constraint: '>1', optional: true },
      ],
      volumes: [{ persistent: true }],
    });
  });

  test('a fault is named with its file and field', () => {
    expect(() => read({ Volumes: [{ Name: 'd' }] })).toThrow(
      'a.json is not a dogu descriptor: Volumes[0].Path must be given.',
    );
    expect(() => read({ Dependencies: [{ name: 'b', version: '^1' }] })).toThrow(
      'Dependencies[0].Version must be a constraint',
    );
    expect(() => parseDescriptor('{\n"Name": "official/a",\n}', 'a.json')).toThrow('property name on line 3.');
    expect(() => read({ Description: 'x'.repeat(500_000) })).toThrow('larger than 400 kB');
  });

  test('the entry changes capabilities after the descriptor, dropping first', () => {
    const Security = { Capabilities: { Drop: ['ALL'], Add: ['SYS_TIME', 'KILL'] } };
    const spec = { security: { capabilities: { drop: ['KILL', 'NET_RAW'], add: ['NET_RAW'] } } };
    expect(containerSecurity({ descriptor: read({ Security }), spec } as any).capabilities).toEqual({
      drop: ['ALL'],
      add: ['NET_RAW', 'SYS_TIME'],
    });
  });
});

describe('config.yaml', () => {
  test('any key and value stay text for a YAML 1.1 reader', () => {
    const word = fc.oneof(
      fc.constantFrom('on', 'no', '0755', '1', '~', 'null', '<<', '1e3', '12:30'),
      fc.stringMatching(/^[!-.0-~]{1,8}$/),
    );
    const property = fc.property(
      word,
      word,
      fc.oneof(word, fc.string({ unit: 'grapheme' }), fc.constant('a\n b\n\n')),
      (outer, inner, value) => {
        const document = new ConfigDocument('{}', 'test');
        document.set(`${outer}/${inner}`, value);
        expect(parse(String(document), { version: '1.1', mapAsMap: true, merge: false })).toEqual(
          new Map([[outer, new Map([[inner, value]])]]),
        );
        const again = new ConfigDocument(String(document), 'test');
        expect([...again.entries()]).toEqual([[`${outer}/${inner}`, value]]);
        again.delete(`${outer}/${inner}`);
        expect(String(again)).toBe('{}\n');
      },
    );
    fc.assert(property, { seed: 8, numRuns: 300 });
  });

  test("never overwrites others' keys, or quotes them in an error", () => {
    expect(() => new ConfigDocument('a:\n  b: x', 'it').set('a', 'y')).toThrow('a cannot be set, because it has a/b.');
    expect(() => new ConfigDocument('password: "hunter2\nb: [', 'it')).toThrow(
      /^config.yaml of it is not a YAML map, from line \d on.$/,
    );
  });
});

test("routes come from the image's variables", () => {
  const config = {
    ExposedPorts: { '9000': {}, '8080/tcp': {}, '8080/udp': {} },
    Env: [
      'SERVICE_8080_TAGS=other,WebApp',
      'SERVICE_8080_NAME=old',
      'SERVICE_LOCATION=ui',
      'SERVICE_ADDITIONAL_SERVICES=[{"Name":"api","location":"api","pass":"/v2?a=b"}]',
    ],
    Labels: { SERVICE_8080_NAME: 'front' },
  };
  const { ports, routes } = endpointsOf('a', config);
  expect(ports.map(({ name }) => name)).toEqual(['8080', '8080-udp', '9000']);
  expect(routes).toEqual([
    { name: 'front', port: 8080, location: '/ui', pass: '/front' },
    { name: 'api', port: 8080, location: '/api', pass: '/v2?a=b' },
  ]);
});

test("a dogu closes its own ports at the gateway, and nobody else's", () => {
  const port = (host: number) => ({ protocol: 'tcp', host, container: 1 });
  const open = (gateway: any) => Object.keys(parse(gateway.data.values).traefik.ports);
  const seed = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'g' },
    data: { values: 'traefik:\n  ports:\n    tcp-80: {port: 80}\n' },
  };
  const both = withPorts(withPorts(seed, 'a', [port(80), port(22)]), 'b', [port(22)]);
  expect(withPorts(both, 'b', [port(22)])).toBe(both);
  expect(open(withPorts(both, 'a', []))).toEqual(['tcp-80', 'tcp-22']);
  expect(open(withPorts(withPorts(both, 'a', []), 'b', []))).toEqual(['tcp-80']);
});

test("a producer's answer is lines of key and value", () => {
  expect([...parseCredentials('user: a\r\n\r\nurl:http://b:1\n')!]).toEqual([
    ['user', 'a'],
    ['url', 'http://b:1'],
  ]);
  expect(parseCredentials('CREATE ROLE\nuser: a')).toBeUndefined();
  expect(parseCredentials('\n')).toBeUndefined();
});

test('a notification loses its colours, and keeps what a failing script has said', () => {
  expect(notificationText('\x1b[0;31mWARNING\x1b[0m\nBack up.\n', 0)).toBe('WARNING\nBack up.');
  expect(notificationText('Go to 6.7 first.\n', 1)).toBe('Go to 6.7 first.\n(The script exited with 1.)');
  expect(notificationText('\n', 0)).toBe('');
});
