// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the variables under test
// Small languages that trimtab reads in place of flux and helm, against those programs.
import { spawnSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { pathOfName, valueOfText, withValueAt } from '../../src/modules/charts/set-values.ts';
import { programPath } from '../../src/programs/index.ts';
import { envsubst } from '../../src/source/apps/envsubst.ts';
import { highestIn, isVersionOrRange } from '../../src/source/remote/versions.ts';
import { runRenderer } from '../../src/source/renderer.ts';
import { cases, damaged, jumble, oneOf, outcomeOf } from './fuzzing.ts';

test('an expression that trimtab expands gives what flux gives, and any other is refused', async () => {
  const env: Record<string, string> = { A: 'a.b.Ca/b', B: 'b', N: '2', E: '' };
  const operator = oneOf(':-', ':=', '=', ':', '#', '##', '%', '%%', '/', '//', '/#', '/%', '^', ',,', '');
  const operand = jumble([...'ab.*?/:1-', '[a-c]', '[^a]', '\\/', '$$', '${B}', '${N}', '${E}'], 4);
  const sound = fc.tuple(oneOf('A', 'A', 'E', 'U'), operator, operand).map((parts) => `\${${parts.join('')}}`);
  const texts = fc.sample(
    fc.oneof(
      sound,
      sound.chain((text) => damaged(text, [...'${}#\\ '])),
    ),
    cases(2000),
  );
  const expanded = texts.flatMap((text) => {
    const { value } = outcomeOf(() => envsubst(text, (name) => env[name] ?? ''));
    return value === undefined ? [] : { text, value };
  });
  expect(expanded.length).toBeGreaterThan(texts.length / 4);
  const input = expanded.map(({ text }) => text).join('\n');
  const { stdout, stderr } = spawnSync(await programPath('flux'), ['envsubst'], { input, env, encoding: 'utf8' });
  const byFlux = stdout.split('\n');
  const differing = expanded
    .map((ours, at) => ({ ...ours, flux: byFlux[at] }))
    .filter(({ value, flux }) => value !== flux);
  expect(differing.slice(0, 10), stderr).toEqual([]);
});

async function byHelm(template: string, flags: string[], input = '') {
  const files = new Map([
    ['chart/Chart.yaml', 'apiVersion: v2\nname: a\nversion: 1.0.0\n'],
    ['chart/templates/a.yaml', template],
  ]);
  const output = await runRenderer('helm', ['template', './chart', ...flags], { files, input });
  return [...output.matchAll(/^# =(.*)$/gm)].map(([, json]) => JSON.parse(json!));
}

test('a range of versions takes in what it does for helm and flux', async () => {
  const versions = [
    '0.0.1',
    '0.1.0',
    '0.1.2',
    '1.0.0-rc.1',
    '1.0.0',
    'v1.1.0',
    '1.1.2+a',
    '1.2.0-rc.1',
    '1.2.0',
    '2.0.0',
  ];
  const version = oneOf(
    '0',
    '0.1',
    '0.0.1',
    '1',
    '1.x',
    '1.1',
    '1.1.*',
    '1.0.0',
    'v1.1.0',
    '1.2.0',
    '1.0.0-0',
    '1.2.0-rc.1',
    '2',
  );
  const bound = fc
    .tuple(oneOf('', '=', '>', '>=', '>= ', '<', '<=', '~', '^', '!=', '~>', '=>'), version)
    .map((it) => it.join(''));
  const range = fc.oneof(
    bound,
    oneOf('*', 'x', '>=0.0.0-0'),
    fc.tuple(bound, oneOf(' ', ',', ', ', ' || '), bound).map((it) => it.join('')),
    fc.tuple(version, version).map((it) => it.join(' - ')),
  );
  const ranges = [...new Set(fc.sample(range, cases(300)))];
  const template = `{{ range $range := .Values.ranges }}{{ $in := list }}{{ range $.Values.versions }}
{{- if semverCompare $range . }}{{ $in = append $in . }}{{ end }}{{ end }}
# ={{ toJson $in }}{{ end }}`;
  const theirs = await byHelm(template, ['--values=-'], JSON.stringify({ ranges, versions }));
  const differing = ranges
    .map((text, at) => ({
      text,
      helm: String(theirs[at]),
      ours: isVersionOrRange(text) ? String(versions.filter((one) => highestIn(text, [one]))) : 'refused',
    }))
    .filter(({ helm, ours }) => helm !== ours);
  expect(differing.slice(0, 25)).toEqual([]);
});

test("a parameter sets what helm's --set does, and never a prototype", async () => {
  const name = jumble(['a', '.b', '\\.', '[1]', '[0]', '.__proto__', '.constructor', '-'], 4);
  const value = oneOf('1', '-1', '+1', '007', '0', '1.5', '1e3', 'True', 'a b', 'a\\,b', 'a=b', '{a,1}');
  const settings = fc
    .sample(fc.tuple(name, value), cases(100))
    .map(([rest, text], at) => [`k${at}${rest}`, text] as const)
    .filter(([text]) => pathOfName(text));
  const ours = settings.reduce((all: any, [key, text]) => withValueAt(all, pathOfName(key)!, valueOfText(text)), {});
  const [theirs] = await byHelm(
    '# ={{ toJson .Values }}',
    settings.map((pair) => `--set=${pair.join('=')}`),
  );
  expect(JSON.parse(JSON.stringify(ours))).toEqual(theirs);
  expect(Object.keys(Object.prototype)).toEqual([]);
});
