import type { Contents } from '../support/repository.ts';

const object = (name: string, rest = '') => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n${rest}\n`;
const range = (length: number) => [...Array(length).keys()];
const aliasBomb = `a0: &a0 [x]\n${range(30)
  .map((n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]\n`)
  .join('')}`;
const kustomized = (content: string) => ({ 'app/kustomization.yaml': 'resources: [a.yaml]', 'app/a.yaml': content });
const manyObjects = () =>
  range(120_001)
    .map((n) => object(`a${n}`))
    .join('---\n');

/** A repository past each limit, for the tests and for the benchmark that times the refusals. */
export const oversized: Record<string, { files(): Contents; message: RegExp }> = {
  'a large file': {
    files: () => ({ 'a.yaml': Buffer.alloc(33 * 2 ** 20, '#') }),
    message: /^a.yaml: .*limit of 32 MiB/,
  },
  'many objects': { files: () => ({ 'a.yaml': manyObjects() }), message: /limit of 120,000/ },
  'many objects under Kustomize': { files: () => kustomized(manyObjects()), message: /limit of 120,000/ },
  'a long document': { files: () => ({ 'a.yaml': object('a', `a: [${'1,'.repeat(2e6)}]`) }), message: /YAML tokens/ },
  'deep brackets': { files: () => ({ 'a.yaml': object('a', `a: ${'['.repeat(1e6)}`) }), message: /^a.yaml:4:.*nested/ },
  'deep lists': { files: () => ({ 'a.yaml': object('a', `a:\n${'- '.repeat(1e6)}`) }), message: /nested/ },
  'deep lists under Kustomize': {
    files: () => kustomized(object('a', `a:\n${'- '.repeat(9000)}a`)),
    message: /nested/,
  },
  'deep aliases': {
    files: () => ({
      'a.yaml': object(
        'a',
        `a0: &a0 x\n${range(500)
          .map((n) => `a${n + 1}: &a${n + 1} [*a${n}]\n`)
          .join('')}`,
      ),
    }),
    message: /nested/,
  },
  'an alias bomb': { files: () => ({ 'a.yaml': object('a', aliasBomb) }), message: /Aliases expand/ },
  'aliases over many files': {
    files: () =>
      Object.fromEntries(
        range(500).map((n) => [`a${n}.yaml`, object(`a${n}`, `a: &a ${'x'.repeat(2000)}\nb: [${'*a,'.repeat(2000)}]`)]),
      ),
    message: /for all files/,
  },
  'an alias bomb under Kustomize': {
    files: () => kustomized(object('a', aliasBomb)),
    message: /^app\/a.yaml:.*Aliases expand/,
  },
  'an alias bomb in an inline patch': {
    files: () => ({ 'app/kustomization.yaml': { patches: [{ patch: object('a', aliasBomb) }] } }),
    message: /^app\/kustomization.yaml.*Aliases expand/,
  },
  'a patch that doubles an object': {
    files: () => {
      const patch = JSON.stringify(range(30).map((n) => ({ op: 'copy', from: '/data', path: `/data/${n}` })));
      return {
        'app/kustomization.yaml': { resources: ['a.yaml'], patches: [{ target: { kind: 'ConfigMap' }, patch }] },
        'app/a.yaml': object('a', `data: {a: ${'x'.repeat(4000)}}`),
      };
    },
    message: /^app\/kustomization.yaml: kustomize went past the limit of 192 MiB of memory/,
  },
  'bases that double': {
    files: () => ({
      ...Object.fromEntries(
        range(30).map((n) => [`b${n}/kustomization.yaml`, `resources: [../b${n + 1}, ../b${n + 1}]`]),
      ),
      'b30/kustomization.yaml': 'resources: []',
    }),
    message: /limit of 10,000/,
  },
};

const digits = '[0,1,2,3,4,5,6,7,8,9]';
const loops = (body: string, macro = 'all') =>
  range(9).reduce((inner, n) => `${digits}.${macro}(v${n}, ${inner})`, body);
const doubled = (start: string, twice: string, end: string, times = 60) =>
  `cel.bind(a, ${start}, ${range(times).reduce((inner) => `cel.bind(a, ${twice}, ${inner})`, end)})`;

export const celBombs = {
  'nested loops': loops('true'),
  'nested loops whose errors are absorbed': `${loops('1 / (v0 - v0) == 1', 'exists')} || true`,
  'nested maps': `size(${loops('1', 'map')}) > 0`,
  'a string that doubles': doubled('"a"', 'a + a', 'a.contains("b")'),
  'a list that doubles': doubled('[1]', '[a, a]', 'a == a'),
  'a map measured in a loop': loops(`size({${range(900).map((n) => `${n}: 1`)}}) > 0`),
  'a long join': doubled('"a"', 'a + a', 'a.split("").join(a) == ""', 15),
};
