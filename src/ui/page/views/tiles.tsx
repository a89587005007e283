import type { ComponentChildren, VNode } from 'preact';
import { sumOfTotals } from '../../totals.ts';
import { type Tone, toneOf } from '../parts/badge.tsx';
import { linkTo } from '../parts/route.ts';
import { counted, figure, fromNow, short } from '../parts/words.ts';
import { dogus } from './dogus.tsx';
import { scanGaps } from './findings.tsx';
import { nodePolicies } from './node-policies.tsx';
import { type Known, reportOn } from './view.ts';
import { webhooks } from './webhooks.tsx';

interface Tile {
  view: string;
  label: string;
  tone: Tone;
  value: string;
  detail: ComponentChildren;
}

/** One figure for each part of the installation that there is. */
export function Tiles({ known }: { known: Known }): VNode {
  const tiles = [syncTile, healthTile, findingsTile, nodesTile, webhooksTile, dogusTile].flatMap(
    (tileOf) => tileOf(known) ?? [],
  );
  return (
    <div class="tiles">
      {tiles.map(({ view, label, tone, value, detail }) => (
        <a key={label} class={`tile ${tone}`} href={linkTo({ view })}>
          <span class="muted">{label}</span>
          <strong>{value}</strong>
          <small>{detail}</small>
        </a>
      ))}
    </div>
  );
}

/** What a stopped agent last said is no longer known to be so. */
export const syncOf = ({ overview: { leader, sync } }: Known): string => (leader && sync) || 'unknown';

function syncTile(known: Known): Tile {
  const { revision, pending } = known.overview;
  const value = syncOf(known);
  const detail = revision ? `at ${short(revision)}` : 'no revision reported';
  return { view: pending ? 'plan' : 'history', label: 'Sync', tone: toneOf(value), value, detail };
}

function healthTile({ overview: { health = 'unknown' }, inventory }: Known): Tile {
  const detail = inventory && counted(inventory.objects.length, 'object');
  return { view: 'objects', label: 'Health', tone: toneOf(health), value: health, detail };
}

function findingsTile(known: Known): Tile | undefined {
  const { findings } = known;
  if (!findings?.length) return undefined;
  const { CRITICAL, HIGH, MEDIUM } = sumOfTotals(findings);
  const tone = CRITICAL > 0 ? 'bad' : HIGH > 0 || scanGaps(known).length > 0 ? 'warn' : 'good';
  const detail = `${figure(HIGH)} high, ${figure(MEDIUM)} medium`;
  return { view: 'findings', label: 'Findings', tone, value: `${figure(CRITICAL)} critical`, detail };
}

function nodesTile(known: Known): Tile | undefined {
  const rows = nodePolicies.rows(known, undefined) ?? [];
  const sum = (field: 'matched' | 'protected'): number => rows.reduce((total, row) => total + row[field], 0);
  return moduleTile(
    rows.map(({ name }) => reportOn(known, { kind: 'NodePolicy', name })),
    {
      view: 'nodes',
      label: 'Node policies',
      value: `${sum('protected')} of ${sum('matched')}`,
      detail: 'nodes protected',
    },
  );
}

function webhooksTile(known: Known): Tile | undefined {
  const rows = webhooks.rows(known, undefined) ?? [];
  const [first] = rows.flatMap(({ certificate }) => certificate.notAfter ?? []).sort();
  const detail = first ? `next expiry ${fromNow(first)}` : 'healthy';
  return moduleTile(
    rows.map((row) => reportOn(known, row)),
    { view: 'webhooks', label: 'Webhooks', detail },
  );
}

function dogusTile(known: Known): Tile | undefined {
  const reports = (dogus.rows(known, undefined) ?? []).map((row) => reportOn(known, { kind: 'Dogu', ...row }));
  return moduleTile(reports, { view: 'dogus', label: 'Dogus', detail: 'healthy' });
}

/** It takes the colour of the worst report, and by default says how many are healthy. */
function moduleTile(
  reports: { state: string }[],
  tile: Omit<Tile, 'tone' | 'value'> & Partial<Tile>,
): Tile | undefined {
  const count = (wanted: string): number => reports.filter(({ state }) => state === wanted).length;
  const worst = ['failed', 'unknown', 'progressing', 'healthy'].find(count);
  if (worst && count('unknown') === reports.length) return { ...tile, tone: 'plain', value: 'unknown', detail: '' };
  return worst ? { tone: toneOf(worst), value: `${count('healthy')} of ${reports.length}`, ...tile } : undefined;
}
