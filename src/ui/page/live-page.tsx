import type { VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { groupBy } from '../../model/group-by.ts';
import type { Sections, Site } from '../sections.ts';
import { type Connection, useAnswer, useSections } from './connection.ts';
import { Badge } from './parts/badge.tsx';
import { Brand, Callout } from './parts/blocks.tsx';
import { useRoute } from './parts/route.ts';
import { SearchBox } from './parts/search.tsx';
import { start } from './parts/start.ts';
import { Unanswered } from './views/states.tsx';
import { TabBar, TabContent, tabsOf } from './views/tabs.tsx';
import { syncOf } from './views/tiles.tsx';

function LivePage({ site }: { site: Site }): VNode {
  const { view, item, step, q } = useRoute();
  const [sections, connection] = useSections();
  const { value, error } = useAnswer<string[]>('affected', q?.trim(), sections.findings);
  const known = useMemo(
    () => sections.overview && { ...sections, overview: sections.overview, site, affected: value },
    [sections, site, value],
  );
  const tabs = useMemo(() => (known ? tabsOf(known, q) : []), [known, q]);
  const main = useRef<HTMLElement>(null);
  useClock();
  useEffect(() => {
    if (!step) scrollTo(0, 0);
  }, [view, item]);

  const isCurrent = connection === 'live' && !sections.failures?.overview;
  return (
    <>
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <header class="top">
        <div class="bar">
          <Brand />
          <span class="where" role="status">
            <b>{site.installation}</b>
            {known && isCurrent && (
              <>
                <State of="sync" word={syncOf(known)} />
                <State of="health" word={known.overview.health ?? 'unknown'} />
              </>
            )}
          </span>
          <span class={`pulse ${isCurrent ? 'good' : 'plain'}`}>{isCurrent ? 'Live' : 'Not live'}</span>
          <SearchBox label="Search" />
        </div>
        <TabBar tabs={tabs} />
      </header>
      <main ref={main} tabIndex={-1}>
        <Doubts connection={connection} {...sections} />
        {error && connection === 'live' && <Callout tone="bad" title={`Cannot search the findings. ${error}`} />}
        {known ? <TabContent known={known} tabs={tabs} /> : <Unanswered />}
      </main>
    </>
  );
}

/** Two of the words can be said of sync and of health alike. */
function State({ of, word }: { of: string; word: string }): VNode {
  return <Badge word={word}>{word === 'failed' || word === 'unknown' ? `${of} ${word}` : word}</Badge>;
}

/** Renders again now and then, so that "2 minutes ago" stays true. */
function useClock(): void {
  const [, setNow] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 30_000);
    return () => clearInterval(timer);
  }, []);
}

/** Why what follows may be out of date. */
function Doubts({ connection, failures = {}, overview }: Partial<Sections> & { connection: Connection }): VNode {
  if (connection === 'lost') {
    return (
      <Callout tone="bad" title="The connection to trimtab ui is lost">
        This is what was last read. If the command has ended, run it again and open the new address.
      </Callout>
    );
  }
  const byMessage = groupBy(Object.entries(failures), ([, message]) => message);
  return (
    <>
      {[...byMessage].map(([message, failed]) => (
        <Callout key={message} tone="bad" title={`Cannot read the ${failed.map(([name]) => name).join(', ')}`}>
          {message} What is shown may be out of date.
        </Callout>
      ))}
      {overview && !overview.leader && (
        <Callout tone="warn" title="No agent is running">
          {overview.sync ? 'This is its last report.' : 'Sync state and health are known only while one runs.'}
        </Callout>
      )}
    </>
  );
}

start((site: Site) => <LivePage site={site} />);
