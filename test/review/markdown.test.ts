import fc from 'fast-check';
import MarkdownIt from 'markdown-it';
import { describe, expect, test } from 'vitest';
import type { Plan, Step } from '../../src/model/plan.ts';
import { modules } from '../../src/modules/index.ts';
import { failedPlan } from '../../src/planner/planner.ts';
import { commentLimit, renderPlanMarkdown } from '../../src/render/plan-markdown.ts';

const step = (name: string, more: Partial<Step> = {}): Step => ({
  id: name,
  action: 'update',
  target: { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name },
  cause: 'repository',
  needs: [],
  risks: [],
  heldBy: [],
  digest: name,
  diff: `  data:\n-   key: old ${name}\n+   key: new ${name}`,
  ...more,
});
const planOf = (steps: Step[], more: Partial<Plan> = {}): Plan => ({
  ...failedPlan({ problems: [], notices: [], revision: 'a'.repeat(40) }, 'prod'),
  steps,
  ...more,
});
const titlesIn = (text: string) => [...text.matchAll(/^#### (.*)/gm)].map(([, title]) => title);
const sectionIn = (text: string, title: string) => text.split('#### ').find((part) => part.startsWith(title)) ?? '';
const many = (number: number, make: (index: number) => Step) => Array.from({ length: number }, (_, at) => make(at));
const finding = (id: string, severity: string) => ({ id, severity, title: 'A flaw', scanner: 'x', subject: 'app:2' });

test('leads with what a reviewer needs, and sets apart what was there before', () => {
  const steps = [
    step('drifted', { cause: 'drift', driftBy: ['kubectl-edit'] }),
    step('merged-earlier'),
    step('new', { action: 'create' }),
    step('web', {
      risks: [{ type: 'restart', detail: 'its pods are replaced' }],
      findings: {
        added: [finding('CVE-1', 'LOW'), finding('CVE-2', 'CRITICAL'), finding('CVE-1', 'LOW')],
        removed: [],
      },
    }),
    step('data', {
      action: 'delete',
      diff: '',
      heldBy: ['data-loss'],
      risks: [{ type: 'data-loss', detail: 'it goes' }],
    }),
    step('vm', { target: { kind: 'NodePolicyAttachment', name: 'node-1/nic0' } }),
  ];
  const verdicts: Plan['verdicts'] = [
    { policy: 'data-loss', effect: 'hold', step: 'data', message: 'Data.' },
    { policy: 'pinned', effect: 'deny', step: 'web', message: 'Pin the image.' },
    { policy: 'labels', effect: 'warn', step: 'new', message: 'Add a label.' },
  ];
  const text = renderPlanMarkdown(planOf(steps, { verdicts, unchanged: 7 }), {
    modules,
    inherited: new Set(['merged-earlier']),
  });

  expect(text).toContain('**1 denied; 1 to create, 2 to update, 1 to delete; 1 held.**');
  expect(text).toContain(
    '1 to be deleted or replaced · 1 to be restarted · 3 new scanner findings · 7 unchanged · 2 other pending changes',
  );
  expect(titlesIn(text)).toEqual([
    'Denied',
    'Deleted or replaced',
    'Held until somebody approves',
    'Restarted',
    'Policy warnings',
    'New findings',
    'Cloud changes',
    'Changes',
    'New objects',
    'Other pending changes, not caused by this one',
  ]);
  expect(sectionIn(text, 'Denied')).toContain('- update `ConfigMap shop/web`, by `pinned`: Pin the image.');
  expect(sectionIn(text, 'New findings')).toMatch(/CVE-2.*\n.*CVE-1.*\(2 times\)/);
  expect(sectionIn(text, 'Changes')).toMatch(/<details>.*shop\/web.*```diff\n {2}data:\n- {3}key: old web/s);
  expect(sectionIn(text, 'Other pending changes')).toMatch(/drift by kubectl-edit.*merged-earlier/s);
  expect(text).not.toContain('Shortened');
});

describe('within the size of a comment', () => {
  const long = (lines: number) => Array.from({ length: lines }, (_, at) => `+ line ${at} of a long diff`).join('\n');

  test('drift gives way before the change does', () => {
    const drift = many(50, (at) => step(`drift-${at}`, { cause: 'drift', diff: long(200) }));
    const text = renderPlanMarkdown(planOf([...drift, step('web', { diff: long(2000) })]));
    expect(text.length).toBeLessThanOrEqual(commentLimit);
    expect(text).toContain('Shortened to fit a comment');
    expect(sectionIn(text, 'Changes')).toContain('line 1999 of');
    expect(sectionIn(text, 'Other pending changes')).not.toContain('line 199 of');
  });

  test('one huge diff is cut, and the small ones stay whole', () => {
    const text = renderPlanMarkdown(planOf([step('huge', { diff: long(50_000) }), step('small')]));
    expect(text.length).toBeLessThanOrEqual(commentLimit);
    expect(text).toMatch(/@@ \d+ more lines/);
    expect(text).toContain('+   key: new small');
  });

  test('a deletion is not lost among 10,000 new objects', () => {
    const created = many(10_000, (at) => step(`new-${at}`, { action: 'create' }));
    const text = renderPlanMarkdown(planOf([...created, step('old', { action: 'delete', diff: '' })]));
    expect(text.length).toBeLessThanOrEqual(commentLimit);
    expect(text).toContain('10000 to create, 1 to delete');
    expect(sectionIn(text, 'Deleted or replaced')).toContain('shop/old');
    expect(sectionIn(text, 'New objects')).toMatch(/… and \d+ more/);
  });
});

const pieces = [
  ...[
    '`',
    '```',
    '````',
    '~~~',
    '\n',
    '\r',
    '\n\n',
    ' ',
    '\\',
    '|',
    '*',
    '_',
    '$',
    '#1',
    '\u2028',
    '😀',
    '.',
    ':',
    '"',
  ],
  ...['@alice', '/merge', '<!-- trimtab', '-->', '</details>', '</code>', '<img src=x>', '&#64;', '[a](http://b.test)'],
  'www.b.test',
  '`'.repeat(700),
];
const awkward = fc.array(fc.constantFrom(...pieces), { maxLength: 12 }).map((parts) => parts.join(''));

function planWith([a, b, c, d]: string[], copies: number): Plan {
  const [name, text, diff, other] = [a, b, c, d] as [string, string, string, string];
  const steps = many(copies, (at) =>
    step(name, {
      id: String(at),
      action: at % 3 ? 'update' : 'replace',
      cause: at % 5 === 4 ? 'drift' : 'repository',
      ...{ driftBy: [other], summary: text, group: other, source: text, diff: diff.repeat(1 + at) },
      risks: [{ type: 'restart', detail: text }],
      findings: { added: [{ id: name, severity: other, title: text, scanner: '', subject: diff }], removed: [] },
    }),
  );
  return planOf(steps, {
    installation: name,
    verdicts: steps.map(({ id }, at) => ({ policy: name, effect: at % 2 ? 'deny' : 'hold', step: id, message: text })),
    problems: steps.map(() => ({ type: 'invalid', message: text, position: { file: name }, remedy: other })),
    notices: [{ message: diff }],
  });
}

test('text from the repository stays text, at any size', () => {
  const markdown = new MarkdownIt({ html: true, linkify: true });
  const texts = fc.array(awkward, { minLength: 4, maxLength: 4 });
  const property = fc.property(texts, fc.constantFrom(1, 5, 5, 5, 300), (words, copies) => {
    const text = renderPlanMarkdown(planWith(words, copies), { reserve: 3000 });
    expect(text.length).toBeLessThanOrEqual(commentLimit - 3000);
    expect(text).not.toMatch(/(^|[\r\n])(\/|<!--)/);

    const outsideCode = markdown.render(text).replace(/<code[^>]*>[^<]*<\/code>/g, '');
    const tags = new Set([...outsideCode.matchAll(/<\/?([^\s>]*)/g)].map(([, tag]) => tag));
    const ours = ['h3', 'h4', 'p', 'strong', 'em', 'ul', 'li', 'details', 'summary', 'b', 'pre', 'sub'];
    expect([...tags].filter((tag) => !ours.includes(tag!))).toEqual([]);
    expect(outsideCode).not.toMatch(/[@#`$]|b\.test/);
    expect(outsideCode.split('<details>').length).toBe(outsideCode.split('</details>').length);
  });
  fc.assert(property, { seed: 9, numRuns: 150 });
});
