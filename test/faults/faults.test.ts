// The agent under random commits, hand edits and faults. `npm run test:faults` runs a thousand of them.
import { onTestFailed, test } from 'vitest';
import {
  expectConvergence,
  expectEachScriptOnce,
  expectNoOrphans,
  expectNothingLost,
  expectOneCommentEach,
  expectWishGranted,
} from './invariants.ts';
import { expectNoLeaks } from './leaks.ts';
import { Person } from './person.ts';
import { drawRounds, type Round } from './rounds.ts';
import { createWorld, type World } from './world.ts';

const wanted = Math.max(50, Number(process.env.TRIMTAB_FAULTS ?? 0) / 10);
const seed = Number(process.env.TRIMTAB_SEED ?? 20270102);

async function play(round: Round, world: World, person: Person) {
  world.storm.begin(round.weather);
  await person.meddle(round);
  await person.commit(round);
  await expectConvergence(world, person);
  await expectWishGranted(world, person.wish);
  world.storm.end();

  await expectNothingLost(world);
  await expectNoOrphans(world, person.wish);
  await expectEachScriptOnce(world, person);
  await expectOneCommentEach(world);
  const { url } = await world.agents.current();
  world.shown.add(await (await fetch(`${url}/metrics`)).text());
}

test(`${wanted} faults leave nothing lost, orphaned, repeated or leaked`, async () => {
  const world = await createWorld();
  const { storm, agents, forge, scripts, witness } = world;
  const person = new Person(world);
  const rounds = drawRounds(seed, wanted + 2);
  let played = 0;
  onTestFailed(() => {
    const log = agents.all.map(({ stderr }) => stderr()).join('');
    console.error(`Round ${played} of seed ${seed}:\n${log.replace(/.*A pass has ended.*\n/g, '').slice(-8000)}`);
  });

  while (played < 2 || storm.total < wanted) await play(rounds[played++]!, world, person);
  await expectNoLeaks(world);

  const work = `${forge.pullRequests.length} pull requests, ${scripts.runs.length} dogu scripts, ${witness.hookRuns.length} chart hooks`;
  console.log(
    `Seed ${seed}: ${storm.total} faults in ${played} rounds (${work}), and no violation.\n\n${storm.table()}`,
  );
}, 3_600_000);
