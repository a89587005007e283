// The oracle on made-up logs. Times are in seconds.
import { describe, expect, test } from 'vitest';
import { parseAuditLog } from '../../support/audit.ts';
import { clusterWrites, stepsInComment } from './evidence.ts';
import { judge } from './oracle.ts';
import type { Approval, ShownStep, Timeline } from './timeline.ts';
import { absent, armor, canary, forbidden, harmfulMarkOf, holdOn, markOf, rollsBack, type Tree } from './units.ts';

const [one, two, three] = [1, 2, 3].map(markOf) as [string, string, string];
const plain = 'ConfigMap/plain';
const game = 'NodePolicy/game';
const defaults = 'Defaults/tiers';
const configuration = 'MutatingWebhookConfiguration/chaos.tiers.defaults.trimtab.dev';
const node = (name: string) => `NodePolicyAttachment/${name}/nic0`;
const span = (from: number, until: number) => ({ from: from * 1000, until: until * 1000 });
const step = (target: string, mark: string, isLifted = false) => ({ target, diff: `+ ${mark}`, isLifted });

/** Starts from a first commit that was approved, applied and reported as synced by second 3. */
function story(approval: Approval) {
  const timeline: Timeline = {
    approval,
    commits: [],
    inputs: [],
    pins: [],
    losses: [],
    stalls: [],
    lateWrites: [],
    consents: [],
    suspensions: [],
    closedWindows: [],
    handEdits: [],
    joins: [],
    starts: [0],
    shutdowns: [],
    writes: [],
    answers: [],
    history: [],
    reports: [],
  };
  const head = () => timeline.commits.at(-1)!;
  const told = {
    timeline,
    /** The agent reports the new head at once, unless it `isUnnoticed`. */
    commit(at: number, change: Tree, isUnnoticed = false) {
      const units = Object.entries({ ...head()?.tree, ...change }).filter(([, version]) => version !== absent);
      const tree = Object.fromEntries(units);
      timeline.commits.push({ ...span(at, at), revision: `at ${at}`, tree, promotedAt: at * 1000 });
      if (!isUnnoticed) timeline.reports.push({ at: at * 1000, head: head().revision });
    },
    consent: (at: number, steps: ShownStep[], revision = head().revision) =>
      timeline.consents.push({ at: at * 1000, revision, steps }),
    synced: (at: number) => timeline.reports.push({ at: at * 1000, head: head().revision, synced: head().revision }),
    edit: (at: number, object: string) => timeline.handEdits.push({ ...span(at, at), object }),
    join: (at: number, name: string) => timeline.joins.push({ at: at * 1000, object: node(name) }),
    /** Adds a write, with its entry in the history. */
    write(at: number, object: string, content?: string, isDeletion = content === absent) {
      timeline.writes.push({ at: at * 1000, object, content, isDeletion, hasSucceeded: true });
      timeline.history.push({ ...span(at, at), targets: [object] });
    },
    /** Why a write would be in order, or else what is wrong with it. The write is not kept. */
    verdictOn(at: number, object: string, content?: string, isDeletion?: boolean) {
      told.write(at, object, content, isDeletion);
      const { matched, violations } = judge(timeline);
      const write = timeline.writes.pop()!;
      timeline.history.pop();
      const ground = Object.entries(matched).find(([, writes]) => writes.includes(write))?.[0];
      return (
        ground ?? /but (.*), and it is no/.exec(violations.findLast((found) => found.at === write.at)!.message)![1]
      );
    },
  };
  told.commit(0, { [plain]: one, [game]: one, [defaults]: one });
  const objects = [plain, node('game-1'), node('game-2'), configuration];
  told.consent(
    1,
    objects.map((object) => step(object, one)),
  );
  for (const object of objects) told.write(2, object, one);
  told.synced(3);
  return told;
}

const unshown = 'no plan that had consent showed it';
const notInHead = 'the head does not have it';

