import { expect, test } from 'vitest';
import { podHealth } from '../../../src/health/built-in.ts';
import { HealthTracker } from '../../../src/health/tracker.ts';

test('a crash loop outlasts a change to its settings only once the container has run with them', async () => {
  const changedAt = Date.parse('2030-01-01T12:00:00.600Z');
  const stateAfter = async (time: string) => {
    const lastState = { terminated: { exitCode: 1, startedAt: `2030-01-01T${time}Z` } };
    const container = { name: 'app', restartCount: 5, state: { waiting: { reason: 'CrashLoopBackOff' } }, lastState };
    const pod: any = { apiVersion: 'v1', kind: 'Pod', metadata: {}, status: { containerStatuses: [container] } };
    const tracker = new HealthTracker({} as any);
    return (await tracker.look('pod', podHealth(pod), pod, { limit: Infinity, changedAt })).state;
  };
  expect(await Promise.all(['11:59:00', '12:00:00', '12:00:20'].map(stateAfter))).toEqual([
    'progressing',
    'failed',
    'failed',
  ]);
});
