import type { VNode } from 'preact';
import { Badge } from '../../../render/page/badge.tsx';
import { Filters } from '../../../render/page/blocks.tsx';
import { type ModuleView, reportOn, tileOfReports, type ViewState } from '../../../render/page/module-view.ts';
import { query } from '../../../render/page/query.ts';
import { remembering } from '../../../render/page/remember.ts';
import { route } from '../../../render/page/route.ts';
import { Unreported } from '../../../render/page/states.tsx';
import { type Columns, matchingRows, Table } from '../../../render/page/table.tsx';
import { figure } from '../../../render/page/words.ts';
import { reasons } from '../reasons.ts';
import { type NodeRow, nodeRows, type PolicyRow, policyRows, standings } from './rows.ts';

const nodesIn = remembering(nodeRows);

const policyColumns = (state: ViewState): Columns<PolicyRow> => ({
  NodePolicy: ({ name }) => <b>{name}</b>,
  Health: ({ name }) => <Badge word={reportOn(state, { kind: 'NodePolicy', name }).state} />,
  Protected: (row) => <Protected {...row} />,
});

const nodeColumns: Columns<NodeRow> = {
  Node: ({ node }) => <b>{node}</b>,
  Protection: ({ standing, reason }) => (
    <>
      <Badge word={standing} /> {reason && <span class="muted">{reasons[reason]}</span>}
    </>
  ),
  'Security policy': ({ policies }) =>
    policies.map((path) => (
      <div key={path}>
        <code class="name">{path}</code>
      </div>
    )),
  NodePolicy: ({ declarations }) => declarations.join(', '),
};

export const nodePolicies: ModuleView<PolicyRow | NodeRow> = {
  id: 'nodes',
  title: 'Node policies',
  kinds: ['NodePolicy'],
  rows(state, query) {
    const nodes = matchingRows(nodesIn(state.overview), query, nodeColumns);
    return nodes.length > 0 ? nodes : matchingRows(policyRows(state.overview), query, policyColumns(state));
  },
  Page({ state, rows }) {
    const [{ only }, q] = [route(), query()];
    const nodes = rows.filter((row) => 'node' in row);
    const having = (word: string): NodeRow[] => nodes.filter(({ standing }) => standing === word);
    const policies = matchingRows(policyRows(state.overview), q, policyColumns(state));
    return (
      <>
        {(policies.length > 0 || nodes.length === 0) && (
          <Table title="Cloud Armor coverage" rows={policies} empty={<Unreported />} columns={policyColumns(state)} />
        )}
        <Filters counts={standings.map((word) => [word, having(word).length])} />
        {nodes.length > 0 && <Table title="Nodes" rows={only ? having(only) : nodes} columns={nodeColumns} />}
      </>
    );
  },
  tile(state) {
    const policies = policyRows(state.overview);
    const sum = (field: 'matched' | 'protected' | 'unknown'): number =>
      policies.reduce((total, row) => total + row[field], 0);
    const reports = policies.map(({ name }) => reportOn(state, { kind: 'NodePolicy', name }));
    const of = (field: 'protected' | 'unknown'): string => `${figure(sum(field))} of ${figure(sum('matched'))}`;
    return tileOfReports(
      reports,
      sum('unknown') > 0
        ? { value: 'unknown', detail: `for ${of('unknown')} nodes` }
        : { value: of('protected'), detail: 'nodes protected' },
    );
  },
};

function Protected({ matched, protected: known, unknown }: PolicyRow): VNode {
  if (unknown > 0 && known === 0) return <span>{`unknown for ${figure(unknown)} of ${figure(matched)} nodes`}</span>;
  return (
    <span class="badges">
      <progress aria-label="Protected nodes" max={matched || 1} value={known} />
      {`${figure(known)} of ${figure(matched)} nodes${unknown > 0 ? `, unknown for ${figure(unknown)}` : ''}`}
    </span>
  );
}
