// How trimtab's own CPU and memory grow with the repository. The two sizes take turns, so that both meet the same machine.
import { createFolder, createRepository } from '../test/support/repository.ts';
import type { Cluster } from '../test/support/start-cluster.ts';
import { emptyCache, onEmptyCluster, timeTrimtab } from './contenders.ts';
import { benchmarkFiles, installationFile } from './repository.ts';
import type { Report } from './run.ts';
import { median } from './timing.ts';

type Usage = Record<'CPU' | 'memory', number>;

const probe = createFolder({
  'usage.cjs':
    "process.on('exit', () => require('node:fs').writeFileSync(__dirname + '/usage', JSON.stringify(process.resourceUsage())));",
});

function installationOf(apps: number, cluster: Cluster) {
  // The server gets slower to allocate an address as Services grow in number, which would hide trimtab's growth.
  const files = benchmarkFiles({ apps, headless: true });
  const { path } = createRepository({ ...files, 'installation.yaml': installationFile() });
  const cache = emptyCache();
  return async ([command, ...flags]: string[], isCached: boolean): Promise<Usage> => {
    const folder = isCached ? cache : emptyCache();
    await timeTrimtab(cluster, [command!, path, ...flags], folder, [`--require=${probe.path}/usage.cjs`]);
    const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(probe.read('usage'));
    return { CPU: (userCPUTime + systemCPUTime) / 1e6, memory: maxRSS / 1024 };
  };
}

export default (report: Report) =>
  onEmptyCluster((one) =>
    onEmptyCluster(async (other) => {
      const [small, large] = [installationOf(2500, one), installationOf(25_000, other)];
      const measure = async (what: string, args: string[], { isCached = false, runs = 3 } = {}) => {
        const pairs: Usage[][] = [];
        for (let run = 0; run < runs; run++) pairs.push([await small(args, isCached), await large(args, isCached)]);
        for (const [resource, unit] of [
          ['CPU', 's'],
          ['memory', 'MiB'],
        ] as const) {
          const typical = (size: number) => median(runs, async (run) => pairs[run]![size]![resource]);
          const [from, to] = [await typical(0), await typical(1)];
          const name = `From 10,100 to 101,000 objects, ${what}, ${resource}: ${from.toFixed(1)} to ${to.toFixed(1)} ${unit}`;
          report({ name, value: to / from, unit: 'x', goal: { atMost: 11 } });
        }
      };
      await measure('validate', ['validate'], { runs: 1 });
      await measure('first apply', ['apply', '--yes', '--no-wait'], { isCached: true, runs: 1 });
      await measure('plan, no cache', ['plan', '--detailed-exitcode']);
      await measure('plan, second run', ['plan', '--detailed-exitcode'], { isCached: true });
    }),
  );
