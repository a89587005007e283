import type { ComponentChildren, VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { StepResult } from '../../../model/event.ts';
import { actions, type Consent } from '../../../model/plan.ts';
import { Card, Empty, Filters, Unmatched } from '../../../render/page/blocks.tsx';
import { pagesOf } from '../../../render/page/pages.tsx';
import { query } from '../../../render/page/query.ts';
import { linkWith, route } from '../../../render/page/route.ts';
import { matches } from '../../../render/page/search.tsx';
import { counted, figure } from '../../../render/page/words.ts';
import type { ShownPlan } from '../../../render/shown-plan.ts';
import { type Entry, entriesOf } from './entries.ts';
import { DependencyGraph } from './graph.tsx';
import { Remarks } from './remarks.tsx';
import { matchingSteps, StepRow, soughtIn } from './step.tsx';

/** With more steps than this, what is created starts folded: its content is what git says. */
const fewSteps = 5;

interface Props {
  plan: ShownPlan;
  results?: StepResult[];
  consent?: Consent;
  /** What stands above the plan. A search that finds only this leaves the steps as they are. */
  heading?: ComponentChildren;
}

export function PlanView({ plan, results, consent, heading }: Props): VNode {
  const [{ only, stage }, q] = [route(), query()];
  const entries = entriesOf(plan, results, consent);
  const counts = useMemo(() => countsOf(entries), [entries]);
  const found = useMemo(() => matchingSteps(entries, q), [entries, q]);
  const listed = found.length === 0 && heading && matches(heading, q) ? entries : found;
  const chosen = useMemo(() => {
    const fits = (entry: Entry): boolean =>
      (!only || wordsOf(entry).includes(only)) && (!stage || entry.stage === stage);
    return listed.filter(fits);
  }, [listed, only, stage]);
  const graph = <DependencyGraph key="graph" entries={chosen} />;
  const steps = entries.length > 0 && <Steps key="steps" entries={entries} chosen={chosen} />;
  return (
    <>
      <div class="totals">
        <Filters counts={counts} />
        <span class="muted">{figure(plan.unchanged)} unchanged</span>
        {entries.length > 0 && (
          <span class="muted digest" title={plan.digest}>
            Digest <code>{plan.digest.slice(0, 12)}</code>
          </span>
        )}
      </div>
      <Remarks plan={plan} entries={entries} />
      {/* What a search has found must not be pushed off the screen. */}
      {q ? [steps, graph] : [graph, steps]}
      {entries.length === 0 && plan.problems.length === 0 && <Empty title="No changes" />}
    </>
  );
}

const wordsOf = ({ step, flags }: Entry): string[] => [step.action, ...flags, ...(step.app ? [`App ${step.app}`] : [])];

function countsOf(entries: Entry[]): [string, number][] {
  const counts = new Map<string, number>(actions.map((action) => [action, 0]));
  for (const word of entries.flatMap(wordsOf)) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts];
}

function Steps({ entries, chosen }: { entries: Entry[]; chosen: Entry[] }): VNode {
  // A link may lead to a step that the filters leave out.
  const [{ step: linked }, q] = [route(), query()];
  const wanted = entries.find(({ step }) => step.id === linked);
  const listed = !wanted || chosen.includes(wanted) ? chosen : [wanted, ...chosen];
  const { shown, pager } = pagesOf('Steps', listed, wanted && listed.indexOf(wanted));
  const [pressed, setPressed] = useState<{ areOpen: boolean; q?: string }>();
  const standsOut = ({ step, flags }: Entry): boolean =>
    listed.length <= fewSteps ||
    flags.some((flag) => flag !== 'done') ||
    (step.action !== 'create' && step.diff !== '');
  // "Collapse all" holds only for the search during which it was pressed.
  const areOpen = pressed && (pressed.areOpen || pressed.q === q) ? pressed.areOpen : undefined;
  const startsOpen = (entry: Entry): boolean => areOpen ?? (standsOut(entry) || soughtIn(entry, q).length > 0);
  const aside = (
    <>
      {chosen.length < entries.length && (
        <a href={linkWith({ q: undefined, only: undefined, stage: undefined })}>
          {figure(chosen.length)} of {counted(entries.length, 'step')}: show all
        </a>
      )}
      <button type="button" onClick={() => setPressed({ areOpen: !areOpen, q })}>
        {areOpen ? 'Collapse all' : 'Expand all'}
      </button>
    </>
  );
  return (
    <Card title="Steps" aside={aside}>
      {shown.map((entry) => (
        <StepRow
          key={`${startsOpen(entry)} ${areOpen} ${entry.step.id}`}
          entry={entry}
          startsOpen={startsOpen(entry)}
        />
      ))}
      {shown.length === 0 && <Unmatched title="No step matches" />}
      {pager}
    </Card>
  );
}
