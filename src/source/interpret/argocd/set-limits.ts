import type { FieldPath } from '../../../model/json.ts';
import { formatBytes, formatCount, limits } from '../../limits.ts';
import type { Foreign } from '../foreign.ts';

/** Matrices multiply, so a limit for each generator or template alone would not bound an ApplicationSet. */
const allowances = {
  applications: [limits.apps, `${formatCount(limits.apps)} Applications`],
  rows: [limits.generatedRows, `${formatCount(limits.generatedRows)} rows before selectors`],
  bytes: [limits.expandedBytes, `${formatBytes(limits.expandedBytes)} of filled templates`],
} as const;

type Measure = keyof typeof allowances;

const totals = new WeakMap<Foreign, Record<Measure, number>>();

/** Adds to what a set has generated so far, and refuses the set once that is past its limit. */
export function countGenerated(set: Foreign, measure: Measure, amount: number, path: FieldPath): void {
  const total = totals.get(set) ?? { applications: 0, rows: 0, bytes: 0 };
  totals.set(set, total);
  total[measure] += amount;
  const [limit, words] = allowances[measure];
  if (total[measure] > limit)
    set.refuse(path, `It is past the limit of ${words}.`, 'Narrow its generators, or split it into several sets.');
}
