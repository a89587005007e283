// How time and memory grow with the repository.
import { createFolder, createRepository } from '../test/support/repository.ts';
import { emptyCache, onEmptyCluster, timeTrimtab } from './contenders.ts';
import { benchmarkFiles, installationFile } from './repository.ts';
import type { Report } from './run.ts';

export default async function (report: Report) {
  const probe = createFolder({
    'peak.cjs':
      "process.on('exit', () => require('node:fs').writeFileSync(__dirname + '/peak', String(process.resourceUsage().maxRSS)));",
  });
  for (const apps of [1250, 12_500]) {
    await onEmptyCluster(async (cluster) => {
      const { path } = createRepository({ ...benchmarkFiles({ apps }), 'installation.yaml': installationFile() });
      const cache = emptyCache();
      const measure = async (what: string, args: string[], folder: string) => {
        const seconds = await timeTrimtab(cluster, args, folder, [`--require=${probe.path}/peak.cjs`]);
        const peak = Math.round(Number(probe.read('peak')) / 1024);
        report({
          name: `${(apps * 4 + apps / 25).toLocaleString('en')} objects, ${what} (peak ${peak} MiB)`,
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
