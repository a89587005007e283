import type { ComponentChildren, VNode } from 'preact';
import { Card, Unmatched } from './blocks.tsx';
import { pagesOf } from './pages.tsx';
import { query } from './query.ts';
import { route } from './route.ts';
import { matching } from './search.tsx';

/** By heading. On a narrow screen each row becomes a block, under its first cell. */
export type Columns<Row> = Record<string, (row: Row) => ComponentChildren>;

export function cellsOf<Row>(row: Row, columns: Columns<Row>): ComponentChildren {
  return Object.values(columns).map((cell) => [cell(row), ' ']);
}

/** The rows whose cells show every word of the query. */
export function matchingRows<Row extends object>(rows: Row[], words: string | undefined, columns: Columns<Row>): Row[] {
  return matching(rows, words, (row) => cellsOf(row, columns));
}

interface Props<Row> {
  title: string;
  aside?: ComponentChildren;
  rows: Row[];
  columns: Columns<Row>;
  /** What having no rows means, when no search or filter is the reason. */
  empty?: VNode;
}

export function Table<Row>({ title, aside, rows, columns, empty }: Props<Row>): VNode {
  const { shown, pager } = pagesOf(title, rows);
  const isNarrowed = query() || route().only;
  const cells = (row: Row): VNode[] =>
    Object.entries(columns).map(([heading, cell]) => (
      <td key={heading} data-heading={heading}>
        {cell(row)}
      </td>
    ));
  return (
    <Card title={title} aside={aside}>
      {rows.length === 0 && (isNarrowed ? <Unmatched /> : empty)}
      {rows.length > 0 && (
        <table>
          <thead>
            <tr>
              {Object.keys(columns).map((heading) => (
                <th key={heading} scope="col">
                  {heading}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map((row, index) => (
              <tr key={index}>{cells(row)}</tr>
            ))}
          </tbody>
        </table>
      )}
      {pager}
    </Card>
  );
}
