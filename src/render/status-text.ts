import type { Colors } from 'picocolors/types';
import type { HealthReport } from '../model/health.ts';
import { describe } from '../model/object.ts';
import type { Action, Plan } from '../model/plan.ts';
import { commandLine } from '../model/shell.ts';
import type { OperatorCommand } from '../state/control.ts';
import type { Overview } from '../state/overview.ts';
import type { AppStatus, Drift, Obstacle } from '../state/status.ts';
import { reportLines } from './health-text.ts';
import { waitingOf } from './waiting.ts';
import { changesOf, count, printable, short, tinted } from './words.ts';

const itemsPerSection = 25;

export const time = (iso: string): string => iso.replace(/\.\d+Z$/, 'Z');
const ordered = ({ by, at, reason }: OperatorCommand): string =>
  `by ${by} at ${time(at)}${reason ? `: ${reason}` : ''}`;

export const refText = (ref: string): string =>
  ref === 'HEAD' ? 'the default branch' : ref.replace(/^refs\/heads\//, 'branch ').replace(/^refs\/tags\//, 'tag ');

export function totalsText(totals: Record<Action, number>): string {
  const parts = Object.entries(totals).flatMap(([action, number]) => (number > 0 ? `${number} ${action}` : []));
  return parts.join(', ') || 'no steps';
}

/** `flags` are those that lead a command to this installation. */
export function renderStatusText(overview: Overview, plan: Plan | undefined, flags: string[], colors: Colors): string {
  const { installation, namespace, source, leader, revision, head, sync, health, suspended, pinned, approval } =
    overview;
  const fields = {
    Installation: `${installation} (state in namespace ${namespace})`,
    Agent: leader
      ? `running; the leader is ${leader}`
      : sync
        ? 'not running; this is its last report, which may be out of date'
        : 'not running',
    Version: overview.version && overview.version + (overview.image ? `, image ${overview.image}` : ''),
    Source: source && `${source.url}, ${refText(source.ref)}, folder ${source.path || '.'}`,
    Revision: sync && short(revision) + (head && head !== revision ? `; the newest commit is ${short(head)}` : ''),
    Shadow: overview.shadow && 'on: pull requests are planned, and nothing is applied',
    Suspended: suspended && ordered(suspended),
    Pinned: pinned && `rolled back to ${short(pinned.revision)} ${ordered(pinned)}`,
    Approved: approval && `plan ${short(approval.digest)} ${ordered(approval)}`,
  };
  const lines = [
    ...Object.entries(fields).flatMap(([name, value]) => (value ? name.padEnd(14) + printable(value) : [])),
    ...(sync ? [`Sync          ${tinted(sync, colors)}`] : []),
    ...(health ? [`Health        ${tinted(health, colors)}; ${count(overview.objects ?? 0, 'object')}`] : []),
  ];
  const section = <T>(title: string, items: T[] = [], linesOf: (item: T) => string[]): void => {
    if (items.length === 0) return;
    const more = items.length > itemsPerSection ? ['… --format json shows more'] : [];
    const body = [...items.slice(0, itemsPerSection).flatMap(linesOf), ...more];
    lines.push('', colors.bold(title), ...body.map((line) => `  ${line}`));
  };
  const ofReport = (report: HealthReport): string[] => reportLines(report, colors);
  section('Apps', appLines(overview.apps ?? [], colors), (line) => [line]);
  section('Errors', overview.errors, ({ message }) => [printable(message)]);
  section('Waiting', pendingLines(overview, plan, flags), (line) => [printable(line)]);
  section('Drift', overview.drift, (drift) => [printable(driftLine(drift))]);
  const isPaused = ({ state }: HealthReport): boolean => state === 'suspended';
  section(
    'Not healthy',
    overview.unhealthy?.filter((report) => !isPaused(report)),
    ofReport,
  );
  section('Suspended or paused objects', overview.unhealthy?.filter(isPaused), ofReport);
  section('Declarations and running tasks', overview.reports, ofReport);
  return `${lines.join('\n')}\n`;
}

function appLines(apps: AppStatus[], colors: Colors): string[] {
  const width = Math.max(0, ...apps.slice(0, itemsPerSection).map(({ name }) => name.length));
  const padded = (word: AppStatus['sync' | 'health']): string => tinted(word, colors) + ' '.repeat(13 - word.length);
  return apps.map(({ name, revision, sync, health, objects, message }) => {
    const rest = [count(objects, 'object'), message && printable(message)].filter(Boolean).join('; ');
    return `${name.padEnd(width)}  ${short(revision).padEnd(8)}  ${padded(sync)}${padded(health)}${rest}`;
  });
}

function pendingLines(overview: Overview, plan: Plan | undefined, flags: string[]): string[] {
  const [{ pending }, waiting] = [overview, waitingOf(overview, plan)];
  if (!pending || !waiting) return [];
  const { message, remedy } = waiting;
  const command = (...words: string[]): string => commandLine(['trimtab', ...words, ...flags]);
  const leads: Partial<Record<Obstacle['type'], string>> = { suspended: 'resume', promotion: 'skip the wait' };
  const lead = leads[pending.obstacle.type] ?? (remedy?.needsReason ? 'override the denial' : 'approve it');
  return [
    `${pending.revision ? `Commit ${short(pending.revision)}` : 'The plan'}: ${changesOf(pending.totals) || 'no steps'}. ${message}`,
    ...pending.held
      .slice(0, 20)
      .map(({ step, policy, message }) => [`${step} (policy ${policy})`, message].filter(Boolean).join(': ')),
    ...(remedy
      ? [
          `To see the plan, run: ${command('status', '--plan')}`,
          `To ${lead}, run: ${command(...remedy.words)}${remedy.needsReason ? ' --reason TEXT' : ''}`,
        ]
      : []),
  ];
}

function driftLine({ target, by, fightingUntil }: Drift): string {
  const who = by.join(', ') || 'somebody';
  return `${describe(target)}: ${fightingUntil ? `${who} keeps changing it; the next repair is at ${time(fightingUntil)}` : `changed by ${who}`}`;
}
