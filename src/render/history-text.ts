import type { Colors } from 'picocolors/types';
import { describeCommit } from '../model/commit.ts';
import { type HistoryEntry, outcomeWord, resultsOf, type SyncSummary } from '../state/history-entry.ts';
import { reportLines } from './health-text.ts';
import { renderStepsText } from './plan-text.ts';
import { time, totalsText } from './status-text.ts';
import { printable, short, tinted } from './words.ts';

const consentText = ({ consent }: SyncSummary): string | undefined =>
  consent && `${consent.by}${consent.reason ? `: ${consent.reason}` : ''}`;

function authorsOf(sync: SyncSummary): string {
  const { by, command, consent } = sync;
  return by + (command?.reason ? `: ${command.reason}` : '') + (consent ? `, allowed by ${consentText(sync)}` : '');
}

function commitText({ commit, commits }: SyncSummary): string {
  if (!commit) return '';
  // The id has a column of its own.
  return describeCommit({ ...commit, id: '' }) + (commits ? `, and ${commits - 1} more` : '');
}

function appsText({ apps = [], command }: SyncSummary): string {
  const names = command?.app ? [command.app] : apps;
  return names.length > 0 ? `(${names.slice(0, 3).join(', ')}${names.length > 3 ? ', …' : ''})` : '';
}

export function renderHistoryText(syncs: SyncSummary[], colors: Colors): string {
  const header = ['#', 'STARTED', 'REVISION', 'CAUSE', 'OUTCOME', 'HEALTH', 'STEPS', 'BY', 'COMMIT'];
  const rows = syncs.map((sync) =>
    [
      String(sync.number),
      time(sync.startedAt),
      short(sync.revision) + (sync.dirty ? '+' : ''),
      sync.causes.join(', '),
      outcomeWord(sync),
      sync.health ?? '-',
      [sync.command ? '-' : totalsText(sync.totals), appsText(sync)].filter(Boolean).join(' '),
      authorsOf(sync),
      commitText(sync),
    ].map(printable),
  );
  const widths = header.map((title, column) => Math.max(title.length, ...rows.map((row) => row[column]?.length ?? 0)));
  const line = (row: string[]): string =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd();
  return `${[colors.bold(line(header)), ...rows.map(line)].join('\n')}\n`;
}

export function renderSyncText(entry: HistoryEntry, colors: Colors): string {
  const { number, startedAt, seconds, revision, dirty, commit, earlierCommits = [], command, health, plan } = entry;
  const field = (name: string, value: string | undefined): string[] => (value ? [name.padEnd(12) + value] : []);
  const head = revision ? [{ id: revision, ...commit, dirty: dirty || undefined }] : [];
  const fields = [
    field(command ? 'Command' : 'Sync', `${number}, ${tinted(outcomeWord(entry), colors)}`),
    field('Started', printable(`${time(startedAt)} by ${entry.by}${command ? '' : `; took ${seconds.toFixed(1)} s`}`)),
    field('Reason', command?.reason && printable(command.reason)),
    [...head, ...earlierCommits].flatMap((one, index) => field(index ? '' : 'Commit', printable(describeCommit(one)))),
    field('Allowed by', printable(consentText(entry) ?? '')),
    field('Steps', command ? undefined : totalsText(entry.totals)),
    field('Apps', command?.app ?? entry.apps?.join(', ')),
    field('Health', health && tinted(health, colors)),
  ];
  const results = resultsOf(entry);
  const planned = new Set(plan.steps.map(({ id }) => id));
  const others = results
    .filter(({ step }) => !planned.has(step))
    .map(({ step, outcome, message }) => `${tinted(outcome, colors)} ${printable(`${step}: ${message}`)}`);
  const sections = [
    fields.flat().join('\n'),
    (entry.unhealthy ?? []).flatMap((report) => reportLines(report, colors)).join('\n'),
    renderStepsText({ ...plan, waiting: {} }, { colors, full: true, ran: { results, allowedBy: entry.consent?.by } }),
    others.join('\n'),
  ];
  return `${sections.filter(Boolean).join('\n\n')}\n`;
}
