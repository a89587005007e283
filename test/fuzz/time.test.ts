// Durations and sync windows.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { milliseconds } from '../../src/model/duration.ts';
import { checkWindows, isOpen, nextEdge } from '../../src/model/window.ts';
import { cases, damaged, oneOf } from './fuzzing.ts';

const minute = 60_000;
const units = { ms: 1, s: 1000, m: minute, h: 60 * minute, d: 1440 * minute };

test('a duration is the sum of its parts', () => {
  const part = fc.tuple(fc.stringMatching(/^\d{1,4}(\.\d{1,3})?$/), oneOf(...Object.entries(units)));
  const property = fc.property(fc.array(part, { minLength: 1, maxLength: 3 }), (parts) => {
    const sum = parts.reduce((total, [amount, [, size]]) => total + Number(amount) * size, 0);
    expect(milliseconds(parts.map(([amount, [unit]]) => amount + unit).join(''))).toBeCloseTo(sum, 2);
  });
  fc.assert(property, cases(300));
});

/** The days around which the clocks change, in the zones below. */
const changes = ['2027-03-14', '2027-03-28', '2027-10-31', '2027-11-07'].map(Date.parse);
const anyTime = fc
  .tuple(oneOf(...changes), fc.integer({ min: -96, max: 96 }))
  .map(([day, step]) => day + step * 15 * minute);
const anyZone = oneOf('UTC', 'Europe/Berlin', 'America/New_York', 'Asia/Kolkata');

test('a daily window is open for its duration after the wall clock showed its start', () => {
  // The hours in which clocks jump are left to the next test: a start there is missing, or comes twice.
  const hour = oneOf(0, 4, 12, 23);
  const property = fc.property(
    anyZone,
    hour,
    fc.integer({ min: 1, max: 12 }),
    anyTime,
    (timeZone, start, hours, now) => {
      const clock = new Intl.DateTimeFormat('en-GB', { timeZone, hour: 'numeric', minute: 'numeric' });
      const quarters = Array.from({ length: hours * 4 }, (_, index) => clock.format(now - index * 15 * minute));
      const isRunning = quarters.some((shown) => Number(shown.replace(':', '')) === start * 100 + 30);
      const window = { schedule: `30 ${start} * * *`, duration: `${hours}h`, timeZone };
      expect(isOpen([{ ...window, kind: 'allow' }], now)).toBe(isRunning);
      expect(isOpen([{ ...window, kind: 'deny' }], now)).toBe(!isRunning);
    },
  );
  fc.assert(property, cases(60));
});

test('nothing opens or closes before the next edge, which lies ahead', () => {
  const window = fc.record({
    kind: oneOf('allow', 'deny'),
    schedule: oneOf('30 1 * * *', '30 2 * * *', '0 * * * *', '*/20 1-3 * * SUN'),
    duration: oneOf('10m', '1h', '90m'),
    timeZone: anyZone,
  });
  const property = fc.property(fc.array(window, { minLength: 1, maxLength: 2 }), anyTime, (windows, now) => {
    const edge = nextEdge(windows, now);
    expect(edge).toBeGreaterThan(now);
    for (const later of [(now + edge) / 2, edge - 1000]) expect(isOpen(windows, later)).toBe(isOpen(windows, now));
  });
  fc.assert(property, cases(40));
});

test('a damaged schedule is a problem, or can be evaluated', () => {
  const property = fc.property(damaged('*/5 22 1-15 * MON-FRI', [...'*/-,?#L019 :@']), anyTime, (schedule, now) => {
    const windows = [{ kind: 'deny' as const, schedule, duration: '1h' }];
    const problems = checkWindows({ value: { spec: { sync: { windows } } }, locate: () => ({ file: 'a' }) } as any);
    if (problems.length === 0) expect(nextEdge(windows, now)).toBeGreaterThan(now);
  });
  fc.assert(property, cases(60));
});
