// Custom resources as their controllers wrote them, with the labels that Argo CD's contributors gave them.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { builtInHealth } from '../../src/generated/built-in-health.ts';
import { HealthChecker } from '../../src/health/checker.ts';
import { createFolder } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';

const data = process.env.TRIMTAB_UPSTREAM_DATA;
if (!data) throw new Error('Set TRIMTAB_UPSTREAM_DATA to the folder with health-cases.');
const cases: { expected: string; object: any }[] = readFileSync(join(data, 'health-cases/cases.jsonl'), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

/** Checks the least shares that must be right, and that docs/health.md has this row of figures. */
function expectAccuracy(row: string, states: string[], least: Record<string, number>) {
  const cells = ['Degraded', 'Progressing', 'Healthy'].map((label) => {
    const given = states.filter((_, at) => cases[at]!.expected === label);
    const right = given.filter((state) => (state === 'healthy') === (label === 'Healthy')).length;
    expect(right / given.length, label).toBeGreaterThanOrEqual(least[label]!);
    return `${right} of ${given.length} (${((100 * right) / given.length).toFixed(1)}%)`;
  });
  expect(readFileSync('docs/health.md', 'utf8').split('\n')).toContain(`| ${row} | ${cells.join(' | ')} |`);
}

test('with all rules, through the command', async () => {
  const list = { apiVersion: 'v1', kind: 'List', items: cases.map(({ object }) => object) };
  const { path } = createFolder({ 'cases.json': JSON.stringify(list) });
  const { stdout, stderr } = await trimtab(['health', '-f', join(path, 'cases.json'), '--format', 'json']);
  expect(stderr).toBe('');
  const found: { state: string; reason?: string }[] = JSON.parse(stdout);
  expect(found).toHaveLength(cases.length);
  expect(found.filter(({ reason }) => reason?.includes('cannot be evaluated'))).toEqual([]);
  const states = found.map(({ state }) => state);
  expectAccuracy('All rules', states, { Degraded: 0.95, Progressing: 0.85, Healthy: 0.97 });
});

// No rule is for another project's group, so this equals leaving out each group's rules in turn.
test("with every group's own rules left out", async () => {
  const rules = builtInHealth.splice(0);
  onTestFinished(() => void builtInHealth.push(...rules));
  const checker = new HealthChecker();
  const found = await Promise.all(cases.map(({ object }) => checker.healthOf({ metadata: {}, ...object })));
  const states = found.map(({ state }) => state);
  expectAccuracy("Each group's own rules left out", states, { Degraded: 0.75, Progressing: 0.85, Healthy: 0.92 });
});
