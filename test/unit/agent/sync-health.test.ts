import { expect, test } from 'vitest';
import { SyncHealth } from '../../../src/agent/status/sync-health.ts';
import type { HealthReport } from '../../../src/model/health.ts';

const report = (name: string, state: HealthReport['state']) => ({ apiVersion: 'v1', kind: 'Pod', name, state });
const until = 300_000;
const started = () => new SyncHealth(['Pod/web', 'Pod/db'], [report('web', 'progressing')], until);

/** The health after each look, given as its time in seconds and the state of web. */
function after(looks: [number, HealthReport['state']][], sync = started()) {
  return looks.map(([seconds, state]) => {
    sync.observe([report('other', 'failed'), ...(state === 'healthy' ? [] : [report('web', state)])], seconds * 1000);
    return sync.health;
  });
}

test('a release that is ready for a moment and then crashes has failed, and stays so between crashes', () => {
  const states = ['unknown', 'healthy', 'progressing', 'failed', 'healthy', 'progressing', 'healthy'] as const;
  expect(after(states.map((state, index) => [index * 6, state])).join(' ')).toBe(
    'progressing healthy healthy failed failed failed failed',
  );
});

test('a recovery counts once it has lasted', () => {
  const sync = started();
  expect(
    after(
      [
        [1, 'failed'],
        [2, 'healthy'],
      ],
      sync,
    ),
  ).toEqual(['failed', 'failed']);
  expect(after([[sync.dueAt / 1000, 'healthy']], sync)).toEqual(['healthy']);
});

test('a failure long after the sync is not its own, unless it was never healthy', () => {
  expect(
    after([
      [1, 'healthy'],
      [301, 'failed'],
    ]),
  ).toEqual(['healthy', 'healthy']);
  expect(
    after([
      [1, 'progressing'],
      [301, 'failed'],
      [400, 'healthy'],
      [500, 'healthy'],
    ]).at(-1),
  ).toBe('failed');
});

test('neither the fix nor the fault of a later sync changes it', () => {
  const [broken, sound] = [started(), started()];
  after([[1, 'failed']], broken);
  after([[1, 'healthy']], sound);
  for (const sync of [broken, sound]) sync.release('Pod/web');
  expect(
    after(
      [
        [2, 'healthy'],
        [60, 'healthy'],
      ],
      broken,
    ),
  ).toEqual(['failed', 'failed']);
  expect(after([[2, 'failed']], sound)).toEqual(['healthy']);
});

test("a later change to a workload's settings leaves a rollout that is under way with its own sync", () => {
  const [rolling, sound] = [started(), started()];
  after([[1, 'healthy']], sound);
  for (const sync of [rolling, sound]) sync.releaseUser('Pod/web');
  expect([rolling, sound].flatMap((sync) => after([[2, 'failed']], sync))).toEqual(['failed', 'healthy']);
});
