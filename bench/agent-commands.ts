import { changeControl } from '../src/state/control.ts';
import { readStatus } from '../src/state/status.ts';
import { trimtab } from '../test/support/trimtab.ts';
import { type Stage, secondsOf, until } from './agent-stage.ts';
import type { Report } from './run.ts';
import { median } from './timing.ts';

/** Times a restart, a full pass, and each command that watches or steers the agent, which must be running and synced. */
export async function measureCommands(stage: Stage, size: string, report: Report, runs = 3) {
  const { cluster, installationRef, repository } = stage;
  const times = new Map<string, number[]>();
  const note = (name: string, seconds: number) => times.set(name, [...(times.get(name) ?? []), seconds]);
  const run = async (name: string, ...args: string[]) => {
    const command = async () => {
      const { exitCode, stderr } = await trimtab([...name.split(' '), ...args], { cluster, env: stage.env });
      if (exitCode !== 0) throw new Error(`${name} ended with ${exitCode}: ${stderr}`);
    };
    note(`\`${name}\``, await secondsOf(command));
  };
  const steer = (name: string, ...args: string[]) =>
    run(name, ...args, `--installation=${installationRef.installation}`);

  for (let round = 0; round < runs; round++) {
    await stage.agent.stop();
    note(
      'Start of an agent to synced, nothing to change',
      await secondsOf(() => stage.start().then(stage.reachesHead)),
    );
    note('Full pass', await fullPass(stage));
    await steer('status');
    await steer('history');
    await run('install --export', stage.path, '--repo=https://example.test/a.git', '--image=example.test/a:1');

    await steer('suspend');
    const before = repository.git('rev-parse', 'HEAD');
    const revision = stage.commitLevel(0, `round${round}`);
    await stage.agent.hook();
    await stage.awaitStatus(({ pending }) => pending?.revision === revision);
    await steer('approve', (await readStatus(cluster.client, installationRef))!.pending!.digest);
    await steer('resume', '--yes');
    await stage.reaches(revision);
    await steer('rollback', before, '--yes');
    await stage.reaches(before);
    await steer('resume', '--yes');
    await stage.reaches(revision);
  }
  for (const [name, seconds] of times) {
    const value = 1000 * (await median(seconds.length, async (index) => seconds[index]!));
    report({ name: `${name}, ${size}`, value, unit: 'ms' });
  }
}

/** By the agent's own metric. It makes a full pass whenever `install` has run. */
async function fullPass({ cluster, installationRef, agent }: Stage) {
  const total = async () => {
    const metrics = await (await fetch(`${agent.url}/metrics`)).text();
    return Number(/pass_duration_seconds_sum\{.*pass="full".*\} (\S+)/.exec(metrics)![1]);
  };
  const before = await total();
  await changeControl(cluster.client, installationRef, () => ({ installedAt: new Date().toISOString() }));
  await until(async () => (await total()) > before);
  return (await total()) - before;
}
