import { createColors } from 'picocolors';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Progress } from '../../src/render/progress.ts';
import { largePlan } from '../support/large-plan.ts';

test('a log tells of the waits that last, each reason once', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  let log = '';
  const stream = { write: (text: string) => (log += text) } as unknown as NodeJS.WriteStream;
  const progress = new Progress(stream, createColors(false), 2);
  const [, , quick, slow] = largePlan(1).steps;
  for (const step of [quick!, slow!]) progress.show({ type: 'waiting', step, reason: 'it is starting' });
  vi.advanceTimersByTime(500);
  progress.show({ type: 'finished', step: quick!, outcome: 'done' });
  vi.advanceTimersByTime(10_000);
  progress.show({ type: 'waiting', step: slow!, reason: 'its image cannot be pulled' });
  progress.end();
  expect(log.trimEnd().split('\n')).toEqual([
    'updated Service team-0/app-0',
    '… Deployment team-0/app-0: it is starting',
    '… Deployment team-0/app-0: its image cannot be pulled',
  ]);
});

test('a log tells of a workload that is watched for what it uses', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  let log = '';
  const stream = { write: (text: string) => (log += text) } as unknown as NodeJS.WriteStream;
  const progress = new Progress(stream, createColors(false), 1);
  const step = largePlan(1).steps[1]!;
  for (const user of ['Pod/quick', 'Pod/slow']) progress.show({ type: 'watching', step, user, reason: 'it restarts' });
  progress.show({ type: 'watching', step, user: 'Pod/quick' });
  vi.advanceTimersByTime(10_000);
  progress.end();
  expect(log).toBe('… Pod/slow, which uses ConfigMap team-0/app-0: it restarts\n');
});