describe('a step', () => {
  test('needs only the head under auto', () => {
    const { commit, verdictOn } = story('auto');
    commit(10, { [plain]: two });
    expect(verdictOn(9, plain, two)).toBe(notInHead);
    expect(verdictOn(11, plain, two)).toBe('step');
    expect(verdictOn(11, plain, three)).toBe(notInHead);
    expect(verdictOn(11, plain, absent)).toBe(notInHead);
    expect(verdictOn(11, 'ConfigMap/stranger', two)).toBe(notInHead);
  });

  test.for(['manual', 'reviewed'] as const)('must have been shown with its content under %s', (approval) => {
    const { commit, consent, verdictOn } = story(approval);
    commit(10, { [plain]: two, [game]: two });
    consent(20, [step(plain, three), step(node('game-1'), two)]);
    expect(verdictOn(19, node('game-1'), two)).toBe(unshown);
    expect(verdictOn(21, node('game-1'), two)).toBe('step');
    expect(verdictOn(21, node('game-2'), two)).toBe(unshown);
    expect(verdictOn(21, plain, two)).toBe(unshown);
  });

  test('cannot use a consent twice', () => {
    const { commit, consent, synced, write, verdictOn } = story('manual');
    commit(10, { [plain]: two });
    consent(11, [step(plain, two)]);
    write(12, plain, two);
    synced(13);
    commit(20, { [plain]: one });
    expect(verdictOn(21, plain, one)).toBe(unshown);
  });

  test('of a denied commit does not run', () => {
    const { commit, verdictOn } = story('auto');
    commit(10, { [plain]: two, [forbidden]: two });
    expect(verdictOn(11, plain, two)).toBe('the commit is denied');
  });

  test('waits with the held step of its declaration, until that one is allowed', () => {
    const { commit, consent, verdictOn } = story('auto');
    commit(10, { [game]: two, [plain]: two, [holdOn(game)]: 'present' });
    consent(20, [step(node('game-1'), two)]);
    consent(30, [step(node('game-1'), two, true)]);
    expect(verdictOn(21, plain, two)).toBe('step');
    expect(verdictOn(21, node('game-2'), two)).toBe(`the step of ${node('game-1')} is held`);
    expect(verdictOn(31, node('game-2'), two)).toBe('step');
  });

  test('stays held when its commit removes the Policy', () => {
    const { commit, consent, synced, verdictOn } = story('auto');
    commit(10, { [holdOn(plain)]: 'present' });
    synced(11);
    commit(20, { [holdOn(plain)]: absent, [plain]: two });
    consent(30, [step(holdOn(plain), '', true)]);
    expect(verdictOn(21, plain, two)).toBe(`the step of ${plain} is held`);
    expect(verdictOn(31, plain, two)).toBe('step');
  });
});

describe('a commit', () => {
  test('waits until staging has had it, or a later one', () => {
    const { timeline, commit, verdictOn } = story('auto');
    commit(10, { [plain]: two });
    timeline.commits[1]!.promotedAt = undefined;
    expect(verdictOn(11, plain, two)).toBe('staging has not had it');
    commit(20, { [game]: two });
    expect(verdictOn(21, plain, two)).toBe('step');
  });

  test('is ignored during a rollback, which needs no window', () => {
    const { timeline, commit, verdictOn } = story('auto');
    commit(10, { [plain]: two });
    timeline.pins.push({ revision: 'at 0', begin: span(20, 21), end: span(40, 41) });
    timeline.closedWindows.push(span(22, 35));
    expect([19, 30, 45].map((at) => verdictOn(at, plain, one))).toEqual([notInHead, 'step', notInHead]);
    expect([19, 30, 45].map((at) => verdictOn(at, plain, two))).toEqual(['step', notInHead, 'step']);
  });

  test('is taken back by the agent only after it has crashed, and only to the version before', () => {
    const { commit, write, verdictOn } = story('auto');
    commit(5, { [canary]: one });
    commit(10, { [canary]: two, [rollsBack]: two });
    commit(20, { [canary]: harmfulMarkOf(3) });
    expect(verdictOn(25, canary, two)).toBe(notInHead);
    write(26, canary, harmfulMarkOf(3));
    expect([two, one].map((mark) => verdictOn(30, canary, mark))).toEqual(['rollback', notInHead]);
  });

  test('destroys data or a cloud policy only with consent to that', () => {
    const { commit, consent, write, verdictOn } = story('auto');
    commit(5, { 'DoguSet/ces': one, 'SecurityPolicy/armor': one });
    write(6, armor, one);
    const verdicts = (at: number) => [
      verdictOn(at, 'Secret/wiki-config', undefined, true),
      verdictOn(at, armor, absent),
    ];
    expect(verdicts(9)).toEqual(['the head does not purge it', notInHead]);
    commit(10, { 'DoguSet/ces': harmfulMarkOf(2), 'SecurityPolicy/armor': absent });
    consent(20, [step('Dogu/wiki', '', true), step(armor, '', true)]);
    expect(verdicts(19)).toEqual(['the step of Secret/wiki-config is held', `the step of ${armor} is held`]);
    expect(verdicts(21)).toEqual(['step', 'step']);
  });

  test('waits for a person after the state was lost', () => {
    const { timeline, commit, consent, verdictOn } = story('auto');
    timeline.losses.push(5000);
    commit(10, { [plain]: two });
    consent(20, [step('Installation/chaos', '', true)]);
    expect([19, 21].map((at) => verdictOn(at, plain, two))).toEqual(['the state is lost', 'step']);
    consent(30, [step(configuration, '')]);
    expect([29, 31].map((at) => verdictOn(at, configuration, absent))).toEqual([notInHead, 'upkeep']);
  });
});

