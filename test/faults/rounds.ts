// What happens in each round, drawn from a seed.
import fc from 'fast-check';
import type { Effect } from '../../src/sandbox/compute/faults.ts';
import type { Fault } from '../support/faulty-proxy.ts';
import { anyEdit, anyManifests } from '../support/random-changes.ts';

export const nodeNames = ['one', 'two', 'three', 'four', 'five', 'six'];

/** A fault or none for each of the next requests, in turn. */
export function faultsFor<T>(fault: fc.Arbitrary<T>, requests: number, oneIn: number) {
  const maybe = fc.oneof({ arbitrary: fault, weight: 1 }, { arbitrary: fc.constant(undefined), weight: oneIn - 1 });
  return fc.array(maybe, { minLength: requests, maxLength: requests });
}

export const anyHttpFault = fc.constantFrom<Fault[]>('drop', 'lose-answer', 429, 500, 503, { delay: 400 });
export const anyCloudFault = fc.constantFrom<Effect[]>(
  { type: 'refuse', status: 503, reason: 'backendError' },
  { type: 'refuse', status: 429, reason: 'rateLimitExceeded' },
  { type: 'lose-answer' },
);

const anyWeather = fc.record({
  reads: faultsFor(anyHttpFault, 200, 8),
  writes: faultsFor(anyHttpFault, 100, 4),
  execs: faultsFor(anyHttpFault, 6, 4),
  forge: faultsFor(anyHttpFault, 16, 4),
  git: faultsFor(anyHttpFault, 9, 3),
  cloud: faultsFor(anyCloudFault, 6, 3),
  /** The watches are cut at this write. */
  cutAt: fc.integer({ min: 1, max: 30 }),
  /** From this write on the API server is away, for longer than requests are retried, or than a Lease lasts. */
  outage: fc.option(fc.record({ at: fc.integer({ min: 1, max: 40 }), seconds: fc.constantFrom(4, 9) }), { freq: 2 }),
  /** The agent is killed as it sends this write. */
  killAt: fc.option(fc.integer({ min: 1, max: 50 }), { nil: undefined, freq: 2 }),
  /** It is also killed while each of the next so many scripts runs. */
  killsInScripts: fc.constantFrom(0, 0, 0, 0, 1, 2),
});

const anyChange = fc.record({
  manifests: anyManifests,
  claims: fc.subarray(['data', 'logs']),
  cloudPolicy: fc.constantFrom('edge', 'strict'),
  /** A new validity makes a new key. Without one there is no Webhook. */
  validity: fc.constantFrom(undefined, '60d', '90d', '90d'),
  minReadySeconds: fc.nat(1),
  scannedTag: fc.constantFrom('vulnerable', 'patched'),
  password: fc.nat(1),
  hasWiki: fc.boolean(),
  upgradesChart: fc.boolean(),
  upgradesDogu: fc.boolean(),
});

const anyRound = fc.record({
  change: anyChange,
  isReviewed: fc.boolean(),
  // What somebody deleted and made again is theirs, and would look like an orphan.
  edits: fc.array(
    anyEdit.filter(({ edit }) => edit !== 'recreate'),
    { maxLength: 4 },
  ),
  tampered: fc.option(fc.constantFrom(...nodeNames), { freq: 2 }),
  weather: anyWeather,
});

export type Round = typeof anyRound extends fc.Arbitrary<infer T> ? T : never;
export type Weather = Round['weather'];

/** The first round installs everything, and the second changes it, so that even the shortest run has every part. */
export function drawRounds(seed: number, count: number): Round[] {
  const rounds = fc.sample(fc.noBias(anyRound), { seed, numRuns: count });
  const [first, second] = rounds as [Round, Round];
  Object.assign(first, { isReviewed: false, edits: [] });
  Object.assign(first.change, {
    claims: ['data'],
    hasWiki: true,
    validity: '90d',
    scannedTag: 'vulnerable',
    password: 0,
  });
  Object.assign(first.weather, { outage: null, killAt: undefined, killsInScripts: 0 });
  Object.assign(second, { isReviewed: true });
  Object.assign(second.change, { claims: [], hasWiki: false, upgradesChart: true, upgradesDogu: true, password: 1 });
  Object.assign(second.weather, { outage: null, killAt: undefined, killsInScripts: 1 });
  return rounds;
}
