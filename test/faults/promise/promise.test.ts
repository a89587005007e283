// Only what was shown and allowed may run. An oracle judges every write that the agent makes under random moves.
import { rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { drawMoves, drawWeather, type Move, openingFor } from './moves.ts';
import { judge } from './oracle.ts';
import { leaksOf } from './outcome.ts';
import { Player } from './player.ts';
import { createScene } from './scene.ts';
import type { Timeline } from './timeline.ts';
import { changing, moving, unitOf } from './units.ts';

const approvals = ['auto', 'manual', 'reviewed'] as const;
/** Without it, the faults are rarer, and there are no random moves. */
const wanted = Number(process.env.TRIMTAB_FAULTS ?? 0) / approvals.length;
const rarity = wanted ? 4 : 15;
const seed = Number(process.env.TRIMTAB_SEED ?? 20270102);

type Line = { at: number; message: string };

const inOrder = (lines: Line[]) =>
  lines
    .toSorted((left, right) => left.at - right.at)
    .map(({ at, message }) => `${new Date(at).toISOString().slice(11, 23)} ${message}`)
    .join('\n');

/** The moves, the writes and the violations in the order of their times. */
function storyOf({ writes, closedWindows }: Timeline, lines: Line[]) {
  const all = [
    ...lines,
    ...writes.map(({ at, object, content, hasSucceeded }) => ({
      at,
      message: `    ${object} ${content ?? ''}${hasSucceeded ? '' : ' (refused)'}`,
    })),
    ...closedWindows.flatMap(({ from, until }) => [
      { at: from, message: 'The window closes' },
      { at: until, message: 'The window opens' },
    ]),
  ];
  return inOrder(all);
}

test.for(approvals)(
  'under approval: %s, each write was shown and allowed, or is a repair or upkeep',
  { timeout: 3_600_000 },
  async (approval, { onTestFailed }) => {
    const scene = await createScene();
    const { storm, agents } = scene;
    const player = new Player(scene, approval);
    // Each kind of approval gets other moves.
    const ownSeed = seed + approval.length;
    // A long run can be followed in this file, which stays if the run fails.
    const file = join(tmpdir(), `trimtab-faults-${approval}-${seed}.log`);
    const save = (text: string) => writeFileSync(file, [...agents.map(({ stderr }) => stderr()), text].join('\n'));
    const saving = setInterval(() => save(`${inOrder(player.diary)}\n${storm.total} faults\n`), 10_000);
    let story = '';
    onTestFailed(() => {
      console.error(`Seed ${seed}. All logs, moves and writes are in ${file}. The last:\n${story.slice(-4000)}`);
    });

    let played = 0;
    async function play(moves: Move[]) {
      for (const move of moves) {
        const weather = drawWeather(ownSeed * 1000 + ++played, rarity);
        // An outage could give the Lease back to the woken replica.
        storm.begin(move.do === 'freeze' ? { ...weather, outage: null } : weather);
        await player.play(move);
      }
    }

    // An agent that gets stuck is judged on what it did until then.
    let failure: unknown;
    try {
      storm.begin(drawWeather(ownSeed * 1000, rarity));
      await player.install();
      await play(openingFor(approval));
      for (const moves of drawMoves(ownSeed, Math.ceil(wanted / 5))) if (storm.total < wanted) await play(moves);
      await play([{ do: 'converge', wait: 0 }]);
      storm.end();
      await player.finish();
    } catch (error) {
      failure = error;
    }
    clearInterval(saving);
    const timeline = player.timeline();
    const { matched, violations } = judge(timeline);
    const flagged = violations.map(({ at, message }) => ({ at, message: `VIOLATION: ${message}` }));
    story = storyOf(timeline, [...player.diary, ...flagged]);
    save(story);
    const { commits, consents, pins, inputs, writes, answers } = timeline;
    const done = `${played} moves, ${commits.length} commits, ${scene.forge.pullRequests.length} pull requests, ${consents.length} consents, ${pins.length} rollbacks by hand, ${inputs.length - moving.length} changes without a commit`;
    const grounds = Object.entries(matched).map(([ground, { length }]) => `${length} ${ground}`);
    console.log(
      `Seed ${seed}, ${approval}: ${storm.total} faults, ${violations.length} violations. ${done}. Writes: ${grounds.join(', ')}.\n\n${storm.table()}`,
    );
    const messages = violations.map(({ message }) => message);
    if (failure) throw new Error(['The moves could not be finished.', ...messages].join('\n'), { cause: failure });
    expect([...messages, ...leaksOf(scene)]).toEqual([]);

    // An oracle that saw nothing would find nothing.
    const judged = new Set(writes.map(({ object }) => unitOf(object)));
    const expected = [...changing, ...moving].filter(
      (unit) => commits.some(({ tree }) => tree[unit]) || moving.includes(unit),
    );
    expect(expected.filter((unit) => !judged.has(unit))).toEqual([]);
    for (const ground of ['step', 'repair', 'upkeep'] as const)
      expect(matched[ground].length, ground).toBeGreaterThan(0);
    expect(answers.length).toBeGreaterThan(0);
    expect(storm.total).toBeGreaterThanOrEqual(Math.max(wanted, 1));
    rmSync(file);
  },
);
