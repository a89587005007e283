import { expect, test } from 'vitest';
import { checkWindows, isOpen, nextEdge, type SyncWindow } from '../../src/model/window.ts';

const nights: SyncWindow = { kind: 'allow', schedule: '0 22 * * MON-FRI', duration: '4h', timeZone: 'Europe/Berlin' };
const freeze: SyncWindow = { kind: 'deny', schedule: '0 0 24 12 *', duration: '3d' };

test.each([
  ['2026-01-05T20:59:59.999Z', false],
  ['2026-01-05T21:00:00Z', true],
  ['2026-01-06T00:59:59.999Z', true],
  ['2026-01-06T01:00:00Z', false],
  ['2026-07-06T20:00:00Z', true],
  ['2026-01-10T22:00:00Z', false],
  ['2026-12-24T22:00:00Z', false],
])('at %s, weekday nights in Berlin less Christmas are open: %s', (time, open) => {
  expect(isOpen([nights, freeze], Date.parse(time))).toBe(open);
});

test('without an allow window, only deny windows are closed', () => {
  expect(isOpen([], 0)).toBe(true);
  expect(isOpen([freeze], Date.parse('2026-12-27T00:00:00Z'))).toBe(true);
});

test('the next edge is the nearest start or end', () => {
  const after = (time: string) => new Date(nextEdge([nights, freeze], Date.parse(time))).toISOString();
  expect(after('2026-01-05T12:00:00Z')).toBe('2026-01-05T21:00:00.000Z');
  expect(after('2026-01-05T21:00:00Z')).toBe('2026-01-06T01:00:00.000Z');
});

test.each([
  [{ schedule: '0 25 * * *' }, 'schedule'],
  [{ schedule: 'nightly' }, 'schedule'],
  [{ schedule: '0 0 31 2 *' }, 'schedule'],
  [{ timeZone: 'Berlin' }, 'timeZone'],
])('%o is refused at its field', (change, field) => {
  const value = { spec: { sync: { windows: [freeze, { ...nights, ...change }] } } };
  const problems = checkWindows({ value, locate: (path: string[]) => ({ file: path.join('.') }) } as any);
  expect(problems.map(({ position }) => position?.file)).toEqual([`spec.sync.windows.1.${field}`]);
});
