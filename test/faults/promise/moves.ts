// What people and machines do to the agent, and the faults that strike it meanwhile, drawn from a seed.
import fc from 'fast-check';
import { anyCloudFault, anyHttpFault, faultsFor, type Weather } from '../rounds.ts';
import type { Approval } from './timeline.ts';
import { armor, canary, changing, heldTargets, moving, rollsBack } from './units.ts';

export interface Edit {
  change?: string[];
  /** These get a harmful mark. */
  harm?: string[];
  remove?: string[];
  /** Units whose Policy is added or, if they have one, removed. */
  toggleHolds?: string[];
  isDenied?: boolean;
}

export interface Delivery {
  /** Under `approval: reviewed`, a commit is a pull request unless it `isDirect`. */
  isDirect?: boolean;
  /** An approver lets the held steps through in a comment. It is then a pull request under `auto` too. */
  isApproved?: boolean;
  /** Staging says nothing of it until the next `promote`. */
  isUnpromoted?: boolean;
}

/** With `atWrite`, it strikes as the agent sends that many more writes. With `reverts`, the last commit is then reverted. */
export interface Blow {
  atWrite?: number;
  reverts?: boolean;
}

export type Action =
  | ({ do: 'commit' } & Delivery & Edit)
  | ({ do: 'revert' } & Delivery)
  | { do: 'promote' }
  /** Changes a Secret that is looked up or substituted, or pushes to the remote source. */
  | { do: 'move'; unit: string }
  /** Reads the waiting plan. */
  | { do: 'look' }
  /** Approves the waiting plan, or with `isStale` the one that was last read. `only` picks a held step, by place or name. */
  | { do: 'approve'; isStale?: boolean; only?: number | string }
  | { do: 'suspend' | 'resume' }
  /** Pins the agent to an earlier commit. */
  | { do: 'rollback'; back: number }
  /** Approves a harmful release until the agent has taken it back. */
  | { do: 'await-rollback' }
  | { do: 'edit'; object: string; deletes?: boolean }
  | { do: 'join'; pool: string }
  /** With `losesState`, the record of what is accepted is deleted while no agent runs. */
  | ({ do: 'restart'; signal: 'SIGKILL' | 'SIGTERM'; losesState?: boolean } & Blow)
  /** Starts a second replica, for a `freeze`. */
  | { do: 'stand-by' }
  /** Stops the leader with SIGSTOP until the second replica has taken over. */
  | ({ do: 'freeze' } & Blow)
  /** Deletes the record of what is accepted under a running agent, which allows nothing new. */
  | { do: 'lose-state' }
  /** Promotes, approves and resumes until the agent is synced, and the cluster and the cloud are as git says. */
  | { do: 'converge' };

/** After the action, the test waits for the agent to come to rest, for it to write an object, or for milliseconds. */
export type Move = Action & { wait?: 'rest' | { for: string } | number };

const converge: Move = { do: 'converge', wait: 0 };

/** Leaves the agent about to apply a change. */
const release = (change: string[]): Move[] => [
  { do: 'commit', change, wait: 0 },
  { do: 'approve', wait: 0 },
];

/** The cases that chance would take long to find. Each has the approval under which every run plays it. */
const scripts = {
  'an approval of one commit, given after a second has added a declaration that causes nothing yet': [
    'manual',
    { do: 'commit', change: ['ConfigMap/plain'], isDirect: true },
    { do: 'look', wait: 0 },
    { do: 'commit', change: ['NodePolicy/spare'], isDirect: true },
    { do: 'approve', isStale: true },
    { do: 'join', pool: 'spare' },
  ],
  'upkeep, services and repairs beside held steps': [
    'auto',
    {
      do: 'commit',
      change: ['NodePolicy/game', 'ConfigMap/plain', 'HelmChart/store', 'Secret/sealed'],
      remove: ['Defaults/tiers'],
      toggleHolds: ['NodePolicy/game', 'ConfigMap/plain', 'HelmChart/store', 'Defaults/tiers', 'Secret/sealed'],
    },
    { do: 'approve', only: 'sealed' },
    { do: 'join', pool: 'game', wait: 0 },
    { do: 'edit', object: 'ConfigMap/store-extra', wait: 0 },
    { do: 'edit', object: 'ConfigMap/plain' },
    { do: 'commit', change: ['Defaults/tiers'], wait: 0 },
  ],
  'a commit that is reverted when half of it has run': [
    'manual',
    { do: 'commit', change: ['Deployment/web', 'ConfigMap/late'], wait: 0 },
    { do: 'approve', wait: { for: 'Deployment/web' } },
    { do: 'restart', signal: 'SIGKILL', reverts: true },
  ],
  'work that arrives during a suspension, and a rollback by hand': [
    'reviewed',
    { do: 'suspend', wait: 0 },
    { do: 'edit', object: 'Secret/sealed', wait: 0 },
    { do: 'commit', change: ['Secret/sealed', 'Webhook/guard.example.com', 'Scanners/default', 'ConfigMap/in-app'] },
    { do: 'resume' },
    { do: 'rollback', back: 1 },
  ],
  'a purge that is approved on its pull request, and waits for staging': [
    'reviewed',
    {
      do: 'commit',
      change: ['SecurityPolicy/armor', 'Webhook/convert', 'Person/ann'],
      harm: ['DoguSet/ces'],
      isApproved: true,
      isUnpromoted: true,
    },
    { do: 'promote' },
  ],
  'changes without a commit, and hand edits while they wait': [
    'manual',
    ...moving.map((unit): Move => ({ do: 'move', unit, wait: 0 })),
    ...moving.map((object): Move => ({ do: 'edit', object, wait: 0 })),
    { do: 'edit', object: armor },
  ],
  'a release that fails': [
    'auto',
    { do: 'commit', change: [rollsBack], wait: 0 },
    converge,
    { do: 'commit', harm: [canary], wait: 0 },
    { do: 'await-rollback', wait: 0 },
    { do: 'revert', wait: 0 },
  ],
  'state that is lost while no agent runs': [
    'reviewed',
    { do: 'restart', signal: 'SIGKILL', losesState: true, wait: 0 },
    { do: 'edit', object: 'ConfigMap/substituted', wait: 0 },
    { do: 'commit', change: ['ConfigMap/late'], isDirect: true },
  ],
  'a leader that wakes with half of a reverted commit left': [
    'auto',
    { do: 'stand-by', wait: 0 },
    ...release(['Deployment/web', 'ConfigMap/late', 'SecurityPolicy/armor']),
    { do: 'freeze', atWrite: 4, reverts: true, wait: 0 },
  ],
} satisfies Record<string, [Approval, ...Move[]]>;

