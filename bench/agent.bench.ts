import { setTimeout as sleep } from 'node:timers/promises';
import { Watch } from '../src/kube/watch.ts';
import { type Cluster, startCluster } from '../test/support/start-cluster.ts';
import { measureCommands } from './agent-commands.ts';
import { createStage, processorSeconds, residentMebibytes, type Stage, secondsOf, until } from './agent-stage.ts';
import { benchmarkFiles } from './repository.ts';
import type { Report } from './run.ts';
import { median } from './timing.ts';

type Edits = Awaited<ReturnType<typeof watchEdits>>;

const syncs = Number(process.env.TRIMTAB_BENCH_SYNCS ?? 1000);
const configMaps = { apiVersion: 'v1', kind: 'ConfigMap' };
const mebibytes = (atMost: number) => ({ unit: 'MiB', goal: { atMost } });

export default async function (report: Report) {
  const cluster = await startCluster({ controllers: false });
  const stages: Stage[] = [];
  const stop = new AbortController();
  const firstSync = async (name: string, apps: number, size: string) => {
    const stage = await createStage(cluster, name, apps);
    stages.push(stage);
    const value = await secondsOf(() => stage.start().then(stage.reachesHead));
    report({ name: `Start of an agent to its first sync, creating ${size}`, value, unit: 's' });
    return stage;
  };
  try {
    const tiny = await firstSync('tiny', 1, '5 objects');
    await measureCommands(tiny, '5 objects', report);
    await sleep(30_000);
    report({ name: 'Idle agent with 5 objects, resident memory', value: residentMebibytes(tiny.agent), unit: 'MiB' });
    await tiny.stop();

    // Memory is measured on the agent that created everything, which is the worst case.
    const stage = await firstSync('team', 1000, '4,040 objects');
    const edits = await watchEdits(cluster, stop.signal);
    await measureRepair(edits, '4,040 objects', report);
    await measurePush(stage, edits, report);
    await measureIdling(stage, report, 100);
    await measureGrowth(stage, edits, report);
    await measureCommands(stage, '4,040 objects', report);
    await measureFailover(stage, edits, report);

    const larger = stage.repository.commit(benchmarkFiles({ apps: 2500 }));
    await stage.agent.hook();
    await stage.reaches(larger);
    await measureRepair(edits, '10,100 objects', report);
  } finally {
    stop.abort();
    await Promise.all(stages.map((stage) => stage.stop())).finally(() => cluster.stop());
  }
}

export async function watchEdits({ client }: Cluster, signal: AbortSignal) {
  const listeners = new Map<string, (level: string | undefined) => void>();
  await new Watch<string, any>(client, configMaps, {
    labelSelector: 'app',
    select: ({ data }) => data.LOG_LEVEL,
    onChange: (key, level) => listeners.get(key.replace(/.*\//, ''))?.(level),
    signal,
  }).ready;
  /** Milliseconds from the start of `act` until an app's ConfigMap takes this level. */
  const timeUntil = async (app: number, level: string, act: () => Promise<unknown>) => {
    const seen = new Promise<number>((resolve) =>
      listeners.set(`app-${app}`, (now) => now === level && resolve(performance.now())),
    );
    const startedAt = performance.now();
    await act();
    return (await seen) - startedAt;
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
  return { timeUntil, repair };
}

export async function measureRepair({ repair }: Edits, size: string, report: Report) {
  const value = await median(11, () => sleep(250).then(() => repair()));
  report({ name: `Hand edit to repaired, ${size}`, value, unit: 'ms', goal: { atMost: 250 } });
}

async function measurePush(stage: Stage, { timeUntil }: Edits, report: Report) {
  const value = await median(7, async (app) => {
    const revision = stage.commitLevel(app, 'warn');
    const time = await timeUntil(app, 'warn', stage.agent.hook);
    await stage.reaches(revision);
    return time;
  });
  report({ name: 'Push hook to applied, one file of 1,000', value, unit: 'ms', goal: { atMost: 1000 } });
}

/** For one whole interval, so that it includes a fetch and a full pass. */
export async function measureIdling({ cluster, agent }: Stage, report: Report, memory = 128) {
  const writes = async () =>
    (await cluster.kubectl('get', '--raw', '/metrics'))
      .split('\n')
      .filter((line) => /^apiserver_request_total\{.*dry_run="".*verb="(APPLY|POST|PUT|PATCH|DELETE)"/.test(line))
      .filter((line) => !line.includes('"leases"'))
      .reduce((sum, line) => sum + Number(line.split(' ')[1]), 0);
  // The history notes a sync's health some seconds after it.
  await sleep(12_000);
  const before = { writes: await writes(), seconds: processorSeconds(agent) };
  await sleep(60_000);
  const share = ((processorSeconds(agent) - before.seconds) / 60) * 100;
  report({ name: 'Idle agent, share of a core', value: share, unit: '%', goal: { atMost: 1 } });
  const value = (await writes()) - before.writes;
  report({ name: 'Idle agent, writes in a minute besides Leases', value, unit: 'writes', goal: { atMost: 0 } });
  report({ name: 'Idle agent, resident memory', value: residentMebibytes(agent), ...mebibytes(memory) });
}

async function measureGrowth({ agent }: Stage, { repair }: Edits, report: Report) {
  const memory: number[] = [];
  for (let sync = 0; sync < syncs; sync++) {
    await repair();
    memory.push(residentMebibytes(agent));
  }
  const typical = (from: number) => median(syncs / 5, async (index) => memory[from + index]!);
  const [early, late] = [await typical(syncs / 5), await typical((syncs * 4) / 5)];
  report({ name: `Resident memory at the end of ${syncs} syncs in a row`, value: late, ...mebibytes(128) });
  report({ name: 'Its growth from the second fifth of them to the last', value: late - early, ...mebibytes(5) });
}

async function measureFailover(stage: Stage, { repair }: Edits, report: Report) {
  for (const [signal, atMost] of [
    ['SIGTERM', 2],
    ['SIGKILL', 15],
  ] as const) {
    const leader = stage.agent;
    const standby = await stage.start();
    await until(() => standby.stderr().includes('Standing by'));
    await sleep(2000);
    const time = await repair(async () => {
      void leader.stop(signal);
      if (signal === 'SIGTERM') await until(() => leader.stderr().includes('Shutting down'));
    });
    report({ name: `${signal} to a repair by the next leader`, value: time / 1000, unit: 's', goal: { atMost } });
  }
}
