import type { VNode } from 'preact';
import { Empty } from '../parts/blocks.tsx';
import { linkTo, route } from '../parts/route.ts';
import { figure } from '../parts/words.ts';
import { dogus } from './dogus.tsx';
import { findings } from './findings.tsx';
import { history } from './history.tsx';
import { nodePolicies } from './node-policies.tsx';
import { objects } from './objects.tsx';
import { pending } from './pending.tsx';
import { Unanswered } from './states.tsx';
import { Summary } from './summary.tsx';
import type { Known, View } from './view.ts';
import { webhooks } from './webhooks.tsx';

const views: View[] = [pending, objects, history, findings, nodePolicies, webhooks, dogus];

export interface Tab {
  view: View;
  rows: unknown[] | undefined;
}

export function tabsOf(known: Known, query: string | undefined): Tab[] {
  const isOfUse = ({ declarations }: View): boolean =>
    declarations?.some((kind) => known.inventory?.declared.includes(kind)) ?? true;
  return views.filter(isOfUse).map((view) => ({ view, rows: view.rows(known, query) }));
}

/** A search goes along from tab to tab, and each shows how much of it matches. */
export function TabBar({ tabs }: { tabs: Tab[] }): VNode {
  const { view: current, q } = route();
  return (
    <nav class="tabs" aria-label="Views">
      <a href={linkTo({ q })} aria-current={!current && 'page'}>
        Overview
      </a>
      {tabs.map(({ view: { id, title }, rows }) => (
        <a key={id} href={linkTo({ view: id, q })} aria-current={current === id && 'page'}>
          {title} {rows && (q || rows.length > 0) && <span class="count">{figure(rows.length)}</span>}
        </a>
      ))}
    </nav>
  );
}

export function TabContent({ known, tabs }: { known: Known; tabs: Tab[] }): VNode {
  const { view: current, q } = route();
  const pageOf = ({ view, rows }: Tab): VNode =>
    rows ? <view.Page key={view.id} known={known} rows={rows} /> : <Unanswered key={view.id} />;
  const tab = tabs.find(({ view }) => view.id === current);
  if (tab) return pageOf(tab);
  if (!q?.trim()) return <Summary known={known} />;

  const found = tabs.filter(({ rows }) => rows?.length);
  if (found.length > 0) return <>{found.map(pageOf)}</>;
  return tabs.every(({ rows }) => rows) ? <Empty title="Nothing matches" /> : <Unanswered />;
}
