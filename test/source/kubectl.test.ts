import { execa } from 'execa';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { canonicalJson, parseJson } from '../../src/model/json.ts';
import { pinnedProgramPath } from '../../src/programs/index.ts';
import { readDocuments } from '../../src/source/documents.ts';

const thing = (body: string) => `apiVersion: example.test/v1\nkind: Thing\nmetadata: {name: a}\n${body}\n`;

async function byKubectl(input: string) {
  const flags = ['--local', '--filename=-', '--type=merge', '--patch={}', '--output=json'];
  const kubectl = await pinnedProgramPath('kubectl');
  const { stdout } = await execa(kubectl, ['patch', ...flags], { input, env: { KUBECONFIG: '/dev/null' } });
  return stdout.split(/^(?=\{)/m).map((json) => parseJson(canonicalJson(parseJson(json))));
}

async function expectAgreement(text: string) {
  const { manifests, problems } = await readDocuments(text, 'a.yaml');
  expect(problems).toEqual([]);
  expect(manifests.map(({ json }) => parseJson(json))).toEqual(await byKubectl(text));
}

const expectAgreementOn = (bodies: string[]) => expectAgreement(bodies.map(thing).join('---\n'));
const valuesOf = (scalars: string[]) => scalars.map((scalar) => `value: ${scalar}`);

test('scalars mean what they mean to kubectl', async () => {
  const scalars = `0644 0o644 0O644 -0644 089 0x1F 0X1f 0b101 -0b101 1_000 _1 1__0 +1 -0 00 0x 1. .5 -.5 .5_0 1.10 1e3 1E+3 1e 1e400
    y Y yes Yes YES yEs n no No off OFF on On oN true True TRUE tRUE ~ null Null NULL nULL nan inf .Nan
    2024-01-02 2024-01-02T03:04:05Z 12:30 190:20:30 1.2.3 100m 1Gi 1e3m = << -a :a ?a
    9007199254740991 9007199254740993 -9007199254740993 9223372036854775807 -9223372036854775808 0x7fffffffffffffff`;
  await expectAgreementOn(valuesOf([...scalars.split(/\s+/), '', '"yes"', "'0644'", '|\n  0644']));
});

test('random scalars do too', async () => {
  const unit = fc.constantFrom(...'00011789_..-+eExXoObaf:');
  const scalars = fc.sample(fc.string({ unit, minLength: 1, maxLength: 7 }), { seed: 27, numRuns: 3000 });
  const plain = scalars.filter(
    (scalar) => scalar !== '-' && !scalar.endsWith(':') && !(Math.abs(Number(scalar.replaceAll('_', ''))) > 2 ** 53),
  );
  await expectAgreement(thing(`values:\n${plain.map((scalar) => `- ${scalar}\n`).join('')}`));
});

test('anchors, merges, tags, repeated keys and keys that are no strings', async () => {
  await expectAgreementOn([
    'a: &x {k: 1, j: 2}\nabove: {k: 3, <<: *x}\nbelow: {<<: *x, k: 3}\nlist: {<<: [{k: 5}, *x]}\nquoted: {"<<": 1}',
    'a: &x 1\nb: *x\nc: &x 2\nd: [*x, *x]\n*x : key',
    'a: !!str 1\nb: !!int "1"\nc: !!float 1\nd: !!binary aGk=\ne: ! 1\nf: !!null ""\ng: !!set {a, b}',
    'map: {a: 1, a: 2}\nlist: [1]\nlist: [2]',
    'map: {1: a, 1.50: c, on: d, n: e, 0x10: f, 1e3: g, 1e21: h, 1234567.0: i, 0.00001: j, 3.14159265358979: k}',
    'map: {2024-01-02: a, __proto__: b, constructor: c}',
  ]);
});

test('layouts that kubectl takes and the YAML specification does not', async () => {
  await expectAgreementOn([
    'containers:\n  - args: [\n    "a",\n    "b"\n  ]\n    name: c',
    'spec:\n  args: [\n"a"\n]\n  after: 1',
    'spec:\n  - {a: b,\n  c: d}',
    'spec: {\n\t"a": 1\n}',
    'spec:\n  a: "x\ny"\n  b: \'x\n\n  \'\n  c: 1',
    'a: "it\\\'s"\nb: "a \\\n\n  b"\nc: "a\\\n\n\n\n  b"\nd: "a\\\\\n\n  b"\ne: [cat, -]\nf: "a"#comment',
  ]);
});

test('random values, in each style that a program may write them in', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'ab01 \n\t:#-"\'\\[{,é😀'), maxLength: 60 });
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      text,
      fc.integer(),
      fc.boolean(),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom('a', 'b c', 'y', '1'), tie('value')),
    ),
  }));
  const style = fc.constantFrom('QUOTE_DOUBLE', 'QUOTE_SINGLE');
  const samples = fc.sample(fc.tuple(value, style, fc.constantFrom('block', 'flow')), { seed: 28, numRuns: 400 });
  await expectAgreementOn(
    samples.map(
      ([spec, defaultStringType, collectionStyle]) =>
        `spec:\n${stringify(spec, { version: '1.1', lineWidth: 30, defaultStringType, collectionStyle }).replace(/^/gm, '  ')}`,
    ),
  );
});

test('Lists, typed lists and streams of JSON', async () => {
  await expectAgreement(`apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
  - {apiVersion: v1, kind: Secret, metadata: {name: b}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleList
items: [{metadata: {name: c}}]
`);
  const json = (name: string) =>
    `{"apiVersion":"x/v1",\n\t"kind":"T","metadata":{"name":"${name}"},"s":[1.0,"\\/","\\ud83d\\ude00"]}\n`;
  await expectAgreement(json('a') + json('b'));
});
