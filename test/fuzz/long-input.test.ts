// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the variables under test
// A regular expression that backtracks takes seconds on a long run of one piece, where a sound one takes milliseconds.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ApiError } from '../../src/kube/api-error.ts';
import { fieldsIn, pathIn } from '../../src/kube/error-fields.ts';
import { parseImage } from '../../src/kube/image-reference.ts';
import { milliseconds } from '../../src/model/duration.ts';
import { parseJson } from '../../src/model/json.ts';
import { parseSelector } from '../../src/model/selector-text.ts';
import { isReordering } from '../../src/modules/charts/generated/pattern.ts';
import { pathOfName } from '../../src/modules/charts/set-values.ts';
import { quantityOf } from '../../src/modules/dogus/builtin/resources.ts';
import { parseCredentials } from '../../src/modules/dogus/tasks/accounts.ts';
import { isConstraint } from '../../src/modules/dogus/version.ts';
import { parseSecurityPolicy } from '../../src/modules/node-policies/security-policy.ts';
import { locate } from '../../src/modules/node-policies/vm.ts';
import { bundleOf } from '../../src/modules/webhooks/certificates/secret.ts';
import { code, diffBlock, diffLines, prose } from '../../src/render/markdown/escape.ts';
import { policiesNamedIn } from '../../src/review/consent.ts';
import { refusalIn } from '../../src/review/forges/forge-error.ts';
import { envsubst } from '../../src/source/apps/envsubst.ts';
import { expand } from '../../src/source/interpret/argocd/environment.ts';
import { pathOfJq } from '../../src/source/interpret/argocd/ignore-differences.ts';
import { covers } from '../../src/source/remote/references.ts';
import { isVersionOrRange } from '../../src/source/remote/versions.ts';
import { ciphertextMark, reveal } from '../../src/source/sops/ciphertext.ts';
import { sealedFile } from '../../src/source/sops/sealed.ts';
import { normalizeLines } from '../../src/source/text.ts';
import { checkLimits, parseYaml } from '../../src/source/yaml/parse.ts';
import { resolvePlain } from '../../src/source/yaml/scalars.ts';
import { parseFieldPattern } from '../../src/ssa/ignored-fields.ts';
import { cases, jumble, oneOf } from './fuzzing.ts';

const length = 100_000;
/** Of the processor's time, so that a busy machine does not count. */
const limitInSeconds = 1.5;

const argoPart: any = { application: { spec: { destination: {} } }, source: {} };
const serverError = (message: string) => new ApiError(500, { message });

/** Each parser, the pieces that mean something to it, and what a text must start with to get far. */
const parsers: [name: string, parse: (text: string) => unknown, pieces: string[], starts?: string[]][] = [
  ['a scalar', resolvePlain, [...'01_.e-x']],
  ['line ends', normalizeLines, [...'{} \r\n\uFEFF'], ['{']],
  ['quoted YAML', (text) => [...parseYaml(`${text}"`)], [..."\\\n 'a"], ['"']],
  ['the check of limits', (text) => checkLimits(text, 'a.yaml'), [...' \na&']],
  ['JSON', parseJson, [...'1 0'], ['["', '[']],
  ['a ciphertext', (text) => reveal(text, { values: new Map() }), [ciphertextMark, 'data:', 'a', ',iv:']],
  ['an encrypted file', (text) => sealedFile('a', text), [...' \n{', 'mac', '"mac":'], ['sops:\n', '[sops]\n', '{']],
  ['a label selector', parseSelector, [...'a,() =', ' in ']],
  ['a field path', parseFieldPattern, [...'a.[]"=/']],
  ['a duration', milliseconds, [...'1.ms']],
  ['a provider id', locate, [...'a-/1'], ['gce://', 'gce://a/']],
  ['a policy URL', parseSecurityPolicy, [...'a-/ '], ['projects/', 'projects/a/regions/']],
  ['a constraint', isConstraint, [...'1.- >']],
  ['a quantity', (text) => ['cpu', 'memory'].map((key) => quantityOf(key, text)), [...'1.m']],
  ["a script's credentials", parseCredentials, [...'a :\n']],
  ['an image', parseImage, [...'a.:/@']],
  ['certificates', bundleOf, ['-----BEGIN CERTIFICATE-----', 'a', '\n']],
  [
    "a chart's output",
    (text) => isReordering(text, text),
    ['-----BEGIN A-----', '-----BEGIN ', '$2a$10$', '2027-', 'A'],
  ],
  ["the server's message", (text) => fieldsIn(serverError(text)), [...' .a:']],
  ['a field in an error', (text) => pathIn({ a: [{ a: 'a' }] }, text), [...'a.[]=,']],
  ["a forge's refusal", (text) => refusalIn('GET /', 400, text), ['"message":', ...' "\\a']],
  ['variables', (text) => envsubst(text, () => 'a'), ['${A}', '${A:-', ...'$a}/\\['], ['${A:-', '${A/', '${A#']],
  ["a variable's value", (text) => envsubst('${A#*b}${A%%b*a}${A##a*b}', () => text), [...'ab']],
  ['a jq path', pathOfJq, [...' .a|[]"'], ['.a']],
  ["Argo CD's variables", (text) => expand(text, argoPart), ['${', ...'$a}']],
  ['a range of versions', isVersionOrRange, [...'1. >-,|x']],
  ["a name for helm's --set", pathOfName, [...'a\\[]', '[0]']],
  ['an approval', policiesNamedIn, [...' a,\n'], ['/trimtab', '/trimtab approve']],
  ['a source address', (text) => covers(text, new URL('https://a.test')), [...'a/.@:'], ['https://a.test/']],

  ['Markdown', (text) => [prose(text), code(text), diffBlock(diffLines(text))], [...'a-` .\n']],
];

test.each(parsers)('reading %s takes linear time', (_, parse, pieces, starts = []) => {
  const texts = fc.tuple(oneOf('', ...starts), jumble(pieces, 1), jumble(pieces, 2), oneOf('', '!', ...pieces));
  const property = fc.property(texts, ([start, head, unit, tail]) => {
    const text = start + head + ''.padEnd(length, unit) + tail;
    const before = process.cpuUsage();
    try {
      parse(text);
    } catch {
      // Refusing is an answer too.
    }
    expect(process.cpuUsage(before).user / 1e6).toBeLessThan(limitInSeconds);
  });
  fc.assert(property, { ...cases(20), endOnFailure: true });
});
