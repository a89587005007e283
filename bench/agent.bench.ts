import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Watch } from '../src/kube/watch.ts';
import { readOverview } from '../src/state/overview.ts';
import { type Agent, createGitSecret, startAgent } from '../test/support/agent.ts';
import { createRepository } from '../test/support/repository.ts';
import { type Cluster, startCluster } from '../test/support/start-cluster.ts';
import { trimtab } from '../test/support/trimtab.ts';
import { benchmarkFiles, installationFile } from './repository.ts';
import { median } from './timing.ts';

type Report = (figure: { name: string; value: number; unit: string; goal?: { atMost: number } }) => void;

const home = { installation: 'bench', namespace: 'trimtab-system' };
const syncs = Number(process.env.TRIMTAB_BENCH_SYNCS ?? 1000);

const residentMebibytes = ({ pid }: Agent) =>
  Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024;

/** With that of the git processes that it has run. The kernel counts in hundredths of a second. */
function processorSeconds({ pid }: Agent) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8')
    .replace(/^.*\) /, '')
    .split(' ');
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0) / 100;
}

async function until(isSo: () => unknown) {
  for (const deadline = Date.now() + 600_000; !(await isSo()); await sleep(100)) {
    if (Date.now() > deadline) throw new Error(`Waited in vain for ${isSo}`);
  }
}

export default async function (report: Report) {
  const cluster = await startCluster({ controllers: false });
  const agents: Agent[] = [];
  const stop = new AbortController();
  try {
    await measure(cluster, agents, stop.signal, report);
  } finally {
    stop.abort();
    await Promise.all(agents.map((agent) => agent.stop('SIGTERM')));
    await cluster.stop();
  }
}

async function measure(cluster: Cluster, agents: Agent[], signal: AbortSignal, report: Report) {
  const { client } = cluster;
  const repository = createRepository({ 'trimtab.yaml': installationFile(), ...benchmarkFiles({ apps: 1000 }) });
  const reaches = (revision: string) =>
    until(async () => {
      const overview = await readOverview(client, home);
      return overview.revision === revision && overview.sync === 'synced' && overview.health !== 'unknown';
    });
  const start = async () => {
    // As in the agent's pod.
    agents.push(await startAgent([`--repo=${repository.path}`], { cluster, env: { MALLOC_ARENA_MAX: '2' } }));
    return agents.at(-1)!;
  };
  await createGitSecret(client, home);
  await trimtab(['apply', repository.path, '--yes', '--no-wait'], { cluster });
  const first = await start();
  await reaches(repository.git('rev-parse', 'HEAD'));

  const listeners = new Map<string, (level: string | undefined) => void>();
  const configMaps = { apiVersion: 'v1', kind: 'ConfigMap' };
  await new Watch<string, any>(client, configMaps, {
    labelSelector: 'app',
    select: ({ data }) => data.LOG_LEVEL,
    onChange: (key, level) => listeners.get(key.replace(/.*\//, ''))?.(level),
    signal,
  }).ready;
  /** Milliseconds from the start of `act` until an app's ConfigMap takes this level. */
  const timeUntil = async (app: number, level: string, act: () => Promise<unknown>) => {
    const seen = new Promise((resolve) =>
      listeners.set(`app-${app}`, (now) => now === level && resolve(performance.now())),
    );
    const startedAt = performance.now();
    await act();
    return ((await seen) as number) - startedAt;
  };
  let edits = 0;
  const repair = (before?: () => unknown) => {
    // Each edit is of another object, or the agent would take them for a fight.
    const app = 100 + (edits++ % 900);
    const ref = { ...configMaps, namespace: `team-${Math.floor(app / 25)}`, name: `app-${app}` };
    return timeUntil(app, 'info', async () => {
      await before?.();
      await client.patch(ref, { data: { LOG_LEVEL: 'debug' } }, { manager: 'kubectl-edit' });
    });
  };
  const medianRepair = () => median(15, () => sleep(300).then(() => repair()));

  report({
    name: 'Hand edit to repaired, 4,040 objects',
    value: await medianRepair(),
    unit: 'ms',
    goal: { atMost: 250 },
  });
  const push = async (app: number) => {
    const file = `apps/app-${app}.yaml`;
    const revision = repository.commit({ [file]: repository.read(file).replace('LOG_LEVEL: info', 'LOG_LEVEL: warn') });
    const time = await timeUntil(app, 'warn', first.hook);
    await reaches(revision);
    return time;
  };
  report({
    name: 'Push hook to applied, one file of 1,000',
    value: await median(7, push),
    unit: 'ms',
    goal: { atMost: 1000 },
  });

  // One whole interval, so that it includes a fetch and a full pass.
  await sleep(2000);
  const writes = async () => {
    const text = await cluster.kubectl('get', '--raw', '/metrics');
    const lines = text
      .split('\n')
      .filter((line) => /^apiserver_request_total\{.*dry_run="".*verb="(APPLY|POST|PUT|PATCH|DELETE)"/.test(line));
    return lines
      .filter((line) => !line.includes('"leases"'))
      .reduce((sum, line) => sum + Number(line.split(' ')[1]), 0);
  };
  const idle = { writes: await writes(), seconds: processorSeconds(first) };
  await sleep(60_000);
  report({
    name: 'Idle agent, share of a core',
    value: ((processorSeconds(first) - idle.seconds) / 60) * 100,
    unit: '%',
    goal: { atMost: 1 },
  });
  report({
    name: 'Idle agent, writes in a minute besides Leases',
    value: (await writes()) - idle.writes,
    unit: 'writes',
    goal: { atMost: 0 },
  });
  report({ name: 'Idle agent, resident memory', value: residentMebibytes(first), unit: 'MiB', goal: { atMost: 128 } });

  const memory: number[] = [];
  for (let sync = 0; sync < syncs; sync++) {
    await repair();
    memory.push(residentMebibytes(first));
  }
  const typical = (from: number) => median(syncs / 5, async (index) => memory[from + index]!);
  const [early, late] = [await typical(syncs / 5), await typical((syncs * 4) / 5)];
  report({
    name: `Resident memory at the end of ${syncs} syncs in a row`,
    value: late,
    unit: 'MiB',
    goal: { atMost: 128 },
  });
  report({
    name: 'Its growth from the second fifth of them to the last',
    value: late - early,
    unit: 'MiB',
    goal: { atMost: 5 },
  });

  const takeOver = async (leader: Agent, how: NodeJS.Signals) => {
    const standby = await start();
    await until(() => standby.stderr().includes('Standing by'));
    await sleep(2000);
    const time = await repair(async () => {
      void leader.stop(how);
      if (how === 'SIGTERM') await until(() => leader.stderr().includes('Shutting down'));
    });
    return time / 1000;
  };
  report({
    name: 'SIGTERM to a repair by the next leader',
    value: await takeOver(first, 'SIGTERM'),
    unit: 's',
    goal: { atMost: 2 },
  });
  report({
    name: 'SIGKILL to a repair by the next leader',
    value: await takeOver(agents[1]!, 'SIGKILL'),
    unit: 's',
    goal: { atMost: 15 },
  });

  const larger = repository.commit(benchmarkFiles({ apps: 2500 }));
  await agents[2]!.hook();
  await reaches(larger);
  report({
    name: 'Hand edit to repaired, 10,100 objects',
    value: await medianRepair(),
    unit: 'ms',
    goal: { atMost: 250 },
  });
}
