import type { Colors } from 'picocolors/types';
import { groupBy } from '../model/group-by.ts';
import { describe } from '../model/object.ts';
import {
  type Action,
  type Consent,
  type Plan,
  type Step,
  standingVerdicts,
  totalsOf,
  type Verdict,
} from '../model/plan.ts';
import { formatProblem, type Notice, type Problem, stopsCommit } from '../model/problem.ts';
import type { RecordedResult } from '../state/history-entry.ts';
import { restingNotes, waitsOf } from './waits.ts';
import { alsoDeletesText, changesIn, count, pastTense, printable, short, tinted, unverifiedNote } from './words.ts';

export interface TextOptions {
  colors: Colors;
  /** Shows every diff whole. */
  full?: boolean;
  /** What the person has already said, so that they are not asked for it again. */
  given?: { consent: Consent; isNew?: boolean };
  /** For a plan that has run: what became of its steps, and who consented. */
  ran?: { results: RecordedResult[]; allowedBy?: string };
}

const marks: Record<Action, [string, 'green' | 'yellow' | 'red' | 'cyan' | 'magenta']> = {
  create: ['+', 'green'],
  update: ['~', 'yellow'],
  replace: ['±', 'magenta'],
  delete: ['-', 'red'],
  release: ['○', 'cyan'],
  run: ['>', 'cyan'],
};

/** With more new objects than this, each is one line: their content is what git says. */
const createsShown = 12;
const linesPerDiff = 60;

export function renderPlanText(plan: Plan, options: TextOptions): string {
  const sections = [renderStepsText(plan, options), conclusion(plan, options.colors, options.given)];
  return `${sections.filter(Boolean).join('\n\n')}\n`;
}

/** The steps, notices and problems, without what is left to do about them. */
export function renderStepsText(plan: Plan, { colors, full, given, ran }: TextOptions): string {
  const results = new Map(ran?.results.map((result) => [result.step, result]));
  const verdicts = groupBy(plan.verdicts, ({ step }) => step);
  const waits = waitsOf(plan, given?.consent);
  const isBrief = !full && totalsOf(plan.steps).create > createsShown;
  const lines: string[] = [];
  const headingOf = ({ app, group }: Step): string => [app && `App ${app}`, group].filter(Boolean).join(': ');
  for (const [group, steps] of groupBy(plan.steps, headingOf)) {
    if (lines.at(-1)) lines.push('');
    if (group) lines.push(colors.bold(printable(group)));
    for (const step of steps) {
      const diff = isBrief && step.action === 'create' ? [] : diffLines(step.diff, colors, full);
      const wait = ran ? undefined : waits[step.id];
      const result = results.get(step.id);
      const allowed = { policies: result?.allowed ?? [], by: ran?.allowedBy };
      const notes = [
        ...(ran ? [resultLine(step, result, colors)] : []),
        ...(step.alsoDeletes ? [colors.red(printable(alsoDeletesText(step.alsoDeletes, full)))] : []),
        ...noteLines(step, verdicts.get(step.id) ?? [], allowed, colors),
        ...(wait ? [`${colors.yellow('waits')}: ${printable(wait)}`] : []),
      ];
      const body = [
        headline(step, colors),
        ...[...notes, ...diff].map((line) => `    ${line}`),
        ...(diff.length > 0 ? [''] : []),
      ];
      for (const line of body) lines.push(group && line ? `  ${line}` : line);
    }
  }
  const sections = [lines.join('\n').replace(/^\n+|\n+$/g, ''), renderFindings(plan.notices, plan.problems, colors)];
  return sections.filter(Boolean).join('\n\n');
}

function resultLine({ action }: Step, result: RecordedResult | undefined, colors: Colors): string {
  if (!result) return colors.yellow('no outcome is recorded');
  const { outcome, message } = result;
  const words = [outcome === 'done' && pastTense[action], message && printable(message)];
  return [tinted(outcome, colors), ...words].filter(Boolean).join(': ');
}

/** The same notice about many files is one line. */
function noticeLines(notices: Notice[]): string[] {
  return [...groupBy(notices, ({ message }) => message).values()].flatMap((alike) => {
    const lines = alike.map((notice) => printable(formatProblem(notice)));
    return lines.length > 3 ? `${lines[0]} The same goes for ${lines.length - 1} more.` : lines;
  });
}

export function renderFindings(notices: Notice[], problems: Problem[], colors: Colors): string {
  return [
    ...noticeLines(notices).map((line) => `${colors.cyan('notice:')} ${line}`),
    ...problems.map((problem) => `${colors.red('error:')} ${printable(formatProblem(problem))}`),
  ].join('\n');
}

