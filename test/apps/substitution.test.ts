// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the variables under test
import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { programPath } from '../../src/programs/index.ts';
import { envsubst } from '../../src/source/apps/envsubst.ts';
import { allValues } from '../../src/source/yaml/parse.ts';
import { loadFiles } from '../source/loading.ts';
import { annotated, manifest } from '../support/manifests.ts';
import { createFolder } from '../support/repository.ts';
import { app } from './fixtures.ts';

const values = {
  A: 'alpha.Beta.gamma',
  N: '3',
  E: '',
  P: '/usr/local/bin',
  Y: 'yes',
  Q: '"007"',
  MAP: '{a: 1}',
  S: "it's",
};
const expand = (text: string) => envsubst(text, (name) => values[name as keyof typeof values] ?? '');

test('expressions mean what they mean to Flux', async () => {
  const flux = await programPath('flux');
  const byFlux = (input: string) => spawnSync(flux, ['envsubst'], { input, env: values, encoding: 'utf8' });
  const sound =
    String.raw`$A $ $$ $$$ $$$$ @A} $@A} $$@A} @U} @#A} @A^} @A^^} @A,} @A,,} @U=x} @U:=x} @E:-x-@N}y} @A:+x} @U:+x} @U:?x} @U:-}
    @A:2} @A:2:3} @A:@N}:@N}} @A:99} @A:x} @A:2:99} @A#*.} @A##*.} @A%.*} @A%%.*} @A#*} @A#[a-c]l?} @A#[} @P##*/} @P%/*}
    @A/a/X} @A//a/X} @A//./} @A/#alpha/X} @A/%gamma/X} @A/#alpha/} @P//\//-} @A/./$&} @A/./$$} @U:-$$} @U:-a\/b} @A/*/x}`
      .replaceAll('@', '${')
      .split(/\s+/);
  expect(sound.map(expand)).toEqual(byFlux(sound.join('\n')).stdout.trimEnd().split('\n'));
  for (const text of ['${', '${}', '${A', '${A-x}', '${a.b}', '${A/x}', '${A#}', '${!A}', '${A[0]}']) {
    expect([text, byFlux(text).status]).toEqual([text, 1]);
    expect(() => expand(text), text).toThrow('not a valid variable expression');
  }
});

test("a value gets the type that Flux's build gives it", async () => {
  const spec = {
    list: [
      '${N}',
      '${Y}',
      '${E}',
      '${Q}',
      '${MAP}',
      'x${N}',
      ' ${N}',
      '${N} # no comment',
      '*${A}',
      '${S}',
      '$${N}',
      'a: ${N}',
    ],
    block: 'one ${N}\n$${kept} $$ ${MAP}\n',
    tabbed: '\t${N}',
    'key-${N}': '${U:=5}',
  };
  const things = [
    manifest('example.com/v1', 'Thing', '${A/./-}', { spec }),
    annotated(manifest('example.com/v1', 'Thing', 'off', { spec }), {
      'kustomize.toolkit.fluxcd.io/substitute': 'disabled',
    }),
  ];
  const flux = manifest('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', 'shop', {
    metadata: { namespace: 'flux-system' },
    spec: {
      path: './shop',
      prune: true,
      interval: '1m',
      sourceRef: { kind: 'GitRepository', name: 'x' },
      postBuild: { substitute: values },
    },
  });
  const { path } = createFolder({ 'flux.yaml': flux, 'shop/things.yaml': things });
  const args = [
    'build',
    'kustomization',
    'shop',
    '--dry-run',
    '--path',
    join(path, 'shop'),
    '--kustomization-file',
    join(path, 'flux.yaml'),
  ];
  const output = execFileSync(await programPath('flux'), args, { encoding: 'utf8', env: { HOME: path } });
  const essence = ({ metadata, spec }: any) => [metadata.name, spec];

  const { objects } = await loadFiles({
    'app.yaml': app('shop', { substitute: values }),
    'apps/shop/things.yaml': things,
  });
  expect(objects).toHaveLength(2);
  expect(objects.map(essence)).toEqual(allValues(output, 'flux').map(essence));
});
