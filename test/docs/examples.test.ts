import { readFileSync } from 'node:fs';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { validators } from '../../src/generated/validators.ts';
import { formatProblem } from '../../src/model/problem.ts';
import { checkDeclaration, checkInstallation, isDeclaration, isInstallation } from '../../src/source/declarations.ts';
import { readDocuments } from '../../src/source/documents.ts';
import { createFolder } from '../support/repository.ts';
import { yamlBlocks } from './yaml-blocks.ts';

const declares = new RegExp(`^(apiVersion: trimtab\\.dev|kind: (${[...validators.keys()].join('|')})\\b)`, 'm');

const examples = yamlBlocks.filter(({ yaml }) => declares.test(yaml));

test('the docs have examples', () => {
  expect(examples.length).toBeGreaterThan(0);
});

test.each(examples)('the declarations at $place are valid', async ({ page, yaml }) => {
  const { manifests, problems } = await readDocuments(yaml, page);
  for (const manifest of manifests.filter(isDeclaration)) {
    const checked = await (isInstallation(manifest) ? checkInstallation(manifest) : checkDeclaration(manifest));
    problems.push(...(checked.problems ?? []));
  }
  expect(problems.map(formatProblem)).toEqual([]);
});

test('a reference block is filled from its schema, and checked against it', async () => {
  const folder = createFolder({
    'docs/policy.md': 'Before.\n<!-- reference: schemas/policy.json -->\n<!-- /reference -->\n',
    'schemas/policy.json': readFileSync('schemas/policy.json'),
  });
  const script = `${process.cwd()}/scripts/reference-tables.ts`;
  const run = (...args: string[]) =>
    execa(`${process.cwd()}/node_modules/.bin/tsx`, [script, ...args], { cwd: folder.path, reject: false });
  expect((await run('--check')).exitCode).toBe(1);
  await run();
  expect(folder.read('docs/policy.md')).toMatch(/^Before.*\| `spec.effect` \| `warn`, `hold`, `deny` \| required \|/s);
  expect((await run('--check')).exitCode).toBe(0);
});
