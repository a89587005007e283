import { expect } from 'vitest';
import { apply } from '../../src/applier/applier.ts';
import { planPath } from '../../src/cli/planning.ts';
import { modules } from '../../src/modules/index.ts';
import type { Cluster } from '../support/cluster.ts';

/** Applies a folder in this process, held steps included, and gives the plan. */
export async function applyFolder({ kubeconfig }: Cluster, path: string) {
  const input = await planPath(path, { kubeconfig });
  expect(input.plan.problems).toEqual([]);
  if (!input.client) throw new Error('The folder did not load.');
  const consent = { allow: input.plan.steps.map(({ id }) => id) };
  const { results } = await apply({ ...input, modules, consent, isNew: true, wait: 'none' });
  expect(results.filter(({ outcome }) => outcome !== 'done')).toEqual([]);
  return input.plan;
}
