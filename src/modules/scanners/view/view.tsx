import type { VNode } from 'preact';
import type { HealthReport } from '../../../model/health.ts';
import { Badge } from '../../../render/page/badge.tsx';
import { Callout, Empty, Filters, Name, Some } from '../../../render/page/blocks.tsx';
import { useAnswer } from '../../../render/page/connection.ts';
import type { ModuleView, ViewState } from '../../../render/page/module-view.ts';
import { query } from '../../../render/page/query.ts';
import { linkWith, route } from '../../../render/page/route.ts';
import { matching } from '../../../render/page/search.tsx';
import { HealthCell, Unanswered } from '../../../render/page/states.tsx';
import { type Columns, cellsOf, matchingRows, Table } from '../../../render/page/table.tsx';
import { figure } from '../../../render/page/words.ts';
import { type Severity, severities, type Totals } from '../severity.ts';
import type { ScannedWorkload, ShownFinding } from './shown.ts';
import { sumOfTotals } from './totals.ts';

/** Null until every report has been listed. */
type Data = ScannedWorkload[] | null;

export const findings: ModuleView<ScannedWorkload, Data> = {
  id: 'findings',
  title: 'Findings',
  kinds: ['Scanners'],
  server: { section: 'findings', search: 'affected' },
  rows({ data, matches }, query) {
    if (!data) return undefined;
    const flawed = data.filter(({ totals }) => countOf(totals) > 0);
    if (!query?.trim()) return flawed;
    const found = new Set([...(matches ?? []), ...matchingRows(flawed, query, workloadColumns).map(({ id }) => id)]);
    return matches && flawed.filter(({ id }) => found.has(id));
  },
  Page({ state, rows }) {
    const { item } = route();
    const workload = state.data?.find(({ id }) => id === item);
    return workload ? <Workload {...workload} /> : <Workloads state={state} rows={rows} />;
  },
  tile(state) {
    if (!state.data?.length) return undefined;
    const { CRITICAL, HIGH, MEDIUM } = sumOfTotals(state.data);
    const tone = CRITICAL > 0 ? 'bad' : HIGH > 0 || scanGaps(state).length > 0 ? 'warn' : 'good';
    return { tone, value: `${figure(CRITICAL)} critical`, detail: `${figure(HIGH)} high, ${figure(MEDIUM)} medium` };
  },
};

const countOf = (totals: Totals): number => severities.reduce((sum, level) => sum + totals[level], 0);

function scanGaps({ overview: { reports = [] } }: ViewState<Data>): HealthReport[] {
  return reports.filter(({ kind, state }) => (kind === 'Scanners' || kind === 'Scan') && state !== 'healthy');
}

function worstFirst(left: ScannedWorkload, right: ScannedWorkload): number {
  const level = severities.find((one) => left.totals[one] !== right.totals[one]);
  return level ? right.totals[level] - left.totals[level] : left.id < right.id ? -1 : 1;
}

const count = (level: Severity) => (row: ScannedWorkload) =>
  row.totals[level] > 0 && <Badge word={level}>{figure(row.totals[level])}</Badge>;

const workloadColumns: Columns<ScannedWorkload> = {
  Workload: (row) => (
    <a href={linkWith({ view: 'findings', item: row.id })}>
      <Name of={row} />
    </a>
  ),
  ...Object.fromEntries(severities.map((level) => [level[0] + level.slice(1).toLowerCase(), count(level)])),
  Scanners: ({ scanners }) => <span class="muted">{scanners.join(', ')}</span>,
};

function Workloads({ state, rows }: { state: ViewState<Data>; rows: ScannedWorkload[] }): VNode {
  const only = route().only as Severity | undefined;
  const scanned = state.data?.length ?? 0;
  const gaps = scanGaps(state);
  return (
    <>
      <Filters counts={Object.entries(sumOfTotals(rows))} />
      {gaps.length > 0 && (
        <Callout tone="warn" title="These findings may be incomplete">
          <Some items={gaps} most={3} show={(gap) => <HealthCell {...gap} />} />
        </Callout>
      )}
      <Table
        title="Findings by workload"
        aside={`${figure(scanned)} scanned`}
        rows={rows.filter(({ totals }) => !only || totals[only] > 0).sort(worstFirst)}
        empty={<Empty title={scanned > 0 ? 'No findings' : 'Nothing has been scanned yet'} />}
        columns={workloadColumns}
      />
    </>
  );
}

const findingColumns: Columns<ShownFinding> = {
  Finding: ({ id, title }) => (
    <>
      <b>{id}</b>
      <div class="muted">{title}</div>
    </>
  ),
  Severity: ({ severity }) => <Badge word={severity}>{severity.toLowerCase()}</Badge>,
  Where: ({ place, container, image }) => (
    <div>
      {place}
      {container && <div class="muted">{`${container} · ${image}`}</div>}
    </div>
  ),
  Remedy: ({ remedy }) => remedy,
};

function Workload(workload: ScannedWorkload): VNode {
  const [{ only }, q] = [route(), query()];
  const { value, error } = useAnswer<ShownFinding[]>('findings', workload.id, workload.version);
  if (!value) return <Unanswered error={error} />;
  const chosen = value.filter(({ severity }) => !only || severity === only);
  const total = countOf(workload.totals);
  return (
    <>
      <h1>
        <a href={linkWith({ item: undefined })}>Findings</a> / <Name of={workload} />
      </h1>
      <Filters counts={Object.entries(workload.totals)} />
      <Table
        title="Findings"
        aside={value.length < total && `The reports list the ${figure(value.length)} most severe of ${figure(total)}`}
        rows={matching(chosen, q, (finding) => [
          `${workload.id} ${workload.scanners} `,
          cellsOf(finding, findingColumns),
        ])}
        empty={<Empty title="No findings" />}
        columns={findingColumns}
      />
    </>
  );
}
