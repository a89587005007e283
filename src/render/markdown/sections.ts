import { groupBy } from '../../model/group-by.ts';
import { describe } from '../../model/object.ts';
import type { Plan, Step, Verdict } from '../../model/plan.ts';
import { formatProblem } from '../../model/problem.ts';
import { waitsOf } from '../waits.ts';
import { alsoDeletesText, changesIn, count } from '../words.ts';
import { code, htmlCode, prose } from './escape.ts';
import type { Item, Section } from './layout.ts';
import { purposeItems } from './purposes.ts';

const severities = ['LOW', 'MEDIUM', 'HIGH', 'CRITICAL'];

const named = ({ action, target }: Step): string => `${action} ${code(describe(target))}`;
const explained = (subject: string, reasons: (string | undefined)[]): Item => {
  const text = prose(reasons.filter(Boolean).join('; '));
  return { line: text ? `${subject}: ${text}` : subject };
};

export const destroys = ({ action, risks }: Step): boolean =>
  action === 'delete' || action === 'replace' || risks.some(({ type }) => type === 'data-loss');
export const restarts = ({ risks }: Step): boolean => risks.some(({ type }) => type === 'restart');

/** In the order in which a reviewer needs them. `own` are the steps of the change, `earlier` all the others. */
export function sectionsOf(plan: Plan, own: Step[], earlier: Step[], cloudKinds: string[]): Section[] {
  const verdicts = groupBy(plan.verdicts, ({ step }) => step);
  const waits = waitsOf(plan);
  const judged = (effect: Verdict['effect'], steps = own): Item[] =>
    steps.flatMap((step) =>
      (verdicts.get(step.id) ?? []).filter((its) => its.effect === effect).map((its) => verdictItem(step, its)),
    );
  const withRisks = (step: Step, type?: string): Item =>
    explained(named(step), [
      ...step.risks.filter((risk) => risk.type === (type ?? risk.type)).map(({ detail }) => detail),
      step.alsoDeletes && alsoDeletesText(step.alsoDeletes),
    ]);
  const [cloud, cluster] = parted(own, ({ target }) => !target.apiVersion && cloudKinds.includes(target.kind));
  const [created, changed] = parted(cluster, ({ action }) => action === 'create');
  return [
    { title: 'Errors', items: plan.problems.map((problem) => explained('error', [formatProblem(problem)])) },
    {
      title: 'Denied',
      items: judged(
        'deny',
        plan.steps.filter(({ cause }) => cause === 'repository'),
      ),
    },
    { title: 'What it does', items: purposeItems(own) },
    { title: 'Deleted or replaced', items: own.filter(destroys).map((step) => withRisks(step)) },
    {
      title: 'Held until somebody approves',
      items: [
        ...judged('hold'),
        ...own.flatMap((step) => (waits[step.id] ? explained(named(step), [waits[step.id] as string]) : [])),
      ],
    },
    { title: 'Restarted', items: own.filter(restarts).map((step) => withRisks(step, 'restart')) },
    { title: 'Policy warnings', items: judged('warn') },
    { title: 'New findings', items: findingItems(own) },
    { title: 'By App', items: appItems(own) },
    { title: 'Cloud changes', items: cloud.map(stepItem) },
    { title: 'Changes', items: byApp(changed).map(stepItem) },
    { title: 'New objects', items: newItems(created) },
    { title: 'Notices', items: plan.notices.map((notice) => explained('notice', [formatProblem(notice)])) },
    { title: 'Other pending changes, not caused by this one', items: earlier.map(earlierItem) },
  ];
}

export function parted<T>(items: T[], fits: (item: T) => boolean): [T[], T[]] {
  return [items.filter(fits), items.filter((item) => !fits(item))];
}

function verdictItem(step: Step, { policy, effect, message }: Verdict): Item {
  const risks = effect === 'warn' ? [] : step.risks.filter(({ type }) => type === policy);
  return explained(
    `${named(step)}, by ${code(policy)}`,
    risks.length > 0 ? risks.map(({ detail }) => detail) : [message],
  );
}

function findingItems(steps: Step[]): Item[] {
  const rank = (severity: string): number => severities.indexOf(severity.toUpperCase());
  const items = steps
    .flatMap(({ findings }) => findings?.added ?? [])
    .sort((left, right) => rank(right.severity) - rank(left.severity))
    .map(({ severity, id, subject, title }) => explained(`${code(severity)} ${code(id)} in ${code(subject)}`, [title]));
  // One check may fail in several containers of a workload, which the line does not tell apart.
  return [...groupBy(items, ({ line }) => line)].map(([line, { length }]) => ({
    line: length > 1 ? `${line} (${length} times)` : line,
  }));
}

function appItems(steps: Step[]): Item[] {
  const ofApps = groupBy(
    steps.filter(({ app }) => app),
    ({ app }) => app as string,
  );
  return [...ofApps].map(([app, own]) => explained(code(app), [changesIn(own)]));
}

/** The definitions that come with a declaration are long, and no reviewer's choice, so they share one fold. */
function newItems(steps: Step[]): Item[] {
  const [definitions, others] = parted(
    steps,
    ({ module, target }) => !!module && target.kind === 'CustomResourceDefinition',
  );
  const folded = [...groupBy(definitions, ({ causedBy, module }) => causedBy?.join(', ') ?? String(module))].map(
    ([origin, alike]): Item => {
      const what = `create ${count(alike.length, 'CustomResourceDefinition')} for`;
      const diff = (): string => alike.map(({ target }) => `+ ${target.name}`).join('\n');
      return { line: `${what} ${code(origin)}`, folded: { summary: `${what} ${htmlCode(origin)}`, diff } };
    },
  );
  return [...byApp(others).map(stepItem), ...folded];
}

function byApp(steps: Step[]): Step[] {
  return [...groupBy(steps, ({ app }) => app ?? '').values()].flat();
}

function stepItem(step: Step): Item {
  const { app, group, summary, unverified, source } = step;
  return foldable(step, [app && `App ${app}`, group, summary, unverified && 'unverified', source]);
}

function earlierItem(step: Step): Item {
  const { cause, driftBy, summary, heldBy } = step;
  const origin =
    cause === 'repository' ? 'merged, not yet applied' : driftBy ? `drift by ${driftBy.join(', ')}` : cause;
  return foldable(step, [origin, summary, heldBy.length > 0 && `held by ${heldBy.join(', ')}`]);
}

function foldable(step: Step, remarks: (string | false | undefined)[]): Item {
  const remark = remarks.filter(Boolean).join('; ');
  const summary = `${step.action} <b>${htmlCode(describe(step.target))}</b>${remark && ` ${htmlCode(remark)}`}`;
  return { ...explained(named(step), [remark]), folded: { summary, diff: () => step.diff } };
}
