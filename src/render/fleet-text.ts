import type { Colors } from 'picocolors/types';
import { behindText, type FleetRow, remarkOn } from '../state/fleet-row.ts';
import { printable, short, tinted } from './words.ts';

const headings = ['CONTEXT', 'INSTALLATION', 'REVISION', 'SYNC', 'HEALTH'];

function cellsOf(row: FleetRow): string[] {
  const { context, installation = '-', revision, sync = 'unknown', health = 'unknown', error } = row;
  const place = [revision ? short(revision) : '-', behindText(row) && `(${behindText(row)})`].join(' ').trim();
  return [context, installation, place, error ? 'unreachable' : sync, health].map(printable);
}

/** Gives a way to print rows that come later under the same headings. `contexts` are all that will come. */
export function fleetTable(
  contexts: string[],
  first: FleetRow[],
  colors: Colors,
): { heading: string; lineOf(row: FleetRow): string } {
  const samples = [headings, ...first.map(cellsOf), ...contexts.map((context) => cellsOf({ context, error: '.' }))];
  const widths = headings.map((_, column) => Math.max(...samples.map((cells) => cells[column]?.length ?? 0)));
  const padded = (cells: string[]): string[] => cells.map((cell, column) => cell.padEnd(widths[column] ?? 0));
  return {
    heading: colors.bold([...padded(headings), 'REMARK'].join('  ')),
    lineOf: (row) =>
      [
        ...padded(cellsOf(row)).map((cell, column) => (column > 2 ? tinted(cell, colors) : cell)),
        printable(remarkOn(row)).slice(0, 200),
      ]
        .join('  ')
        .trimEnd(),
  };
}
