import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { mallocTuning } from '../src/agent/install/workload.ts';
import { type Overview, readOverview } from '../src/state/overview.ts';
import { type Agent, createGitSecret, startAgent } from '../test/support/agent.ts';
import { type Contents, createRepository } from '../test/support/repository.ts';
import type { Cluster } from '../test/support/start-cluster.ts';
import { benchmarkFiles, installationFile } from './repository.ts';

export type Stage = Awaited<ReturnType<typeof createStage>>;

export async function until(isSo: () => unknown) {
  for (const deadline = Date.now() + 600_000; !(await isSo()); await sleep(25)) {
    if (Date.now() > deadline) throw new Error(`Waited in vain for ${isSo}`);
  }
}

export async function secondsOf(work: () => Promise<unknown>) {
  const startedAt = performance.now();
  await work();
  return (performance.now() - startedAt) / 1000;
}

export const residentMebibytes = ({ pid }: Agent) =>
  Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024;

/** With that of the processes that it has run. The kernel counts in hundredths of a second. */
export function processorSeconds({ pid }: Agent) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8')
    .replace(/^.*\) /, '')
    .split(' ');
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0) / 100;
}

/** An installation of `apps` apps, in namespaces that start with its name, and the agents that follow it. */
export async function createStage(
  cluster: Cluster,
  name: string,
  apps: number,
  other?: { files: Contents; flags: string[]; env?: object; commitFile?(app: number): string },
) {
  const installationRef = { installation: name, namespace: 'trimtab-system' };
  const repository = createRepository(
    other?.files ?? {
      'trimtab.yaml': installationFile(name),
      ...benchmarkFiles({ apps, prefix: name }),
    },
  );
  await createGitSecret(cluster.client, installationRef);
  const agents: Agent[] = [];
  const awaitStatus = (isSo: (overview: Overview) => unknown) =>
    until(async () => isSo(await readOverview(cluster.client, installationRef)));
  const reaches = (revision: string) =>
    awaitStatus((now) => now.revision === revision && now.sync === 'synced' && now.health !== 'unknown');

  return {
    cluster,
    installationRef,
    repository,
    /** The Installation's folder. */
    path: join(repository.path, other?.flags.find((flag) => flag.startsWith('--path='))?.split('=')[1] ?? ''),
    env: { ...other?.env },
    awaitStatus,
    reaches,
    reachesHead: () => reaches(repository.git('rev-parse', 'HEAD')),
    /** The one that was started last. */
    get agent() {
      return agents.at(-1)!;
    },
    /** With the arguments and the environment of the agent's pod. */
    async start() {
      const flags = [`--repo=${repository.path}`, `--installation=${name}`, ...(other?.flags ?? [])];
      agents.push(await startAgent(flags, { cluster, env: { ...mallocTuning, ...other?.env } }));
      return agents.at(-1)!;
    },
    stop: () => Promise.all(agents.map((agent) => agent.stop())),
    /** Commits a change to one app's ConfigMap. */
    commitLevel(app: number, level: string) {
      const file = other?.commitFile?.(app) ?? `apps/app-${app}.yaml`;
      return repository.commit({ [file]: repository.read(file).replace(/(?<=LOG_LEVEL(: |=))\w+/, level) });
    },
  };
}
