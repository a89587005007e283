import type { VNode } from 'preact';
import type { Coverage } from '../../../modules/node-policies/coverage.ts';
import { Badge } from '../parts/badge.tsx';
import { Some } from '../parts/blocks.tsx';
import { matching } from '../parts/search.tsx';
import { Table } from '../parts/table.tsx';
import { figure } from '../parts/words.ts';
import { Unreported } from './states.tsx';
import { reportOn, type View } from './view.ts';

type Facts = ReturnType<Coverage['facts']>;
type Row = Facts & { name: string };

export const nodePolicies: View<Row> = {
  id: 'nodes',
  title: 'Node policies',
  declarations: ['NodePolicy'],
  rows({ overview }, query) {
    const facts = (overview.facts?.['node-policies'] ?? {}) as Record<string, Facts>;
    const rows = Object.entries(facts).map(([name, coverage]) => ({ name, ...coverage }));
    return matching(rows, query, ({ name, unprotected }) => [name, Object.entries(unprotected)]);
  },
  Page: ({ known, rows }) => (
    <Table
      title="Cloud Armor coverage"
      rows={rows}
      empty={<Unreported />}
      columns={{
        NodePolicy: ({ name }) => <b>{name}</b>,
        Health: ({ name }) => <Badge word={reportOn(known, { kind: 'NodePolicy', name }).state} />,
        Protected: (row) => (
          <span class="badges">
            <progress aria-label="Protected nodes" max={row.matched || 1} value={row.protected} />
            {`${figure(row.protected)} of ${figure(row.matched)} nodes`}
          </span>
        ),
        'Not protected': ({ unprotected }) => Object.entries(unprotected).map(gap),
      }}
    />
  ),
};

function gap([reason, nodes]: [string, string[]]): VNode {
  return (
    <div key={reason}>
      <Badge word={reason.replaceAll('-', ' ')} tone="warn" />
      <Some items={nodes} show={(node) => node} />
    </div>
  );
}
