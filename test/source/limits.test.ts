import { expect, test } from 'vitest';
import { CelCostExceeded, compileCel, toCel } from '../../src/model/cel.ts';
import { configMapText, loadFiles } from './loading.ts';
import { celBombs, oversized } from './oversized.ts';

test.each(Object.entries(oversized))('%s: refused', async (_, { files, message }) => {
  expect((await loadFiles(files())).problems).toEqual([expect.stringMatching(message)]);
});

test('ordinary nesting and aliases are well inside the limits', async () => {
  const nested = `a: ${'['.repeat(150)}${']'.repeat(150)}\nb: &b {k: v}\nc: [${'*b, '.repeat(5000)}]`;
  expect((await loadFiles({ 'a.yaml': configMapText('a', nested) })).names).toEqual(['a']);
});

test.each(Object.entries(celBombs))('CEL with %s is stopped', (_, expression) => {
  expect(() => compileCel(expression, [])({})).toThrow(CelCostExceeded);
});

test('ordinary CEL is not, however often it runs', () => {
  const object = toCel({ items: Array.from({ length: 2000 }, (_, n) => ({ name: `Item-${n}`, n })) });
  const expression =
    'o != null && o.items.filter(i, i.n >= 0).map(i, i.name).all(name, name.matches("(?i)^item-") && size(o.items) > 0)';
  const program = compileCel(expression, ['o']);
  for (let run = 0; run < 20; run++) expect(program({ o: object })).toBe(true);
});

test('a pattern never backtracks', () => {
  expect(compileCel(`"${'a'.repeat(100)}!".matches("^(a+)+$")`, [])({})).toBe(false);
});
