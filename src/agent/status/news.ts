import { explanationLines } from '../../model/explanation.ts';
import { groupBy } from '../../model/group-by.ts';
import { describe } from '../../model/object.ts';
import type { Step } from '../../model/plan.ts';
import { count } from '../../render/words.ts';
import type { Drift, Status } from '../../state/status.ts';
import type { News } from './notifier.ts';

type Told = Pick<Status, 'errors' | 'drift' | 'pending' | 'unhealthy' | 'reports' | 'revision'>;

const linesPerMessage = 5;

function message(lines: string[]): string {
  const more = lines.length > linesPerMessage ? [`… and ${lines.length - linesPerMessage} more.`] : [];
  return [...lines.slice(0, linesPerMessage), ...more].join('\n');
}

export function driftOf({ id, target, driftBy = [] }: Step): Drift {
  return { step: id, target, by: driftBy };
}

function driftLine({ target, by }: Drift): string {
  return `${describe(target)} was changed${by.length > 0 ? ` by ${by.join(', ')}` : ''}`;
}

export function correctionNews(steps: Step[], revision: string | undefined): News {
  return {
    event: 'drift',
    revision,
    message: message(steps.map((step) => `${driftLine(driftOf(step))}. trimtab has undone that.`)),
  };
}

/** What is wrong in a status, by keys that stay the same for as long as it is the same trouble. */
function troublesIn({ errors, drift, pending, unhealthy, reports }: Told): Map<string, Omit<News, 'revision'>> {
  const troubles = new Map<string, Omit<News, 'revision'>>();
  for (const { area, message } of errors) {
    troubles.set(['git', 'cluster', 'review'].includes(area) ? area : message, { event: 'failure', message });
  }
  for (const report of [...unhealthy, ...reports].filter(({ state }) => state === 'failed')) {
    const causes = explanationLines(report.explanation, report.reason).map((line) => `\n  ${line}`);
    const message = `${describe(report)} failed: ${report.reason}${causes.join('')}`;
    troubles.set(describe(report), { event: 'failure', message });
  }
  for (const one of drift) {
    const ending = one.fightingUntil
      ? ' again and again, so the agent backs off. Stop that, or exclude the field with trimtab.dev/ignore.'
      : '.';
    troubles.set(`drift ${one.step}`, { event: 'drift', message: driftLine(one) + ending });
  }
  if (pending && ['approval', 'review', 'held'].includes(pending.obstacle.type)) {
    const steps = count(
      Object.values(pending.totals).reduce((sum, number) => sum + number),
      'step',
    );
    const holds = pending.held.slice(0, 3).map(({ step, policy }) => `${step} is held by ${policy}.`);
    const lines = [
      `${pending.obstacle.message} It has ${steps}.`,
      ...holds,
      `To approve it, run: trimtab approve ${pending.digest}`,
    ];
    troubles.set(`${pending.obstacle.type} ${pending.digest}`, { event: 'held', message: lines.join('\n') });
  }
  return troubles;
}

/** Each trouble is told once, also across a change of leader, in one message for each kind of event. */
export function newsBetween(before: Told | undefined, after: Told): News[] {
  const known = before && troublesIn(before);
  const fresh = [...troublesIn(after)].filter(([key]) => !known?.has(key)).map(([, news]) => news);
  return [...groupBy(fresh, ({ event }) => event)].map(([event, alike]) => ({
    event: event as News['event'],
    revision: (event === 'drift' ? undefined : after.pending?.revision) ?? after.revision,
    message: message(alike.map((news) => news.message)),
  }));
}
