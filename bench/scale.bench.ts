// How time and memory grow with the repository.
import { createFolder, createRepository } from '../test/support/repository.ts';
import { emptyCache, onEmptyCluster, timeTrimtab } from './contenders.ts';
import { benchmarkFiles, installationFile } from './repository.ts';
import type { Report } from './run.ts';

export default async function (report: Report) {
  const probe = createFolder({
    'usage.cjs':
      "process.on('exit', () => require('node:fs').writeFileSync(__dirname + '/usage', JSON.stringify(process.resourceUsage())));",
  });
  for (const apps of [2500, 25_000]) {
    await onEmptyCluster(async (cluster) => {
      // The server gets slower to allocate an address as Services grow in number, which would hide trimtab's growth.
      const files = benchmarkFiles({ apps, headless: true });
      const { path } = createRepository({ ...files, 'installation.yaml': installationFile() });
      const cache = emptyCache();
      const measure = async (what: string, args: string[], folder: string) => {
        const seconds = await timeTrimtab(cluster, args, folder, [`--require=${probe.path}/usage.cjs`]);
        const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(probe.read('usage'));
        const usage = `${((userCPUTime + systemCPUTime) / 1e6).toFixed(1)} s of CPU, ${Math.round(maxRSS / 1024)} MiB`;
        report({
          name: `${(apps * 4 + apps / 25).toLocaleString('en')} objects, ${what} (${usage})`,
          value: seconds,
          unit: 's',
        });
      };
      await measure('validate', ['validate', path], emptyCache());
      await measure('first apply', ['apply', path, '--yes', '--no-wait'], cache);
      await measure('plan, no cache', ['plan', path, '--detailed-exitcode'], emptyCache());
      await measure('plan, second run', ['plan', path, '--detailed-exitcode'], cache);
    });
  }
}
