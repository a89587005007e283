// One real API server stands for every cluster. Each context has its own connection, and a proxy adds the distance.
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { readOverview } from '../src/state/overview.ts';
import { startAgent } from '../test/support/agent.ts';
import { installation } from '../test/support/manifests.ts';
import { createFolder, createRepository } from '../test/support/repository.ts';
import { until } from './agent-stage.ts';
import { emptyCache, onEmptyCluster, timeTrimtab } from './contenders.ts';
import { distant } from './distant.ts';
import { benchmarkFiles } from './repository.ts';
import type { Report } from './run.ts';
import { median } from './timing.ts';

export default async function (report: Report) {
  const repository = createRepository({ 'trimtab.yaml': installation('bench'), ...benchmarkFiles({ apps: 100 }) });
  await onEmptyCluster(async (cluster) => {
    const agent = await startAgent([`--repo=${repository.path}`], { cluster });
    try {
      const installationRef = { installation: 'bench', namespace: 'trimtab-system' };
      await until(async () => (await readOverview(cluster.client, installationRef)).sync === 'synced');
      const config = parse(readFileSync((await distant(cluster)).kubeconfig, 'utf8'));
      config.contexts = Array.from({ length: 50 }, (_, index) => ({ ...config.contexts[0], name: `cluster-${index}` }));
      const kubeconfig = `${createFolder({ config: JSON.stringify(config) }).path}/config`;
      const value = await median(5, () => timeTrimtab({ kubeconfig }, ['status', '--all'], emptyCache()));
      report({ name: '`status --all` over 50 contexts, 30 ms away', value, unit: 's', goal: { atMost: 2 } });
    } finally {
      await agent.stop();
    }
  });
}
