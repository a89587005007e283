import type { VNode } from 'preact';
import { groupBy } from '../../../model/group-by.ts';
import { appOf, formatProblem, stopsCommit } from '../../../model/problem.ts';
import { toneOf } from '../../../render/page/badge.tsx';
import { Callout, Some } from '../../../render/page/blocks.tsx';
import { counted } from '../../../render/page/words.ts';
import type { ShownPlan } from '../../../render/shown-plan.ts';
import type { Entry, ShownVerdict } from './entries.ts';
import { StepLink } from './step.tsx';

/** What a reader must know before any diff. */
export function Remarks({ plan, entries = [] }: { plan: ShownPlan; entries?: Entry[] }): VNode {
  const { problems, notices, unverified, otherInstallations, installation } = plan;
  const consequence = problems.some(stopsCommit)
    ? 'Nothing is applied until these errors are fixed.'
    : problems.some(appOf)
      ? 'The Apps that have errors stay as they are.'
      : 'This plan may be incomplete.';
  return (
    <>
      {problems.length > 0 && (
        <Callout tone="bad" title={`${counted(problems.length, 'error')}. ${consequence}`}>
          <Some items={problems} show={formatProblem} />
        </Callout>
      )}
      {unverified && (
        <Callout tone="warn" title="Unverified">
          These credentials lack the rights for a dry run, so the diffs are local guesses and the plan cannot be
          applied.
        </Callout>
      )}
      {otherInstallations && (
        <Callout tone="warn" title={`This cluster has no "${installation}"`}>
          It has {otherInstallations.join(', ')}. To add it, apply with --new.
        </Callout>
      )}
      <Verdicts entries={entries} word="denied" />
      <Verdicts entries={entries} word="held" />
      <Verdicts entries={entries} word="warned" />
      {notices.length > 0 && (
        <Callout tone="plain" title={counted(notices.length, 'notice')}>
          <Some items={notices} most={3} show={formatProblem} />
        </Callout>
      )}
    </>
  );
}

function Verdicts({ entries, word }: { entries: Entry[]; word: ShownVerdict['word'] }): VNode {
  const judged = entries.flatMap(({ step, verdicts }) =>
    verdicts.filter((verdict) => verdict.word === word).map((verdict) => ({ ...verdict, step })),
  );
  const show = ({ step, message }: (typeof judged)[number]): VNode => (
    <>
      <StepLink step={step} />
      {message && `: ${message}`}
    </>
  );
  return (
    <>
      {[...groupBy(judged, ({ policy }) => policy)].map(([policy, items]) => (
        <Callout key={policy} tone={toneOf(word)} title={`${counted(items.length, 'step')} ${word} by ${policy}`}>
          <Some items={items} most={3} show={show} />
        </Callout>
      ))}
    </>
  );
}
