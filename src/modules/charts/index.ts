import type { Outputs } from '../../model/output.ts';
import type { Module } from '../../planner/module.ts';
import type { HookInput } from './hooks.ts';
import { type Observed, observe } from './observe.ts';
import { renderOffline } from './offline.ts';
import { plan, type RevisionInput } from './plan.ts';
import { checkReleases, releasesOf } from './release.ts';
import { runHook } from './run-hook.ts';

export const charts: Module<Observed> = {
  validate: (declared) => checkReleases(releasesOf(declared)),
  manifests: renderOffline,
  rights(declared) {
    const resourceNames = releasesOf(declared).flatMap(({ spec }) => spec.secretRef?.name ?? []);
    if (resourceNames.length === 0) return [];
    return [{ apiGroups: [''], resources: ['secrets'], verbs: ['get'], resourceNames, where: 'own' }];
  },
  observe,
  plan,
  async execute({ id, input, observed }, context) {
    const task = input as unknown as RevisionInput | HookInput;
    if (task.type === 'hook') return void (await runHook(id, task, observed, context));
    await context.record(id, { startedAt: new Date().toISOString(), ...task.revision });
    return observed as Outputs | undefined;
  },
};
