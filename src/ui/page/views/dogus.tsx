import { Badge } from '../parts/badge.tsx';
import { matching } from '../parts/search.tsx';
import { Table } from '../parts/table.tsx';
import { HealthCell, Unreported } from './states.tsx';
import { reportOn, type View } from './view.ts';

type Row = {
  namespace: string;
  name: string;
  driver: string;
  /** Absent from a dogu that has left the set. */
  version?: string;
  installedVersion?: string;
};

export const dogus: View<Row> = {
  id: 'dogus',
  title: 'Dogus',
  declarations: ['DoguSet'],
  rows: ({ overview }, query) => matching((overview.facts?.dogus ?? []) as Row[], query, Object.values),
  Page: ({ known, rows }) => (
    <Table
      title="Dogus"
      rows={rows}
      empty={<Unreported />}
      columns={{
        Dogu: ({ name }) => <b>{name}</b>,
        Health(row) {
          const { state, reason } = reportOn(known, { kind: 'Dogu', ...row });
          return <HealthCell state={state} reason={reason === row.installedVersion ? undefined : reason} />;
        },
        Installed: ({ installedVersion }) => <code>{installedVersion ?? 'none'}</code>,
        Declared: ({ version, installedVersion }) =>
          version && version === installedVersion ? (
            <code>{version}</code>
          ) : (
            <Badge word={version ?? 'removed'} tone="warn" />
          ),
        Namespace: ({ namespace }) => namespace,
        Driver: ({ driver }) => driver,
      }}
    />
  ),
};
