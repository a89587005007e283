// Other projects' charts, against `helm template` piped to `kubectl diff`, and in the agent.
import { setTimeout as sleep } from 'node:timers/promises';
import { mallocTuning } from '../src/agent/install/workload.ts';
import { readOverview } from '../src/state/overview.ts';
import { type Agent, startAgent } from '../test/support/agent.ts';
import { installation } from '../test/support/manifests.ts';
import { createRepository } from '../test/support/repository.ts';
import type { Cluster } from '../test/support/start-cluster.ts';
import { realCharts } from '../test/upstream/charts.ts';
import { processorSeconds, residentMebibytes, until } from './agent-stage.ts';
import { compareWith, emptyCache, onEmptyCluster, settle, timeTrimtab } from './contenders.ts';
import {
  copyCharts,
  filesOf,
  type Release,
  releaseOf,
  servesAllKinds,
  tenReleases,
  timeHelmAndKubectl,
} from './releases.ts';
import { timeRepairs } from './repairs.ts';
import type { Report } from './run.ts';
import { mediansInTurn } from './timing.ts';

const interval = 3;

export default async function (report: Report) {
  const ten = tenReleases();
  // The others own CRDs, and a cluster can have each only once.
  const repeatable = realCharts.filter(({ name }) =>
    ['redis', 'postgresql', 'mongodb', 'grafana', 'podinfo'].includes(name),
  );
  const more = Array.from({ length: 90 }, (_, index) =>
    releaseOf(repeatable[index % repeatable.length]!, `app-${index}`),
  );
  const repository = createRepository({
    'installation.yaml': installation('charts', { sync: { interval: `${interval}s` } }),
  });
  copyCharts(repository.path);
  await onEmptyCluster(async (cluster) => {
    for (const releases of [ten, [...ten, ...more]]) {
      repository.commit(Object.fromEntries(releases.map((release) => [`${release.name}.yaml`, filesOf(release)])));
      const named: Report = (figure) => report({ ...figure, name: `${releases.length} releases, ${figure.name}` });
      await timeTrimtab(cluster, ['apply', repository.path, '--yes', '--no-wait'], emptyCache());
      await until(() => servesAllKinds(cluster));
      await settle();
      await measurePlans(cluster, repository, releases, named);
      await measureAgent(cluster, repository, named);
    }
  });
}

type Repository = ReturnType<typeof createRepository>;

async function measurePlans(cluster: Cluster, repository: Repository, releases: Release[], report: Report) {
  const plan = ['plan', repository.path];
  const cache = emptyCache();
  await timeTrimtab(cluster, plan, cache);
  const [release] = releases as [Release];
  const file = `${release.name}.yaml`;
  const afterChange = (run: number) => {
    const values = { ...release.values, commonAnnotations: { run: `r${run}` } };
    repository.write({ [file]: filesOf({ ...release, values }) });
    return timeTrimtab(cluster, plan, cache).finally(() => repository.write({ [file]: filesOf(release) }));
  };
  const { cold, warm, changed, theirs } = await mediansInTurn(releases.length > 10 ? 3 : 5, {
    cold: () => timeTrimtab(cluster, [...plan, '--detailed-exitcode'], emptyCache()),
    warm: () => timeTrimtab(cluster, plan, cache),
    changed: afterChange,
    theirs: () => timeHelmAndKubectl(cluster, releases),
  });
  compareWith(report, 'helm and kubectl', 'plan with no local cache', [cold, theirs], 3);
  compareWith(report, 'helm and kubectl', 'plan, second run', [warm, theirs], 10);
  compareWith(report, 'helm and kubectl', "plan after one release's values change", [changed, theirs], 6);
}

async function fullPasses({ url }: Agent) {
  const metrics = await (await fetch(`${url}/metrics`)).text();
  return Number(/^trimtab_pass_duration_seconds_count\{.*pass="full".*\} (\d+)/m.exec(metrics)?.[1] ?? 0);
}

async function measureAgent(cluster: Cluster, repository: Repository, report: Report) {
  const agent = await startAgent([`--repo=${repository.path}`, '--installation=charts'], {
    cluster,
    env: mallocTuning,
    cache: emptyCache(),
  });
  const awaitFullPasses = async (count: number) => {
    const target = (await fullPasses(agent)) + count;
    while ((await fullPasses(agent)) < target) await sleep(250);
  };
  try {
    const installationRef = { installation: 'charts', namespace: 'trimtab-system' };
    await until(async () => (await readOverview(cluster.client, installationRef)).sync === 'synced');
    await awaitFullPasses(2);
    const before = processorSeconds(agent);
    await awaitFullPasses(3);
    const value = (processorSeconds(agent) - before) / 3;
    report({ name: 'CPU of an idle full pass, child processes included', value, unit: 's', goal: { atMost: 0.4 } });
    report({
      name: 'hand edit to repaired',
      value: await timeRepairs(cluster, { key: 'app.kubernetes.io/managed-by' }),
      unit: 'ms',
      goal: { atMost: 100 },
    });
    report({
      name: "the agent's resident memory",
      value: residentMebibytes(agent),
      unit: 'MiB',
      goal: { atMost: 128 },
    });
  } finally {
    await agent.stop();
  }
}
