import { Empty, Filters } from '../../../render/page/blocks.tsx';
import { route } from '../../../render/page/route.ts';
import { HealthCell } from '../../../render/page/states.tsx';
import { type Columns, matchingRows, Table } from '../../../render/page/table.tsx';
import { ObjectPage } from './object.tsx';
import { ChangeCell, ObjectLink, type ObjectRow, objectRows, worstFirst } from './object-rows.tsx';
import type { View } from './view.ts';

const columns: Columns<ObjectRow> = {
  Object: ({ object }) => <ObjectLink of={object} id={object.id} />,
  Health: ({ health }) => <HealthCell {...health} />,
  Change: (row) => <ChangeCell {...row} />,
  Source: ({ object: { file, app, declaredBy, module } }) => (
    <span class="muted name">{[app && `App/${app}`, declaredBy ?? file, module].filter(Boolean).join(' · ')}</span>
  ),
};

export const objects: View<ObjectRow> = {
  id: 'objects',
  title: 'Objects',
  rows: ({ inventory, overview, plan }, query) =>
    inventory && matchingRows(objectRows(inventory, overview, plan), query, columns),
  Page({ known, rows }) {
    const { only, item } = route();
    if (item) {
      const row = objects.rows(known, undefined)?.find(({ object }) => object.id === item);
      return row ? <ObjectPage key={item} known={known} row={row} /> : <Empty title={`${item} is not managed`} />;
    }
    const having = (word: string): ObjectRow[] => rows.filter(({ words }) => words.includes(word));
    return (
      <>
        <Filters counts={worstFirst.map((word) => [word, having(word).length])} />
        <Table
          title="Managed objects"
          rows={only ? having(only) : rows}
          empty={<Empty title="Nothing is managed yet" />}
          columns={columns}
        />
      </>
    );
  },
};
