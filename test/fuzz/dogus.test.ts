// What dogus and their registries hand to trimtab.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { endpointsOf } from '../../src/modules/dogus/builtin/service.ts';
import { ConfigDocument, readMark, writeMark } from '../../src/modules/dogus/config/document.ts';
import { parseDescriptor } from '../../src/modules/dogus/descriptor.ts';
import { parseCredentials } from '../../src/modules/dogus/tasks/accounts.ts';
import { compareVersions, isConstraint, isVersion, satisfies } from '../../src/modules/dogus/version.ts';
import { commands, descriptor, needs, volume } from '../support/dogus.ts';
import { cases, damaged, jumble, misshapen, oneOf, outcomeOf } from './fuzzing.ts';

const number = oneOf(0, 1, 2, 10);
const anyVersion = fc
  .tuple(fc.array(number, { minLength: 1, maxLength: 4 }), fc.option(number))
  .map(([numbers, extra]) => ({
    text: numbers.join('.') + (extra === null ? '' : `-${extra}`),
    rank: [0, 1, 2, 3].reduce((sum, index) => (sum + (numbers[index] ?? 0)) * 100, 0) + (extra ?? 0),
  }));

test('versions and constraints compare as five numbers do', () => {
  const property = fc.property(anyVersion, anyVersion, oneOf('', ' '), (left, right, space) => {
    const order = Math.sign(left.rank - right.rank);
    expect(compareVersions(left.text, right.text)).toBe(order);
    const truths = { '=': !order, '==': !order, '<': order < 0, '<=': order <= 0, '>': order > 0, '>=': order >= 0 };
    for (const [sign, truth] of Object.entries(truths))
      expect(satisfies(left.text, sign + space + right.text)).toBe(truth);
  });
  fc.assert(property, cases(300));
});

test('exactly what passes for a version or a constraint can be compared', () => {
  const property = fc.property(jumble([...'011..-<>= v~\n'], 6), (text) => {
    expect(outcomeOf(() => compareVersions(text, text)).value).toBe(isVersion(text) ? 0 : undefined);
    expect('value' in outcomeOf(() => satisfies('1', text))).toBe(isConstraint(text));
  });
  fc.assert(property, cases(500));
});

const sound = descriptor('app', '1.0-1', {
  Dependencies: needs('db >=1.0'),
  OptionalDependencies: ['mail'],
  Volumes: [volume('data', '/data', { NeedsBackup: true })],
  ServiceAccounts: [{ Type: 'db', Params: ['a'] }],
  ExposedCommands: commands('post-upgrade'),
  ExposedPorts: [{ Type: 'tcp', Container: 22, Host: 2222 }],
  Configuration: [{ Name: 'level', Default: 'a', Validation: { Type: 'ONE_OF', Values: ['a'] } }],
  Security: { Capabilities: { Add: ['KILL'] }, RunAsNonRoot: true },
});

test("a misshapen descriptor is refused in trimtab's words, or reads the same in any letter case", () => {
  const property = fc.property(misshapen(sound), (value) => {
    const text = JSON.stringify(value ?? null);
    const read = (json: string) => outcomeOf(() => ({ ...parseDescriptor(json, 'dogu.json'), json: '' }));
    expect(read(text).refusal ?? ' must be ').toContain(' must be ');
    expect(read(text.replace(/"\w+":/g, (key) => key.toUpperCase()))).toEqual(read(text));
  });
  fc.assert(property, cases(500));
});

const config = 'mail:\n  password: hunter2\n  relay: "hunter2"\nlist: [a]\nempty: {}\nbase: &x {a: b}\n';

test('a damaged config.yaml takes an edit and keeps its other keys, or is refused without being quoted', () => {
  const texts = damaged(config, [...'\n :#&*!|>"[]{},?-', ' *', '\ncopy: *x\n', ': ', '---\n']);
  const keys = oneOf('title', 'mail/user', 'mail/password', 'mail', 'list/a', 'empty/a', 'copy/b');
  const property = fc.property(texts, keys, (text, key) => {
    const { refusal = '' } = outcomeOf(() => {
      const document = new ConfigDocument(text, 'it');
      const before = document.entries();
      document.set(key, 'new');
      expect(new ConfigDocument(String(document), 'it').entries()).toEqual(before.set(key, 'new'));
    });
    // Damage can make a value into a key, and keys are named.
    if (!refusal.includes('cannot be set')) expect(refusal).not.toContain('hunter');
  });
  fc.assert(property, cases(400));
});

test('a damaged mark is refused', () => {
  const metadata: any = { name: 'app-config' };
  writeMark(metadata, 'mark', { keys: ['a', 'b'] });
  const property = fc.property(damaged(metadata.annotations.mark, [...'{}[]",:1']), (mark) => {
    const { value, refusal } = outcomeOf(() => readMark({ ...metadata, annotations: { mark } }, 'mark'));
    if (refusal) expect(refusal).toContain('app-config');
    else expect(value).toEqual(JSON.parse(mark));
  });
  fc.assert(property, cases(200));
});

test("a script's credentials come back as they were printed", () => {
  const pairs = fc.dictionary(
    fc.stringMatching(/^[a-z][a-z_ ]{0,4}[a-z]$/),
    jumble([...'a: #"=$é']).map((value) => value.trim()),
    { minKeys: 1 },
  );
  const property = fc.property(pairs, oneOf(':', ': ', ' : '), oneOf('\n', '\r\n', '\n\n '), (given, colon, end) => {
    const output = Object.entries(given).map(([key, value]) => key + colon + value + end);
    expect(parseCredentials(output.join(''))).toEqual(new Map(Object.entries(given)));
    expect(parseCredentials(`CREATE ROLE\n${output.join('')}`)).toBeUndefined();
  });
  fc.assert(property, cases(200));
});

test("an image's misshapen routes are refused, or have a port and absolute paths", () => {
  const routes = misshapen([{ name: 'api', port: 8080, location: 'api', pass: '/app/api', rewrite: 'a=b' }]);
  const property = fc.property(routes, (value) => {
    const Env = ['SERVICE_TAGS=webapp', `SERVICE_ADDITIONAL_SERVICES=${JSON.stringify(value)}`];
    const { value: endpoints } = outcomeOf(() => endpointsOf('app', { ExposedPorts: { '80/tcp': {} }, Env }));
    for (const { port, location, pass } of endpoints?.routes ?? []) {
      expect(`${port} ${location} ${pass}`).toMatch(/^(80|8080) \/\S* \/\S*$/);
    }
  });
  fc.assert(property, cases(100));
});
