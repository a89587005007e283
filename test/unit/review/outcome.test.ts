import { expect, test } from 'vitest';
import { progressOf } from '../../../src/review/outcome/progress.ts';
import { outcomeOf } from '../../../src/review/outcome/wording.ts';

const id = 'ConfigMap/shop/app';
const entry = (revision: string, step: object, more: object = {}) => ({
  number: 1,
  revision,
  startedAt: new Date(0).toISOString(),
  seconds: 0,
  results: [],
  allow: [],
  plan: { revision, verdicts: [], steps: [{ id, cause: 'repository', action: 'update', digest: 'shown', ...step }] },
  ...more,
});
const [applied, killed] = [entry('merge', {}), entry('merge', {}, { unfinished: true })];
const waits = { revision: 'later', digest: 'd', obstacle: { type: 'window' } };

test.each<[string, { record?: object; status?: object; entries?: object[]; pending?: object }, string | undefined]>([
  ['it ran', { entries: [applied] }, 'Applied.'],
  ['it ran with a later commit', { entries: [entry('later', {})] }, 'Applied.'],
  [
    'a later commit changed it',
    { entries: [entry('later', { digest: 'fix' })] },
    'Applied, together with changes from a later commit.',
  ],
  ['a later commit reverted it', {}, 'Reverted before it was applied.'],
  ['it never had a plan', { record: { steps: {}, isUnseen: true } }, 'Merged, and overtaken by a later commit.'],
  ['the agent was killed before it noted the result', { entries: [killed] }, 'Applied.'],
  [
    "it is running beside another change's error",
    { entries: [killed], status: { sync: 'failed', errors: [{ area: 'step' }] } },
    undefined,
  ],
  [
    'the waiting plan is too large to list it',
    {
      status: { sync: 'waiting', revision: 'earlier', pending: waits },
      pending: { revision: 'later', steps: [], shortened: true },
    },
    'Merged, and held: no sync window is open.',
  ],
])('the outcome when %s', (_, given, expected) => {
  const record: any = { steps: { [id]: 'shown' }, merge: { commit: 'merge' }, ...given.record };
  const evidence: any = {
    entries: [],
    ...given,
    status: { sync: 'synced', head: 'later', revision: 'later', errors: [], unhealthy: [], ...given.status },
    contains: (revision: string) => ['merge', 'later'].includes(revision),
    timeout: 0,
    now: 0,
  };
  const outcome = outcomeOf(progressOf(record, evidence), evidence, { installation: 'shop', namespace: 'shop' });
  expect(outcome?.description).toBe(expected);
});