function headline({ action, target, cause, driftBy, summary, source, unverified }: Step, colors: Colors): string {
  const [mark, color] = marks[action];
  const remarks = [
    summary,
    cause === 'drift' && driftBy ? `drift by ${driftBy.join(', ')}` : cause !== 'repository' && cause,
    unverified && 'unverified',
  ];
  const remark = remarks.filter(Boolean).join('; ');
  const parts = [
    colors[color](`${mark} ${action}`),
    colors.bold(printable(describe(target))),
    remark && `(${printable(remark)})`,
    source && colors.dim(printable(source)),
  ];
  return parts.filter(Boolean).join(' ');
}

function noteLines(
  { risks, findings }: Step,
  verdicts: Verdict[],
  allowed: { policies: string[]; by?: string },
  colors: Colors,
): string[] {
  const words = { warn: colors.yellow('warned'), hold: colors.yellow('held'), deny: colors.red('denied') };
  const findingLines = (['added', 'removed'] as const).flatMap((change) =>
    (findings?.[change] ?? []).map(({ severity, id, subject, title }) =>
      printable(`finding ${change}: ${severity} ${id} in ${subject}: ${title}`),
    ),
  );
  return [
    ...risks.map(({ type, detail }) => colors.magenta(printable(`${type}: ${detail}`))),
    ...verdicts.map(({ effect, policy, message }) => {
      const verdict = allowed.policies.includes(policy)
        ? `${colors.green('allowed')} by ${printable(allowed.by ?? 'a person')} despite ${policy}`
        : `${words[effect]} by ${policy}`;
      return `${verdict}${message ? `: ${printable(message)}` : ''}`;
    }),
    ...findingLines,
  ];
}

function diffLines(diff: string, colors: Colors, full: boolean | undefined): string[] {
  if (!diff) return [];
  const all = diff.split('\n');
  const visible = full ? all : all.slice(0, linesPerDiff);
  const lines = visible.map((line) => {
    const text = printable(full || line.length <= 300 ? line : `${line.slice(0, 300)}… (--full shows the rest)`);
    return ({ '+': colors.green, '-': colors.red }[line[0] ?? ''] ?? colors.dim)(text);
  });
  return visible.length < all.length
    ? [...lines, colors.dim(`… ${all.length - visible.length} more lines; --full shows them`)]
    : lines;
}

function conclusion(plan: Plan, colors: Colors, given: TextOptions['given']): string {
  const { installation, revision, steps, unchanged, problems } = plan;
  if (problems.some(stopsCommit)) {
    return colors.red(`${count(problems.length, 'error')}. Nothing is applied until these errors are fixed.`);
  }
  const subject = `${installation}${revision ? ` at ${short(revision)}${plan.dirty ? ' with local changes' : ''}` : ''}`;
  const nothing = problems.length > 0 ? 'no changes in the parts without errors' : 'no changes';
  const standing = (effect: 'hold' | 'deny'): Verdict[] => standingVerdicts(plan, effect, given?.consent);
  const policies = (effect: 'hold' | 'deny'): string[] => [...new Set(standing(effect).map(({ policy }) => policy))];
  const allow = (names: string[]): string => names.map((name) => `--allow ${name}`).join(' ');
  const held = new Set(standing('hold').map(({ step }) => step)).size;
  const lines = [
    colors.bold(`Plan for ${subject}: ${changesIn(steps) || nothing}; ${unchanged} unchanged.`),
    plan.candidate?.settings.sync.shadow && 'Shadow mode: trimtab applies nothing.',
    ...restingNotes(plan, given?.consent).map(colors.yellow),
    held > 0 &&
      colors.yellow(
        `${count(held, 'step')} held. To run ${held === 1 ? 'it' : 'them'}, apply with ${allow(policies('hold'))}`,
      ),
    policies('deny').length > 0 &&
      colors.red(
        `Denied by ${policies('deny').join(', ')}. To override a denial, pass --allow POLICY and --reason TEXT.`,
      ),
    plan.unverified && colors.yellow(unverifiedNote),
    plan.otherInstallations &&
      !given?.isNew &&
      colors.yellow(
        `This cluster has no "${installation}", but it has ${printable(plan.otherInstallations.join(', '))}. To add it, apply with --new.`,
      ),
    steps.length > 0 && colors.dim(`Digest ${plan.digest}`),
  ];
  return lines.filter(Boolean).join('\n');
}
