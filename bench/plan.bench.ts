// Whole processes, side by side on one API server. First applies each get an empty one.
import { createRepository } from '../test/support/repository.ts';
import {
  compareWith,
  emptyCache,
  kustomizationOf,
  onEmptyCluster,
  prepareFlux,
  timeKubectl,
  timeTrimtab,
} from './contenders.ts';
import { firstApplyOf, objectsIn, reportFloor, timeFloor } from './floor.ts';
import { benchmarkFiles, installationFile } from './repository.ts';
import type { Report } from './run.ts';
import { median } from './timing.ts';

const sizes = [
  { apps: 250, runs: 3, goals: { cold: 10, warm: 15, onePercent: 3 }, withKustomize: true },
  { apps: 2500, runs: 1, goals: { cold: 30, warm: 50, onePercent: 6 }, withKustomize: false },
];

export default async function (report: Report) {
  report({
    name: '`trimtab --help`',
    value: 1000 * (await median(9, () => timeTrimtab({ kubeconfig: '' }, ['--help'], emptyCache()))),
    unit: 'ms',
    goal: { atMost: 100 },
  });

  for (const { apps, runs, goals, withKustomize } of sizes) {
    const size = (apps * 4 + apps / 25).toLocaleString('en');
    const compare = (what: string, ours: number, peer: string, theirs: number, atLeast: number) =>
      compareWith(report, peer, `${size} objects, ${what}`, [ours, theirs], atLeast);
    const files = benchmarkFiles({ apps });
    const repository = createRepository({ ...files, 'installation.yaml': installationFile() });
    const { path } = repository;
    const apply = ['apply', path, '--yes', '--no-wait'];
    const plan = ['plan', path, '--detailed-exitcode'];

    const firstApply = await median(runs, () => onEmptyCluster((cluster) => timeTrimtab(cluster, apply, emptyCache())));
    const kubectlFirstApply = await median(runs, () =>
      onEmptyCluster((cluster) => timeKubectl(cluster, 'apply', path)),
    );
    compare('first apply', firstApply, '`kubectl apply --server-side`', kubectlFirstApply, 1.8);
    const objects = objectsIn(Object.values(files));
    const applyFloor = await median(runs, () => onEmptyCluster((cluster) => timeFloor(cluster, firstApplyOf(objects))));
    reportFloor(report, `${size} objects, first apply`, [applyFloor, kubectlFirstApply]);

    await onEmptyCluster(async (cluster) => {
      const cache = emptyCache();
      await timeTrimtab(cluster, apply, cache);
      const coldAndWarm = async (args: string[]) =>
        [
          await median(5, () => timeTrimtab(cluster, args, emptyCache())),
          await median(5, () => timeTrimtab(cluster, args, cache)),
        ] as const;
      const [cold, warm] = await coldAndWarm(plan);
      const floor = await median(5, () => timeFloor(cluster, [{ list: objects }]));
      const all = { ...files, 'installation.yaml': installationFile() };
      const kustomized =
        withKustomize &&
        (await coldAndWarm([
          'plan',
          createRepository({ ...all, 'kustomization.yaml': kustomizationOf(all) }).path,
          '--detailed-exitcode',
        ]));

      const changeOnePercent = (tag: string) =>
        repository.commit(benchmarkFiles({ apps, tag: (app) => (app % 25 === 0 ? tag : '1.0.0') }));
      const onePercent = await median(3, (run) => {
        changeOnePercent(run < 2 ? `1.1.${run}` : '1.0.0');
        return timeTrimtab(cluster, apply, cache);
      });

      const kubectlDiff = await median(runs, () => timeKubectl(cluster, 'diff', path));
      const timeFlux = await prepareFlux(cluster, files);
      // Where Flux takes longer than kubectl it is not the faster peer, and at ten thousand objects it takes minutes.
      const fluxDiff = await median(runs, () => timeFlux(withKustomize ? undefined : kubectlDiff));
      const [peer, theirs] =
        fluxDiff < kubectlDiff ? ['`flux diff`', fluxDiff] : ['`kubectl diff --server-side`', kubectlDiff];
      compare('plan, no cache', cold, peer, theirs, goals.cold);
      compare('plan, second run', warm, peer, theirs, goals.warm);
      reportFloor(report, `${size} objects, plan`, [floor, theirs]);
      if (kustomized) {
        compare('plan of a kustomization, no cache', kustomized[0], '`flux diff`', fluxDiff, 2);
        compare('plan of a kustomization, second run', kustomized[1], '`flux diff`', fluxDiff, 4);
      }

      // Its first apply here also records it as a manager of every object, which later ones need not do.
      await timeKubectl(cluster, 'apply', path);
      const kubectlOnePercent = await median(runs, (run) => {
        changeOnePercent(`1.2.${run}`);
        return timeKubectl(cluster, 'apply', path);
      });
      compare(
        'apply with 1% changed',
        onePercent,
        '`kubectl apply --server-side`',
        kubectlOnePercent,
        goals.onePercent,
      );
    });
  }
}