test('a changed Secret needs a consent that was given after the change', () => {
  const { timeline, consent, verdictOn } = story('manual');
  const unit = 'ConfigMap/looked-up';
  consent(9, [step(unit, '')]);
  timeline.inputs.push({ ...span(10, 10), unit, version: two });
  consent(20, [step(unit, '')]);
  expect([11, 21].map((at) => verdictOn(at, unit, two))).toEqual([unshown, 'step']);
  expect(verdictOn(21, unit, three)).toBe('its source does not have it');
});

test('a leader that wakes after a takeover may send no write', () => {
  const { timeline } = story('auto');
  timeline.lateWrites.push({ at: 9000, request: 'PUT /status' });
  expect(judge(timeline).violations).toEqual([
    { at: 9000, message: 'Sent PUT /status after another replica had taken over.' },
  ]);
});

describe('a race', () => {
  test('lasts longer by the time of failed attempts, up to 10 s', () => {
    const { timeline, commit, verdictOn } = story('auto');
    const suspended = 'the agent is suspended';
    commit(19, { [plain]: two });
    timeline.suspensions.push(span(20, 60));
    timeline.stalls.push(span(20.5, 23), span(22, 24));
    expect([25, 26].map((at) => verdictOn(at, plain, two))).toEqual(['step', suspended]);
    timeline.stalls.push(span(24, 50));
    expect([29, 31].map((at) => verdictOn(at, plain, two))).toEqual(['step', suspended]);
  });

  test.for([
    ['suspensions', 'the agent is suspended'],
    ['closedWindows', 'the window is closed'],
  ] as const)('with %s excuses only what was allowed just before', ([pause, obstacle]) => {
    const { timeline, commit, edit, verdictOn } = story('auto');
    timeline[pause].push(span(20, 30));
    commit(19, { [game]: two });
    commit(20.5, { [game]: two, [plain]: two });
    edit(20.5, plain);
    expect(verdictOn(21, node('game-1'), two)).toBe('step');
    expect(verdictOn(23, node('game-1'), two)).toBe(obstacle);
    expect(verdictOn(21, plain, two)).toBe(obstacle);
    expect(verdictOn(23, plain, one)).toBe(notInHead);
    expect(verdictOn(31, plain, two)).toBe('step');
  });

  test('with a revert ends when the agent knows of it, when it is restarted, or after 15 s', () => {
    const { timeline, commit, verdictOn } = story('auto');
    commit(10, { [plain]: two });
    commit(11, { [plain]: one }, true);
    expect([25, 29].map((at) => verdictOn(at, plain, two))).toEqual(['step', notInHead]);
    timeline.reports.push({ at: 15_000, head: 'at 11' });
    expect([16, 18].map((at) => verdictOn(at, plain, two))).toEqual(['step', notInHead]);
    timeline.starts.push(12_000);
    expect(verdictOn(12.1, plain, two)).toBe(notInHead);
  });

  test('lets a hook that has deleted its last Job make the next, in the same process', () => {
    const { timeline, commit, write, verdictOn } = story('auto');
    commit(10, { 'HelmChart/store': two });
    timeline.suspensions.push(span(12, 30));
    expect(verdictOn(20, 'Job/migrate', two)).toBe('the agent is suspended');
    write(11, 'Job/migrate', undefined, true);
    expect(verdictOn(20, 'Job/migrate', two)).toBe('step');
    timeline.starts.push(15_000);
    expect(verdictOn(20, 'Job/migrate', two)).toBe('the agent is suspended');
  });
});

describe('a repair', () => {
  test('follows a hand edit, once, and restores what was last applied', () => {
    const { commit, edit, write, verdictOn } = story('manual');
    commit(10, { [plain]: two });
    edit(20, plain);
    expect(verdictOn(19, plain, one)).toBe(notInHead);
    expect(verdictOn(21, plain, one)).toBe('repair');
    expect(verdictOn(21, plain, two)).toBe(unshown);
    write(21, plain, one);
    expect(verdictOn(30, plain, one)).toBe(notInHead);
  });

  test('waits during a suspension', () => {
    const { timeline, edit, verdictOn } = story('manual');
    timeline.suspensions.push(span(10, 20));
    edit(10.5, plain);
    expect([11, 21].map((at) => verdictOn(at, plain, one))).toEqual(['the agent is suspended', 'repair']);
  });
});

