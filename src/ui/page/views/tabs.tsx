import type { VNode } from 'preact';
import { Unmatched } from '../../../render/page/blocks.tsx';
import { query } from '../../../render/page/query.ts';
import { linkTo, route } from '../../../render/page/route.ts';
import { Unanswered } from '../../../render/page/states.tsx';
import { figure } from '../../../render/page/words.ts';
import { history } from './history.tsx';
import { objects } from './objects.tsx';
import { pending } from './pending.tsx';
import { Summary, summaryMatches } from './summary.tsx';
import type { Known, View } from './view.ts';

const views: View[] = [pending, objects, history];

export interface Tab {
  id: string;
  title: string;
  rows: unknown[] | undefined;
  page(rows: unknown[]): VNode;
}

export function tabsOf(known: Known, words: string | undefined): Tab[] {
  const builtIn = views.map(
    ({ id, title, rows, Page }): Tab => ({
      id,
      title,
      rows: rows(known, words),
      page: (shown) => <Page key={id} known={known} rows={shown} />,
    }),
  );
  const ofModules = known.modules
    .filter(({ view }) => view.kinds.some((kind) => known.inventory?.declared.includes(kind)))
    .map(
      ({ view: { id, title, rows, Page }, state }): Tab => ({
        id,
        title,
        rows: rows(state, words),
        page: (shown) => <Page key={id} state={state} rows={shown} />,
      }),
    );
  return [...builtIn, ...ofModules];
}

/** A search goes along from tab to tab, and each shows how much of it matches. */
export function TabBar({ tabs }: { tabs: Tab[] }): VNode {
  const { view: current, q } = route();
  return (
    <nav class="tabs" aria-label="Views">
      <a href={linkTo({ q })} aria-current={!current && 'page'}>
        Overview
      </a>
      {tabs.map(({ id, title, rows }) => (
        <a key={id} href={linkTo({ view: id, q })} aria-current={current === id && 'page'}>
          {title} {rows && (q || rows.length > 0) && <span class="count">{figure(rows.length)}</span>}
        </a>
      ))}
    </nav>
  );
}

export function TabContent({ known, tabs }: { known: Known; tabs: Tab[] }): VNode {
  const [{ view: current, item }, q] = [route(), query()];
  const pageOf = ({ id, rows, page }: Tab): VNode => (rows ? page(rows) : <Unanswered key={id} />);
  const tab = tabs.find(({ id }) => id === current);
  // An opened object or sync does not wait for the list that it is from.
  if (tab) return item && known.inventory ? tab.page(tab.rows ?? []) : pageOf(tab);
  if (!q?.trim()) return <Summary known={known} />;

  const found = [...summaryMatches(known, q), ...tabs.filter(({ rows }) => rows?.length).map(pageOf)];
  if (found.length > 0) return <>{found}</>;
  return tabs.every(({ rows }) => rows) ? <Unmatched /> : <Unanswered />;
}
