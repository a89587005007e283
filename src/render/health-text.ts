import type { Colors } from 'picocolors/types';
import type { LogTail } from '../health/logs.ts';
import { type Explanation, explanationLines, type HealthTree, healthInTree } from '../model/explanation.ts';
import { groupBy } from '../model/group-by.ts';
import { type Health, type HealthReport, isSettled } from '../model/health.ts';
import { describe } from '../model/object.ts';
import { count, printable, tinted } from './words.ts';

export interface Cause {
  explanation?: Explanation;
  log?: LogTail;
}

/** With more objects than this, the healthy ones are only counted. */
const healthyShown = 50;

function healthLine(name: string, { state, reason }: Health, colors: Colors): string {
  return `${printable(name)}: ${tinted(state, colors)}${reason ? `: ${printable(reason)}` : ''}`;
}

/** `said` is the reason that stands above them. */
export function causeLines({ explanation, log }: Cause, said: string | undefined, colors: Colors): string[] {
  const lines = explanationLines(explanation, said).map(printable);
  if (!log) return lines;
  const title = printable(`The log of ${log.container ? `container ${log.container}` : 'the container'}`);
  if ('unread' in log) return [...lines, `${title} is not shown: ${printable(log.unread)}`];
  if (log.lines.length === 0) return [...lines, `${title} is empty`];
  return [...lines, `${title} ends with:`, ...log.lines.map((line) => `${colors.dim('|')} ${printable(line)}`)];
}

export function reportLines(report: HealthReport & Cause, colors: Colors): string[] {
  return [
    healthLine(describe(report), report, colors),
    ...causeLines(report, report.reason, colors).map((line) => `  ${line}`),
  ];
}

/** Takes the trees in the order to show them. `full` lists healthy objects however many there are. */
export function renderHealthText(trees: (HealthTree & Cause)[], colors: Colors, full = false): string {
  const shown = full || trees.length <= healthyShown ? trees : trees.filter(({ state }) => state !== 'healthy');
  const blocks = shown.flatMap((tree) => {
    // The tree has the child's line already.
    const causes = causeLines(tree, tree.explanation?.child?.name, colors).map((line) => `  ${line}`);
    return [
      healthLine(describe(tree), healthInTree(tree), colors),
      ...branches(tree, colors),
      ...causes,
      ...(isSettled(tree) ? [] : ['']),
    ];
  });
  const totals = [...groupBy(trees, ({ state }) => state)].map(([state, alike]) => `${alike.length} ${state}`);
  const summary = `${count(trees.length, 'object')}${totals.length > 0 ? `: ${totals.join(', ')}` : ''}.`;
  const hint = shown.length < trees.length ? ' --full lists the healthy ones.' : '';
  return `${[blocks.join('\n').trimEnd(), colors.bold(summary) + hint].filter(Boolean).join('\n\n')}\n`;
}

function branches({ children, omitted }: HealthTree, colors: Colors): string[] {
  const parts = children.map((child) => [
    healthLine(`${child.kind} ${child.name}`, healthInTree(child), colors),
    ...branches(child, colors),
  ]);
  if (omitted) parts.push([`… and ${omitted} more`]);
  return parts.flatMap((lines, index) => {
    const [first, rest] = index === parts.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
    return lines.map((line, row) => (row === 0 ? first : rest) + line);
  });
}
