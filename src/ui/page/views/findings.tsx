import type { VNode } from 'preact';
import type { HealthReport } from '../../../model/health.ts';
import { type Severity, severities, type Totals } from '../../../modules/scanners/severity.ts';
import type { ScannedWorkload, ShownFinding } from '../../sections.ts';
import { sumOfTotals } from '../../totals.ts';
import { useAnswer } from '../connection.ts';
import { Badge } from '../parts/badge.tsx';
import { Callout, Empty, Filters, Name, Some } from '../parts/blocks.tsx';
import { linkWith, route } from '../parts/route.ts';
import { matching } from '../parts/search.tsx';
import { Table } from '../parts/table.tsx';
import { figure } from '../parts/words.ts';
import { HealthCell, Unanswered } from './states.tsx';
import type { Known, View } from './view.ts';

export const findings: View<ScannedWorkload> = {
  id: 'findings',
  title: 'Findings',
  declarations: ['Scanners'],
  rows({ findings, affected }, query) {
    if (!findings) return undefined;
    const flawed = findings.filter(({ totals }) => countOf(totals) > 0);
    if (!query?.trim()) return flawed;
    const found = new Set(affected);
    return affected && flawed.filter(({ id }) => found.has(id));
  },
  Page({ known, rows }) {
    const { item } = route();
    const workload = known.findings?.find(({ id }) => id === item);
    return workload ? <Workload {...workload} /> : <Workloads known={known} rows={rows} />;
  },
};

const countOf = (totals: Totals): number => severities.reduce((sum, level) => sum + totals[level], 0);

export function scanGaps({ overview: { reports = [] } }: Known): HealthReport[] {
  return reports.filter(({ kind, state }) => (kind === 'Scanners' || kind === 'Scan') && state !== 'healthy');
}

function worstFirst(left: ScannedWorkload, right: ScannedWorkload): number {
  const level = severities.find((one) => left.totals[one] !== right.totals[one]);
  return level ? right.totals[level] - left.totals[level] : left.id < right.id ? -1 : 1;
}

function Workloads({ known, rows }: { known: Known; rows: ScannedWorkload[] }): VNode {
  const only = route().only as Severity | undefined;
  const scanned = known.findings?.length ?? 0;
  const gaps = scanGaps(known);
  const count = (level: Severity) => (row: ScannedWorkload) =>
    row.totals[level] > 0 && <Badge word={level}>{figure(row.totals[level])}</Badge>;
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
        columns={{
          Workload: (row) => (
            <a href={linkWith({ view: 'findings', item: row.id })}>
              <Name of={row} />
            </a>
          ),
          ...Object.fromEntries(severities.map((level) => [level[0] + level.slice(1).toLowerCase(), count(level)])),
          Scanners: ({ scanners }) => <span class="muted">{scanners.join(', ')}</span>,
        }}
      />
    </>
  );
}

function Workload(workload: ScannedWorkload): VNode {
  const { q, only } = route();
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
        rows={matching(chosen, q, (finding) => [workload.id, ...Object.values(finding)])}
        empty={<Empty title="No findings" />}
        columns={{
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
        }}
      />
    </>
  );
}
