import type { VNode } from 'preact';
import { Badge } from '../../render/page/badge.tsx';
import { Brand, Callout } from '../../render/page/blocks.tsx';
import { addressOf, useSections } from '../../render/page/connection.ts';
import { query, useSearch } from '../../render/page/query.ts';
import { useRoute } from '../../render/page/route.ts';
import { FoundOutside, SearchBox } from '../../render/page/search.tsx';
import { start } from '../../render/page/start.ts';
import { type Columns, matchingRows, Table } from '../../render/page/table.tsx';
import { short } from '../../render/page/words.ts';
import { behindText, type FleetRow, remarkOn } from '../../state/fleet-row.ts';

const columns: Columns<FleetRow> = {
  Installation: ({ context, namespace, installation }) =>
    installation ? (
      <a href={addressOf('open', JSON.stringify([context, namespace, installation]))}>{installation}</a>
    ) : (
      <span class="muted">unknown</span>
    ),
  Context: ({ context }) => context,
  Revision: (row) =>
    row.revision && [
      <code key="id">{short(row.revision)}</code>,
      ' ',
      !!row.behind && <Badge key="behind" word={behindText(row)} tone="warn" />,
    ],
  Sync: ({ error, sync = 'unknown' }) => (error ? <Badge word="unreachable" tone="bad" /> : <Badge word={sync} />),
  Health: ({ health = 'unknown' }) => <Badge word={health} />,
  Remark: remarkOn,
};

function FleetPage(): VNode {
  useRoute();
  const outside = useSearch();
  const [{ rows = [], unanswered = 0 }, connection] = useSections<{ rows: FleetRow[]; unanswered: number }>();
  return (
    <>
      <header class="top">
        <div class="bar">
          <Brand />
          <span class="where">
            <b>All installations</b>
          </span>
          <span class={`pulse ${connection === 'live' ? 'good' : 'bad'}`}>
            {connection === 'live' ? 'Live' : 'Not live'}
          </span>
          <SearchBox label="Search" />
        </div>
      </header>
      <main>
        {connection === 'lost' && (
          <Callout tone="bad" title="The connection to trimtab ui is lost">
            This is what was last read.
          </Callout>
        )}
        <FoundOutside words={outside} />
        <Table
          title="Installations"
          aside={unanswered > 0 && `Contexts that have yet to answer: ${unanswered}`}
          rows={matchingRows(rows, query(), columns)}
          columns={columns}
          empty={<p class="muted">None has been found.</p>}
        />
      </main>
    </>
  );
}

start(() => <FleetPage />);
