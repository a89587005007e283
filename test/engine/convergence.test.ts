import fc from 'fast-check';
import { expect, test } from 'vitest';
import { serializePlan } from '../../src/applier/saved-plan.ts';
import { useCluster } from '../support/cluster.ts';
import { createProject } from '../support/project.ts';
import { anyEdit, anyManifest, anyManifests, editByHand } from '../support/random-changes.ts';

const cluster = useCluster({ controllers: false });
const round = fc.record({
  changed: fc.array(anyManifest, { maxLength: 2 }),
  dropped: fc.nat(8),
  edits: fc.array(anyEdit, { maxLength: 5 }),
});
const identity = ({ kind, metadata }: any) => `${kind}/${metadata.name}`;

test('after random commits and hand edits, the shortcut plans what --exhaustive plans, and applying converges', async () => {
  let drifts = 0;
  const property = fc.asyncProperty(
    anyManifests,
    fc.array(round, { minLength: 4, maxLength: 6 }),
    async (initial, rounds) => {
      let declared = initial;
      const project = createProject(cluster, declared);
      await project.apply();
      for (const { changed, dropped, edits } of rounds) {
        for (const edit of edits) await editByHand(cluster.client, project.name, declared, edit);
        const kept = declared.filter((_, index) => index === 0 || index !== dropped);
        declared = [...new Map([...kept, ...changed].map((object) => [identity(object), object])).values()];
        project.declare(declared);

        const [quick, exhaustive] = await Promise.all([project.plan(), project.plan({ exhaustive: true })]);
        expect(serializePlan(quick)).toBe(serializePlan(exhaustive));
        drifts += quick.steps.filter(({ cause }) => cause === 'drift').length;
        await project.apply({ allow: ['data-loss'] });
        expect(await project.remaining()).toEqual([]);
      }
    },
  );
  await fc.assert(property, {
    seed: Number(process.env.TRIMTAB_SEED ?? 20270102),
    numRuns: Number(process.env.TRIMTAB_RUNS ?? 15),
    endOnFailure: true,
  });
  expect(drifts).toBeGreaterThan(20);
}, 3_600_000);