const movesOf = ([, ...moves]: [Approval, ...Move[]]) => [...moves, converge];

/** Others need `web` and the conversion, and a dogu's removal cannot be undone by a revert alone. */
const removable = changing.filter((unit) => !['Deployment/web', 'Webhook/convert', 'DoguSet/ces'].includes(unit));
const editable = [
  'ConfigMap/plain',
  'ConfigMap/late',
  'ConfigMap/in-app',
  'Secret/sealed',
  'Deployment/web',
  'ConfigMap/store-extra',
  'NodePolicyAttachment/game-2/nic0',
  armor,
  ...moving,
];

const oneIn = (times: number) => fc.integer({ min: 1, max: times }).map((number) => number === 1);
const sometimesOneOf = (units: string[], times: number) =>
  fc.tuple(oneIn(times), fc.constantFrom(...units)).map(([isIt, unit]) => (isIt ? [unit] : []));
const someUnits = fc.subarray(changing, { minLength: 1, maxLength: 3 });
const anyWait = fc.oneof(fc.constant('rest' as const), fc.nat(800));
const action = (weight: number, name: Action['do'], fields: Record<string, fc.Arbitrary<unknown>> = {}) => ({
  weight,
  arbitrary: fc.record({ do: fc.constant(name), ...fields, wait: anyWait }).map((move) => [move as Move]),
});
const midRelease = (weight: number, before: Move[], blow: Move) => ({
  weight,
  arbitrary: fc
    .tuple(someUnits, fc.integer({ min: 1, max: 10 }), oneIn(2))
    .map(([units, atWrite, reverts]) => [...before, ...release(units), { ...blow, atWrite, reverts } as Move]),
});

const anyMoves = fc.oneof(
  action(16, 'commit', {
    change: someUnits,
    harm: sometimesOneOf(['DoguSet/ces'], 8),
    remove: sometimesOneOf(removable, 4),
    toggleHolds: sometimesOneOf(Object.keys(heldTargets), 3),
    isDenied: oneIn(10),
    isDirect: oneIn(5),
    isApproved: oneIn(2),
    isUnpromoted: oneIn(5),
  }),
  action(4, 'revert', { isDirect: oneIn(2) }),
  action(3, 'promote'),
  action(6, 'move', { unit: fc.constantFrom(...moving) }),
  action(2, 'look'),
  action(10, 'approve', { isStale: oneIn(4), only: fc.option(fc.nat(), { nil: undefined, freq: 2 }) }),
  action(2, 'suspend'),
  action(2, 'rollback', { back: fc.integer({ min: 1, max: 3 }) }),
  action(7, 'resume'),
  action(8, 'edit', { object: fc.constantFrom(...editable), deletes: oneIn(3) }),
  action(3, 'join', { pool: fc.constantFrom('game', 'spare') }),
  action(2, 'restart', { signal: fc.constantFrom('SIGKILL', 'SIGTERM'), reverts: oneIn(3) }),
  midRelease(2, [], { do: 'restart', signal: 'SIGKILL' }),
  midRelease(1, [{ do: 'stand-by', wait: 0 }], { do: 'freeze' }),
  action(2, 'lose-state'),
  action(3, 'converge'),
  { weight: 4, arbitrary: fc.constantFrom(...Object.values(scripts).map((one) => [converge, ...movesOf(one)])) },
);

/** It starts and ends with a synced agent. */
export function openingFor(approval: Approval): Move[] {
  const chosen = Object.values(scripts).filter(([under]) => under === approval);
  return [{ do: 'join', pool: 'game', wait: 0 }, ...chosen.flatMap(movesOf)];
}

/** Each list of moves is played whole. */
export const drawMoves = (seed: number, count: number) => fc.sample(fc.noBias(anyMoves), { seed, numRuns: count });

/** The faults for one move. One write in `rarity` is struck, and half as many other requests, until a list runs out. */
export function drawWeather(seed: number, rarity: number): Weather {
  const anyWeather = fc.record({
    reads: faultsFor(anyHttpFault, 600, 2 * rarity),
    writes: faultsFor(anyHttpFault, 100, rarity),
    execs: faultsFor(anyHttpFault, 6, rarity),
    forge: faultsFor(anyHttpFault, 40, 2 * rarity),
    git: faultsFor(anyHttpFault, 20, 2 * rarity),
    cloud: faultsFor(anyCloudFault, 12, 2 * rarity),
    cutAt: fc.integer({ min: 1, max: 20 * rarity }),
    outage: fc.record({ at: fc.integer({ min: 1, max: 150 * rarity }), seconds: fc.constantFrom(4, 9) }),
  });
  return { ...fc.sample(fc.noBias(anyWeather), { seed, numRuns: 1 })[0]!, killAt: undefined, killsInScripts: 0 };
}
