// The main benchmark: each command and each path of the agent on a realistic repository.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createFolder } from '../test/support/repository.ts';
import { measureIdling } from './agent.bench.ts';
import { measureCommands } from './agent-commands.ts';
import { createStage, type Stage, secondsOf, until } from './agent-stage.ts';
import { timedTrimtab } from './command.ts';
import { compareWith, emptyCache, settle } from './contenders.ts';
import { clusterFolder, type Estate, estateOf, installationName } from './estate.ts';
import { timeFlux, timeKustomizeAndKubectl } from './estate-peers.ts';
import { startWorld, type World } from './estate-world.ts';
import { objectsIn, reportFloor, timeFloor } from './floor.ts';
import { copyCharts, servesAllKinds, timeHelmAndKubectl } from './releases.ts';
import { timeRepairs } from './repairs.ts';
import type { Report } from './run.ts';
import { median } from './timing.ts';

export default (report: Report) => measureEstate(80, 3, report);

export async function measureEstate(teams: number, runs: number, report: Report) {
  const world = await startWorld();
  const { cluster } = world;
  const estate = estateOf(teams, world.addresses);
  const setting = { files: estate.files, flags: [`--path=${clusterFolder}`], env: world.env, commitFile };
  const stage = await createStage(cluster, installationName, 0, setting);
  const { repository } = stage;
  try {
    copyCharts(repository.path);
    repository.commit();
    const ours = await measureCli(world, stage, runs, report);

    const helm = await median(runs, () => timeHelmAndKubectl(cluster, estate.releases));
    const kubectl = await median(runs, () => timeKustomizeAndKubectl(cluster, repository.path, estate.overlays));
    await measureAgent(stage, estate, runs, report);
    const flux = await timeFlux(cluster, repository.path, estate.overlays);
    report({ name: 'Peers: the charts with helm and kubectl', value: helm, unit: 's' });
    report({ name: 'Peers: the overlays with sops, kustomize and kubectl', value: kubectl, unit: 's' });
    report({ name: 'Peers: the overlays with flux', value: flux, unit: 's' });

    const theirs = helm + Math.min(kubectl, flux);
    compareWith(report, 'the faster peers', 'Plan, no cache', [ours.cold, theirs], 5);
    compareWith(report, 'the faster peers', 'Plan, second run', [ours.warm, theirs], 15);
    reportFloor(report, 'Plan', [ours.floor, theirs]);
    compareWith(report, 'the faster peers', 'Plan after a commit to one team', [ours.changed, theirs]);
  } finally {
    await stage.stop().finally(world.stop);
  }
}

/** The generator gives the ConfigMap a new name, so the team's Deployment is rolled out and the old one pruned. */
const commitFile = (team: number) => `teams/team-${team}/prod/kustomization.yaml`;

async function measureCli({ cluster, env }: World, stage: Stage, runs: number, report: Report) {
  const [path, cache] = [stage.path, emptyCache()];
  const run = (command: string, flags: string[] = [], folder = cache) =>
    timedTrimtab([command, path, ...flags], { cluster, env, cache: folder });
  const time = (...args: Parameters<typeof run>) => run(...args).then(({ seconds }) => seconds);
  const alone = (name: string, value: number) => report({ name, value, unit: 's' });

  alone('`validate`, no cache', await time('validate', [], emptyCache()));
  alone('First plan, no cache', await time('plan', [], emptyCache()));
  alone('First apply, until healthy', await time('apply', ['--yes', '--timeout=20m']));
  // The webhook was switched on last, and now changes the workloads.
  await run('apply', ['--yes', '--timeout=20m']);
  await until(() => servesAllKinds(cluster));
  await settle();

  const noChange = ['--detailed-exitcode'];
  const cold = await median(runs, () => time('plan', noChange, emptyCache()));
  const warm = await median(runs + 2, () => time('plan', noChange));
  alone('Apply, nothing changed', await median(runs, () => time('apply', ['--yes'])));
  alone('Plan, as HTML', await time('plan', ['--out', join(createFolder().path, 'plan.html')]));
  alone('`health`', (await timedTrimtab(['health'], { cluster, env })).seconds);
  const rendered = await run('render');
  alone('`render`', rendered.seconds);

  const objects = objectsIn([rendered.stdout]).filter(({ apiVersion }) => !apiVersion.startsWith('trimtab.dev/'));
  const mutated = objects.filter(({ apiVersion }) => apiVersion === 'apps/v1');
  const floor = await median(runs, () => timeFloor(cluster, [{ list: objects }, { apply: mutated, dryRun: true }]));
  const changed = await median(runs, (team) => {
    stage.commitLevel(team, 'warn');
    return time('plan');
  });
  alone(`Apply of ${runs} teams' changes, until healthy`, await time('apply', ['--yes']));
  return { cold, warm, floor, changed };
}

async function measureAgent(stage: Stage, { overlays, releases }: Estate, runs: number, report: Report) {
  const size = `${overlays.length + releases.length} Apps`;
  const started = await secondsOf(() => stage.start().then(stage.reachesHead));
  report({ name: 'Start of an agent to synced', value: started, unit: 's' });
  // It scans each image and writes the reports.
  await sleep(overlays.length * 100);
  const value = await timeRepairs(stage.cluster, { key: 'team' });
  report({ name: 'Hand edit to repaired', value, unit: 'ms', goal: { atMost: 100 } });
  const push = await median(runs, async (team) => {
    const revision = stage.commitLevel(10 + team, 'warn');
    return secondsOf(() => stage.agent.hook().then(() => stage.reaches(revision)));
  });
  report({ name: "Push hook to one team's change synced", value: push, unit: 's' });
  await measureIdling(stage, report, 160);
  await measureCommands(stage, size, report, 1);
  await stage.stop();
}
