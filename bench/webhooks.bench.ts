import pRetry from 'p-retry';
import { readOverview } from '../src/state/overview.ts';
import { type Agent, startAgent } from '../test/support/agent.ts';
import { createRepository } from '../test/support/repository.ts';
import { startCluster } from '../test/support/start-cluster.ts';
import { trimtab } from '../test/support/trimtab.ts';
import { configuration, defaults, installation } from '../test/webhooks/fixtures.ts';
import { p99At, reviewer, reviewOf, reviewsPerSecond, typicalRule } from './admission-load.ts';
import { benchmarkFiles } from './repository.ts';
import type { Report } from './run.ts';

const syncingEvery = (interval: string) => installation('bench', { mode: 'AllNamespaces', sync: { interval } });

function until<T>(what: string, read: () => Promise<T | undefined | false>): Promise<T> {
  const attempt = async () => (await read()) || Promise.reject(new Error(`The agent has not ${what}.`));
  return pRetry(attempt, { retries: 600, factor: 1, minTimeout: 250 });
}

async function fullPassesOf({ url }: Agent): Promise<number> {
  const metrics = await (await fetch(`${url}/metrics`)).text();
  return Number(/trimtab_pass_duration_seconds_count{.*pass="full".*} (\d+)/.exec(metrics)?.[1] ?? 0);
}

/** The reviews go straight to a real agent's admission server, which has one thread. */
export default async function (report: Report): Promise<void> {
  const cluster = await startCluster({ controllers: false });
  const repository = createRepository({
    'installation.yaml': syncingEvery('1h'),
    // The selector keeps the repository's own Deployments from adding reviews to those that are counted.
    'defaults.yaml': defaults('typical', { ...typicalRule, objectSelector: { matchLabels: { reviewed: 'yes' } } }),
    ...benchmarkFiles({ apps: 2500 }),
  });
  let running: Agent | undefined;
  try {
    const applied = await trimtab(['apply', repository.path, '--yes', '--no-wait'], { cluster });
    if (applied.exitCode !== 0) throw new Error(applied.stderr);
    const stored = await cluster.client.get({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      namespace: 'team-0',
      name: 'app-0',
    });
    const start = async () => {
      const agent = await startAgent([`--repo=${repository.path}`], { cluster });
      running = agent;
      const registered = await until('registered the webhook', () =>
        cluster.client.get<any>(configuration('Mutating', 'bench.typical.defaults.trimtab.dev')),
      );
      await until('finished its first sync', async () => {
        const installationRef = { installation: 'bench', namespace: 'trimtab-system' };
        const { revision, sync, health } = await readOverview(cluster.client, installationRef);
        return revision === repository.git('rev-parse', 'HEAD') && sync === 'synced' && health !== 'unknown';
      });
      const { url, caBundle } = registered.webhooks[0].clientConfig;
      const send = reviewer(url, atob(caBundle), reviewOf(stored));
      await reviewsPerSecond(send, 3);
      return { agent, send };
    };

    const idle = await start();
    const rate = await reviewsPerSecond(idle.send, 5);
    report({ name: 'Reviews of a Deployment on one core', value: rate, unit: 'a second', goal: { atLeast: 3000 } });
    report({
      name: 'p99 at 500 reviews a second',
      value: await p99At(500, idle.send, 10),
      unit: 'ms',
      goal: { atMost: 10 },
    });
    await idle.agent.stop();

    // With next to no pause between passes, the replica plans for the whole of the measurement.
    repository.commit({ 'installation.yaml': syncingEvery('10ms') });
    const busy = await start();
    await until('begun to plan without a pause', async () => (await fullPassesOf(busy.agent)) >= 3);
    const before = await fullPassesOf(busy.agent);
    const value = await p99At(500, busy.send, 10);
    const passes = (await fullPassesOf(busy.agent)) - before;
    report({ name: 'The same, while the replica plans 10,100 objects', value, unit: 'ms', goal: { atMost: 50 } });
    report({ name: 'Full plans in those 10 s', value: passes, unit: 'plans' });
  } finally {
    await running?.stop();
    await cluster.stop();
  }
}
