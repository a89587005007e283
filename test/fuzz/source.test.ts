// Reading a repository: YAML, positions, JSON, SOPS ciphertext and git's listings.
import { execa } from 'execa';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { canonicalJson, parseJson, stringifyJson } from '../../src/model/json.ts';
import { pinnedProgramPath } from '../../src/programs/index.ts';
import { holdsCiphertext, reveal, revealEncoded } from '../../src/source/sops/ciphertext.ts';
import { lineFinder, normalizeLines } from '../../src/source/text.ts';
import { openSource } from '../../src/source/tree/open.ts';
import { Fault } from '../../src/source/yaml/fault.ts';
import { offsetOf } from '../../src/source/yaml/locate.ts';
import { allValues, parseYaml } from '../../src/source/yaml/parse.ts';
import { createRepository } from '../support/repository.ts';
import { cases, damaged, jumble, oneOf, outcomeOf, pathsOf } from './fuzzing.ts';

const yamlPieces = [...'\t\n :#&*!|>%@"\'[]{},?-\\', '\n  ', '---\n', ': ', '- ', '<<: ', '!!str ', '&x ', '*x', '|+'];
const sample = `  base: &x {size: 0x10, on: yes}
  list:
  - plain text # note
  - "quoted\\n text"
  - <<: *x
    name: 'it''s'
  - [1, 2.5, {a: ~}]
  script: |
    one
      two
  folded: >-
    one
    two
`;

test('damaged YAML gives values or faults, at places inside the text', () => {
  const property = fc.property(fc.oneof(damaged(sample, yamlPieces), jumble(yamlPieces, 20)), (text) => {
    for (const document of parseYaml(text)) {
      const offsets =
        document instanceof Fault
          ? [document.offset]
          : pathsOf(document.value).map((path) => offsetOf(text, document.start, path));
      expect(offsets.filter((offset) => !(offset >= 0 && offset <= text.length))).toEqual([]);
    }
  });
  fc.assert(property, cases(400));
});

test('damaged YAML that kubectl reads too means the same to both', async () => {
  const kubectl = await pinnedProgramPath('kubectl');
  const ours = fc
    .sample(damaged(sample, yamlPieces), cases(400))
    .concat('  args: [echo, Status:, up, host:]')
    // Inside brackets, kubectl makes a map of a word that starts with "?", and a tag of "!,". trimtab keeps to YAML.
    .filter((body) => !/---|[[{,:] *\?|!\S*[,\]}]/.test(body))
    .map((body, index) => `apiVersion: a.test/v1\nkind: Thing\nmetadata: {name: n${index}}\nspec:\n${body}\n`)
    .flatMap((text) => (outcomeOf(() => allValues(text, 'a.yaml')).value ?? []).map((value: any) => ({ text, value })));
  // kubectl gives up on a stream at its first fault, and goes on with the next file.
  const folder = createRepository(Object.fromEntries(ours.map(({ text }, index) => [`${index}.yaml`, text])));
  const flags = ['--local', `--filename=${folder.path}`, '--output=json', 'seen=yes'];
  const { stdout } = await execa(kubectl, ['annotate', ...flags], { env: { KUBECONFIG: '/dev/null' }, reject: false });
  const theirs = new Map(
    stdout
      .split(/^(?=\{)/m)
      .map((json) => parseJson<any>(json))
      .map(({ metadata, spec }) => [metadata.name, canonicalJson(spec)]),
  );
  const both = ours.filter(({ value }) => theirs.has(value.metadata.name));
  expect(both.length).toBeGreaterThan(ours.length / 2);
  const readings = both.map(({ text, value }) => ({
    text,
    ours: canonicalJson(value.spec),
    theirs: theirs.get(value.metadata.name),
  }));
  expect(readings.filter((reading) => reading.ours !== reading.theirs)).toEqual([]);
});

test('each field is located at its own key, in any document of a file', () => {
  const { tree } = fc.letrec((tie) => ({
    tree: fc.dictionary(oneOf('a', 'b', 'a.b/c', 'on', '0', 'x y'), tie('value'), { minKeys: 1, maxKeys: 3 }),
    value: fc.oneof({ maxDepth: 2 }, oneOf('a: b', 'one\ntwo'), tie('tree'), fc.array(tie('tree'), { maxLength: 2 })),
  }));
  const property = fc.property(
    tree,
    oneOf('block', 'flow'),
    oneOf('', '# a\n---\n', 'a: 1\n---\n'),
    (value, style, above) => {
      const text = above + stringify(value, { version: '1.1', collectionStyle: style, aliasDuplicateObjects: false });
      const { start } = [...parseYaml(text)].at(-1) as { start: number };
      const fields = pathsOf(value).filter((path) => typeof path.at(-1) === 'string');
      const offsets = fields.map((path) => offsetOf(text, start, path));
      expect(offsets.map((offset) => /^"?([^":]+)/.exec(text.slice(offset))![1])).toEqual(
        fields.map((path) => path.at(-1)),
      );
      expect(offsets).toEqual([...new Set(offsets)].sort((left, right) => left - right));
    },
  );
  fc.assert(property, cases(100));
});

