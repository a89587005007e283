import type { Outputs } from '../../model/output.ts';
import { defineModule } from '../../planner/module.ts';
import { PlanAgain } from '../../planner/module-task.ts';
import { planWithDetails } from './details.ts';
import { changedLookup, type LookupsObserved } from './lookup/task.ts';
import { type Observed, observe } from './observe.ts';
import { renderOffline } from './offline.ts';
import { checkReleases, hasOutputRules, releasesOf } from './release.ts';
import { recordedRevision } from './revision.ts';
import type { ChartTask } from './task.ts';
import { confine } from './untrusted.ts';
import { checkSources, watchedSources } from './values-from.ts';

export const charts = defineModule<Observed, ChartTask>({
  async validate(declared) {
    const releases = releasesOf(declared);
    const output = releases.some(hasOutputRules) ? await import('./output/rules.ts') : undefined;
    return [
      ...checkReleases(releases),
      ...releases.flatMap((one) => [...checkSources(one, declared), ...(output?.checkOutputRules(one) ?? [])]),
    ];
  },
  manifests: renderOffline,
  confine,
  rights(declared) {
    const resourceNames = releasesOf(declared).flatMap(({ spec }) => spec.secretRef?.name ?? []);
    if (resourceNames.length === 0) return [];
    return [{ apiGroups: [''], resources: ['secrets'], verbs: ['get'], resourceNames, where: 'own' }];
  },
  inputs: (declared) => watchedSources(releasesOf(declared), declared),
  observe,
  plan: planWithDetails,
  check: async ({ input, observed }, live) =>
    input.type === 'lookups' ? changedLookup(observed as LookupsObserved, live) : undefined,
  async execute({ id, input, observed }, context) {
    if (input.type === 'hook') {
      const { runHook } = await import('../../applier/effects/run-hook.ts');
      const run = `${id} ${recordedRevision(context.records, input.release)?.startedAt}`;
      return void (await runHook(input, { run, seen: observed, outputsOf: input.release }, context));
    }
    if (input.type === 'lookups') {
      const change = await changedLookup(observed as LookupsObserved, context.client);
      if (change) throw new PlanAgain(change);
      return undefined;
    }
    await context.record(id, { startedAt: new Date().toISOString(), ...input.revision });
    return observed as Outputs | undefined;
  },
});