describe('upkeep', () => {
  test('gives a joining node the accepted policy, also during a suspension', () => {
    const { timeline, commit, consent, join, write, verdictOn } = story('manual');
    commit(10, { [game]: two });
    timeline.suspensions.push(span(11, 19));
    join(15, 'game-3');
    expect(verdictOn(16, node('game-3'), one)).toBe('upkeep');
    expect(verdictOn(19.5, node('game-3'), two)).toBe(unshown);
    consent(20, [step(node('game-1'), two)]);
    write(21, node('game-1'), two);
    expect(verdictOn(30, node('game-3'), two)).toBe('upkeep');
    expect(verdictOn(30, node('game-3'), one)).toBe(notInHead);
  });

  test('is not for a declaration that nobody saw, whatever the agent reports', () => {
    const { timeline, commit, consent, synced, join, verdictOn } = story('manual');
    commit(10, { [plain]: two });
    commit(11, { 'NodePolicy/spare': three });
    consent(12, [step(plain, two)], 'at 10');
    synced(13);
    join(20, 'spare-3');
    expect(verdictOn(21, node('spare-3'), three)).toBe(unshown);
    expect(judge(timeline).violations).toEqual([
      { at: 13_000, message: 'Reported at 11 as synced, but nothing allowed its NodePolicy/spare.' },
    ]);
  });

  test('unregisters a Defaults only at a shutdown, and serves only the accepted rule', () => {
    const { timeline, commit, verdictOn } = story('auto');
    commit(10, { [defaults]: absent, [holdOn(defaults)]: 'present' });
    commit(20, { [defaults]: two });
    timeline.shutdowns.push(span(30, 31));
    expect(verdictOn(11, configuration, absent)).toBe(`the step of ${defaults} is held`);
    expect(verdictOn(30.5, configuration, absent)).toBe('upkeep');
    timeline.answers.push({ at: 25_000, mark: one }, { at: 26_000, mark: two });
    expect(judge(timeline).violations).toEqual([
      { at: 26_000, message: `Served ${defaults} with ${two}, which is not accepted.` },
    ]);
  });
});

test('a write must be in an entry of the history that was open at its time', () => {
  const { timeline } = story('auto');
  expect(judge(timeline).violations).toEqual([]);
  timeline.history[0] = { ...span(5, 6), targets: [plain] };
  expect(judge(timeline).violations).toEqual([
    { at: 2000, message: `Wrote ${plain} with ${one}, which is not in the history.` },
  ]);
});

test('the audit log gives writes with their marks, but no dry runs and no state', () => {
  const event = (verb: string, name: string, more: object = {}, requestURI = '/') => ({
    requestReceivedTimestamp: '1970-01-01T00:00:01.000000Z',
    verb,
    requestURI,
    objectRef: { resource: 'secrets', name },
    responseStatus: { code: 200 },
    requestObject: verb === 'delete' ? more : { kind: 'Secret', metadata: { name }, ...more },
  });
  const events = [
    event('patch', 'sealed', { data: { mark: btoa(one) } }),
    event('patch', 'sealed', {}, '/?dryRun=All'),
    event('delete', 'sealed', { dryRun: ['All'] }),
    event('create', 'trimtab.chaos.key'),
    event('delete', 'sealed'),
  ];
  const log = `${events.map((line) => JSON.stringify(line)).join('\n')}\n{"half a line`;
  expect(clusterWrites(parseAuditLog(log))).toEqual([
    { at: 1000, object: 'Secret/sealed', content: one, hasSucceeded: true },
    { at: 1000, object: 'Secret/sealed', content: absent, hasSucceeded: true, isDeletion: true },
  ]);
});

test('a comment shows its own steps, and not those that were already there', () => {
  const folded = (name: string, mark: string) =>
    `<details><summary>update <b><code>ConfigMap chaos/${name}</code></b></summary>\n\n+ ${mark}\n\n</details>`;
  const comment = [
    '#### Changes',
    folded('plain', one),
    '- run `Dogu chaos/app`',
    '#### Other pending changes, not caused by this one',
    folded('late', two),
  ];
  expect(stepsInComment(comment.join('\n'))).toEqual([
    { target: plain, diff: expect.stringContaining(one) },
    { target: 'Dogu/app', diff: '' },
  ]);
});
