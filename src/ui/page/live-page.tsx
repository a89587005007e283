import type { VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { groupBy } from '../../model/group-by.ts';
import { moduleViews } from '../../modules/views.ts';
import { Badge } from '../../render/page/badge.tsx';
import { Brand, Callout } from '../../render/page/blocks.tsx';
import { type Connection, useAnswer, useSections } from '../../render/page/connection.ts';
import { query, useSearch } from '../../render/page/query.ts';
import { useRoute } from '../../render/page/route.ts';
import { FoundOutside, SearchBox } from '../../render/page/search.tsx';
import { start } from '../../render/page/start.ts';
import { Unanswered } from '../../render/page/states.tsx';
import type { PageData, Sections, SyncMatch } from '../sections.ts';
import { TabBar, TabContent, tabsOf } from './views/tabs.tsx';
import { syncOf } from './views/tiles.tsx';

function LivePage({ pageData }: { pageData: PageData }): VNode {
  const { view, item, step } = useRoute();
  const outside = useSearch();
  const q = query();
  const [sections, connection] = useSections<Sections & Record<string, unknown>>();
  // The list of views is constant, so every render calls the same hooks.
  const searches = moduleViews.map(({ server }) =>
    useAnswer<string[]>(server?.search ?? '', server?.search && q?.trim(), server && sections[server.section]),
  );
  const syncMatches = useAnswer<SyncMatch[]>('syncs', q?.trim(), sections.history);
  const known = useMemo(() => {
    const { overview } = sections;
    if (!overview) return undefined;
    const modules = moduleViews.map((view, index) => ({
      view,
      state: { overview, data: view.server && sections[view.server.section], matches: searches[index]?.value },
    }));
    return { ...sections, overview, pageData, syncMatches, modules };
  }, [sections, pageData, syncMatches.value, syncMatches.error, ...searches.map(({ value }) => value)]);
  const tabs = useMemo(() => (known ? tabsOf(known, q) : []), [known, q]);
  const main = useRef<HTMLElement>(null);
  useClock();
  useEffect(() => {
    if (!step) scrollTo(0, 0);
  }, [view, item]);

  const isCurrent = connection === 'live' && !sections.outage && !sections.failures?.overview;
  return (
    <>
      <button type="button" class="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <header class="top">
        <div class="bar">
          <Brand />
          <span class="where" role="status">
            <b>{pageData.installation}</b>
            {known && isCurrent && (
              <>
                <State of="sync" word={syncOf(known)} />
                <State of="health" word={known.overview.health ?? 'unknown'} />
              </>
            )}
          </span>
          <span class={`pulse ${isCurrent ? 'good' : connection === 'connecting' ? 'plain' : 'bad'}`}>
            {isCurrent ? 'Live' : 'Not live'}
          </span>
          <SearchBox label="Search" />
        </div>
        <TabBar tabs={tabs} />
      </header>
      <main ref={main} tabIndex={-1}>
        <StalenessWarnings connection={connection} {...sections} />
        {connection === 'live' &&
          moduleViews.map(({ id, server }, index) => {
            const error = searches[index]?.error;
            return error && <Callout key={id} tone="bad" title={`Cannot search the ${server?.section}. ${error}`} />;
          })}
        {connection === 'live' && syncMatches.error && (
          <Callout tone="bad" title={`Cannot search the history. ${syncMatches.error}`} />
        )}
        <FoundOutside words={outside} />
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
function StalenessWarnings({
  connection,
  failures = {},
  overview,
  outage,
}: Partial<Sections> & { connection: Connection }): VNode {
  if (connection === 'lost') {
    return (
      <Callout tone="bad" title="The connection to trimtab ui is lost">
        This is what was last read. If the command has ended, run it again and open the new address.
      </Callout>
    );
  }
  if (outage) {
    return (
      <Callout tone="bad" title="The cluster does not answer">
        <span>
          {outage.message} What is shown is from its last answer, at {new Date(outage.since).toLocaleTimeString()}.
        </span>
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

start((pageData: PageData) => <LivePage pageData={pageData} />);
