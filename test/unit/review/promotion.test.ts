import { expect, test } from 'vitest';
import { decodeReport, encodeReport, type ReleaseReport } from '../../../src/review/promotion/release-report.ts';
import { confirmed, soakOf } from '../../../src/review/promotion/soak.ts';
import { standingOf } from '../../../src/review/promotion/standing.ts';

const [a, b] = ['a'.repeat(12), 'b'.repeat(12)];
const healthy = (changedBy: string, since: number, until?: number): ReleaseReport => ({
  state: 'healthy',
  changedBy,
  since: since * 1000,
  until: until && until * 1000,
});
const failed = (changedBy: string): ReleaseReport => ({ state: 'failed', changedBy });

test.each<[string, (ReleaseReport | undefined)[], RegExp | undefined]>([
  ['nothing is reported', [undefined], /has not reported on it/],
  ['it is not applied', [{ state: 'waiting' }], /has not applied it/],
  ['its agent has fallen silent', [healthy(a, 1, 31)], /has yet to confirm/],
  ['it has soaked', [healthy(a, 40, 100)], undefined],
  ['it is soaking', [healthy(a, 41)], /must stay so/],
  ['it was skipped, and a later one has soaked', [undefined, healthy(b, 40, 100)], undefined],
  ['it was replaced too soon', [healthy(a, 1, 50), healthy(b, 50)], /must stay so/],
  ['it was replaced after its soak', [healthy(a, 1, 61), failed(b)], undefined],
  ['nobody knows when it was replaced', [healthy(a, 1), failed(b)], /not healthy/],
  ['it failed under a commit that changed nothing', [healthy(a, 1), failed(a)], /has failed/],
  ['it failed, and only its fix has soaked', [failed(a), healthy(b, 1, 100)], /has failed/],
  ['it was rolled back', [{ state: 'rolled back' }], /rolled back/],
])('when %s', (_, reports, expected) => {
  const { reason } = soakOf({ installation: 'staging', soak: 60_000 }, reports, { isTaken: false, now: 100_000 });
  expect(reason).toEqual(expected && expect.stringMatching(expected));
});

test.each([healthy(a, 1e9, 2e9), failed(a), { state: 'waiting' }, { state: 'rolled back' }] as ReleaseReport[])(
  'a report fits into a status, and is read back: %j',
  (report) => {
    expect(encodeReport(report).description.length).toBeLessThanOrEqual(140);
    expect(decodeReport(encodeReport(report))).toEqual(report);
  },
);

test('a year of health takes few statuses', () => {
  let period = confirmed({}, 1);
  const sent = new Set();
  for (let now = 1; now < 365 * 86_400_000; now += 600_000) {
    period = confirmed(period, now);
    sent.add(period.until);
  }
  expect(sent.size).toBeLessThan(50);
  expect(period.until! - period.since!).toBeGreaterThanOrEqual(30 * 86_400_000);
});

test('a green status that says anything else is no release', () => {
  expect(decodeReport({ state: 'success', description: 'Applied.' })).toEqual({ state: 'waiting' });
});

const sync = (number: number, revision: string, more: object = {}): any => ({
  number,
  revision,
  causes: ['repository'],
  startedAt: new Date(0).toISOString(),
  seconds: 0,
  ...more,
});
const standing = (history: any[], now = 0) =>
  standingOf('head', { revision: 'head', errors: [], health: 'healthy' } as any, history, { timeout: 60, now });

test('a rollback of one App does not hide the release that has stayed in the others', () => {
  const command = sync(3, 'old', { causes: [], command: { type: 'rollback' } });
  expect(standing([sync(4, 'old'), command, sync(2, 'new'), sync(1, 'old')])).toMatchObject({ changedBy: 'new' });
});

test.each([{ health: 'failed' }, { unfinished: true }])('a sync with %j casts doubt until its timeout', (more) => {
  expect([59, 60].map((now) => standing([sync(1, 'new', more)], now).state)).toEqual(['progressing', 'healthy']);
});