test('lines and columns are right in whatever order they are asked for', () => {
  const property = fc.property(jumble([...'\n\na'], 20), fc.array(fc.nat(20)), (text, offsets) => {
    const find = lineFinder(text);
    for (const offset of offsets.filter((it) => it <= text.length)) {
      const lines = text.slice(0, offset).split('\n');
      expect(find(offset)).toEqual({ line: lines.length, column: lines.at(-1)!.length + 1 });
    }
  });
  fc.assert(property, cases(300));
});

const anyJson = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(
      fc.bigInt({ min: 2n ** 53n, max: 2n ** 63n - 1n }),
      fc.integer(),
      oneOf(null, true, 0.5, -(2n ** 63n), '12345678901234567,', '}\n{', '\ud83d\ude00"\\'),
    ),
    fc.array(tie('json'), { maxLength: 3 }),
    fc.dictionary(oneOf('a', 'b', '', 'constructor', 'toJSON', '1'), tie('json'), { noNullPrototype: true }),
  ),
})).json;

test('JSON keeps 64-bit integers, alone and in a stream with any line ends', () => {
  const values = fc.array(fc.record({ value: anyJson }, { noNullPrototype: true }), { minLength: 1, maxLength: 3 });
  const property = fc.property(values, oneOf(undefined, 2), oneOf('\n', '\r\n'), (stream, indent, lineEnd) => {
    const texts = stream.map((value) => stringifyJson(value, indent));
    expect(texts.map((text) => parseJson(text))).toEqual(stream);
    expect(stream.map((value) => parseJson(canonicalJson(value)))).toEqual(stream);
    expect(allValues(normalizeLines(texts.join('\n').replaceAll('\n', lineEnd)), 'a.json')).toEqual(stream);
  });
  fc.assert(property, cases(200));
});

test('each ciphertext is revealed as its own plaintext, whatever that holds and whatever is around it', () => {
  const text = jumble(['a', '$&', '$1', '"', '\\', '\n', ']', 'ENC[', 'é']);
  const property = fc.property(fc.array(fc.tuple(text, text), { minLength: 1 }), (parts) => {
    const ciphertextOf = (index: number) => `ENC[AES256_GCM,data:a+/=,iv:${btoa(`${index}`)},tag:b==,type:str]`;
    const plaintexts = { values: new Map(parts.map(([, plain], index) => [ciphertextOf(index), plain])) };
    const sealed = parts.map(([before], index) => before + ciphertextOf(index)).join('');
    const base64 = (it: string) => Buffer.from(it).toString('base64');
    expect(reveal({ list: [sealed] }, plaintexts)).toEqual({ list: [parts.flat().join('')] });
    expect(revealEncoded({ key: base64(sealed) }, plaintexts)).toEqual({ key: base64(parts.flat().join('')) });
    expect(holdsCiphertext(JSON.stringify({ sealed }))).toBe(parts[0]![0] === '');
  });
  fc.assert(property, cases(200));
});

test("a commit gives back each file under its name, whatever git's listing makes of that", async () => {
  const name = jumble([...' \t\n"*#-é😀a1', '100644 blob '], 6).map((it) => `${it}.yaml`);
  const contents = jumble([...'\n\0a', ' blob 1\n']);
  const files = Object.fromEntries(fc.sample(fc.tuple(name, contents), cases(100)));
  const { tree } = await openSource(createRepository(files).path, 'HEAD');
  const names = [...tree.entries('.').keys()];
  const read = await tree.read(names);
  expect(Object.fromEntries(names.map((it, index) => [it, String(read[index])]))).toEqual(files);
});
