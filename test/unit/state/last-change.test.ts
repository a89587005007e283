import { expect, test } from 'vitest';
import { describeChange } from '../../../src/model/commit.ts';
import { emptyPlan } from '../../../src/model/empty-plan.ts';
import { encodeSync } from '../../../src/state/history-encoding.ts';
import type { HistoryEntry } from '../../../src/state/history-entry.ts';
import { lastChangeIn } from '../../../src/state/last-change.ts';
import { decodeRecord } from '../../../src/state/record.ts';

const step = (name: string, file: string, more = {}): any => ({
  id: `Service/shop/${name}`,
  action: 'update',
  target: { apiVersion: 'v1', kind: 'Service', name },
  cause: 'repository',
  source: `${file}:1`,
  diff: '',
  ...more,
});
const others = [
  step('', 'apps', { id: 'App/shop' }),
  step('db', 'db'),
  step('one', 'both'),
  step('values', 'values', { target: { kind: 'ConfigMap' } }),
];

/** Takes the file that each commit changes, the newest first. A commit's id is its place. */
function blame(web: object, files: string[]) {
  const commits = files.map((file, place) => ({ id: `c${place}`, files: [file] }));
  const plan = { ...emptyPlan('prod', undefined), steps: [web as any, ...others] };
  const sync = { startedAt: new Date(), by: 'agent', plan, results: [], commits };
  const entry = decodeRecord<HistoryEntry>(encodeSync({ installation: 'prod', namespace: 'prod' }, 1, sync).object);
  return describeChange(lastChangeIn(entry, 'Service/shop/web')!);
}

test.each([
  ['web', {}, 'db web web', 'c1'],
  ['both', {}, 'db both both', 'c1 or c2'],
  ['both', {}, 'both both db both both', 'one of 4 commits, from c4 to c0'],
  ['web', { shapedBy: ['patch'] }, 'README db patch', 'c2'],
  ['web', { shapedBy: ['patch'] }, 'web patch', 'c0'],
  ['web', { shapedBy: ['patch'] }, 'patch web patch', 'c0 or c1'],
  ['web', { shapedBy: ['*'] }, 'db README', 'c0 or c1'],
  ['chart', { module: 'charts' }, 'db values db', 'c1'],
  ['web', { app: 'shop', causedBy: ['App/shop'] }, 'README apps db', 'c1'],
  ['web', {}, 'db', 'c0 or an earlier commit'],
  ['both', {}, `${'db '.repeat(19)}both`, 'c19 or an earlier commit'],
])('an object in "%s" with %j, after commits to "%s": %s', (file, more, files, expected) => {
  expect(blame(step('web', file, more), files.split(' '))).toBe(expected);
});
