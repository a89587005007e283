import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Finding } from '../../../model/plan.ts';
import { Badge, Mark } from '../../../render/page/badge.tsx';
import { Name, Some } from '../../../render/page/blocks.tsx';
import { missingFrom, wordsIn } from '../../../render/page/excerpt.ts';
import { query } from '../../../render/page/query.ts';
import { remembering } from '../../../render/page/remember.ts';
import { linkWith, route } from '../../../render/page/route.ts';
import { matching } from '../../../render/page/search.tsx';
import { textOf } from '../../../render/page/text-of.ts';
import { alsoDeletesText } from '../../../render/words.ts';
import { Diff } from './diff.tsx';
import type { Entry, Link } from './entries.ts';

function contentOf(entry: Entry): ComponentChildren {
  return [<Heading key="heading" {...entry} />, <Notes key="notes" {...entry} />, entry.step.diff];
}

/** `matching` keeps one text for each item of a list, so a second text needs a second list. */
const copyOf = remembering((entries: Entry[]) => [...entries]);

/** A step is found as itself first. Only if none is do the links between steps count. */
export function matchingSteps(entries: Entry[], words: string | undefined): Entry[] {
  const found = matching(entries, words, (entry) => contentOf({ ...entry, needs: [], neededBy: [] }));
  return found.length > 0 ? found : matching(copyOf(entries), words, contentOf);
}

/** The words of the search that only the opened step can show. */
export function soughtIn(entry: Entry, words: string | undefined): string[] {
  return words ? missingFrom(textOf(<Heading {...entry} />), wordsIn(words)) : [];
}

export function StepRow({ entry, startsOpen }: { entry: Entry; startsOpen: boolean }): VNode {
  const { diff, id } = entry.step;
  const isChosen = route().step === id;
  const [isOpen, setOpen] = useState(startsOpen || isChosen);
  const heading = useRef<HTMLElement>(null);
  useEffect(() => {
    if (!isChosen) return;
    setOpen(true);
    heading.current?.focus({ preventScroll: true });
    heading.current?.scrollIntoView({ block: 'center' });
  }, [isChosen]);
  return (
    <details class="step" open={isOpen} aria-current={isChosen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary ref={heading}>
        <Heading {...entry} />
      </summary>
      {isOpen && (
        <div class="body">
          <Notes {...entry} />
          {diff && <Diff text={diff} sought={soughtIn(entry, query())} />}
        </div>
      )}
    </details>
  );
}

function Heading({ step: { action, target, summary, app, group, source }, flags }: Entry): VNode {
  const remark = [app && `App ${app}`, group, summary].filter(Boolean).join(': ');
  return (
    <>
      <Mark action={action} />
      <span class="headline">
        <Name of={target} />
        {remark && <span class="muted">{remark}</span>}
        {flags.map((flag) => (
          <Badge key={flag} word={flag} />
        ))}
      </span>
      {source && <code class="source">{source}</code>}
    </>
  );
}

function Notes({ step, verdicts, result, wait, needs, neededBy }: Entry): VNode {
  const { risks, driftBy, findings, awaits = [] } = step;
  const { more, unlistedKinds } = step.alsoDeletes ?? {};
  const note = (label: ComponentChildren, content: ComponentChildren): VNode => (
    <>
      <dt>{label}</dt>
      <dd>{content}</dd>
    </>
  );
  const list = <Item,>(label: string, items: Item[], show: (item: Item) => VNode): VNode | false =>
    items.length > 0 && note(label, <Some items={items} most={4} show={show} />);
  return (
    <dl class="notes">
      {result?.message && note(<Badge word={result.outcome} />, result.message)}
      {wait && note(<Badge word="waiting" />, wait)}
      {verdicts.map(({ word, policy, message }) =>
        note(
          <Badge word={word} />,
          <>
            <b>{policy}</b> {message}
          </>,
        ),
      )}
      {risks.map(({ type, detail }) => note(<Badge word={type} />, detail))}
      {list('Also deletes', step.alsoDeletes?.objects ?? [], (object) => (
        <Name of={object} />
      ))}
      {more && note('Not listed', `${more} more objects are deleted with it.`)}
      {unlistedKinds && note('Not read', alsoDeletesText({ objects: [], unlistedKinds }))}
      {driftBy && note('Changed by', driftBy.join(', '))}
      {step.unvalidated && note('Not validated', 'The server can judge it only after the steps that it needs.')}
      {list('New findings', findings?.added ?? [], findingLine)}
      {list('Fixes', findings?.removed ?? [], findingLine)}
      {list('Needs', needs, linkLine)}
      {list('Waits for', awaits, ({ target, gate }) => (
        <>
          <Name of={target} /> <span class="muted">· {gate}</span>
        </>
      ))}
      {list('Needed by', neededBy, linkLine)}
    </dl>
  );
}

export function StepLink({ step }: Pick<Entry, 'step'>): VNode {
  return (
    <a href={linkWith({ step: step.id })}>
      <Name of={step.target} />
    </a>
  );
}

function linkLine({ entry: { step }, gate }: Link): VNode {
  return (
    <>
      <StepLink step={step} /> <span class="muted">· {[step.summary, gate].filter(Boolean).join(' · ')}</span>
    </>
  );
}

function findingLine({ severity, id, subject, title }: Finding): VNode {
  return (
    <>
      <Badge word={severity} /> <b>{id}</b> in {subject}: {title}
    </>
  );
}
