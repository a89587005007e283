import type { Plan, Step } from '../model/plan.ts';
import { stopsCommit } from '../model/problem.ts';
import type { ModuleEntry } from '../planner/module-entry.ts';
import { code, prose } from './markdown/escape.ts';
import { layOut } from './markdown/layout.ts';
import { destroys, parted, restarts, sectionsOf } from './markdown/sections.ts';
import { restingNotes } from './waits.ts';
import { changesIn, count, short, unverifiedNote } from './words.ts';

/** GitHub's, which is the lowest of the forges'. */
export const commentLimit = 65_536;

export interface MarkdownOptions {
  /** The ids of steps that earlier commits caused. They are set apart, as drift and upkeep are. */
  inherited?: ReadonlySet<string>;
  /** The steps that earlier commits caused on objects which this change has steps for too. */
  carried?: Step[];
  /** Characters to leave for what the caller adds. */
  reserve?: number;
  /** The modules in use, which say which targets lie in a cloud. */
  modules?: Pick<ModuleEntry, 'cloudKinds'>[];
}

const shortenedNote = '\n\n_Shortened to fit a comment, the least important first. `trimtab plan --full` shows all._';

/** Never longer than a comment may be. Nothing in the plan is read as Markdown or HTML. */
export function renderPlanMarkdown(plan: Plan, options: MarkdownOptions = {}): string {
  const { inherited, carried = [], reserve = 0, modules = [] } = options;
  const [own, others] = ownAndEarlier(plan, inherited);
  const earlier = [...carried, ...others];
  const revision = plan.revision ? ` at ${code(short(plan.revision))}${plan.dirty ? ' with local changes' : ''}` : '';
  const lead = [
    `### Plan${plan.installation && ` for ${code(plan.installation)}`}${revision}`,
    `**${headlineOf(plan, inherited)}**`,
    ...remarksOn(plan, own, earlier),
  ].join('\n\n');
  const digest = own.length > 0 ? `\n\n<sub>Digest ${code(plan.digest)}</sub>` : '';
  const room = commentLimit - reserve - lead.length - shortenedNote.length - digest.length - 1;
  const cloudKinds = modules.flatMap((entry) => entry.cloudKinds ?? []);
  const { text, isShortened } = layOut(sectionsOf(plan, own, earlier, cloudKinds), room);
  return `${lead}${isShortened ? shortenedNote : ''}${text}${digest}\n`;
}

/** One short line, with no text from the repository. */
export function headlineOf(plan: Plan, inherited?: ReadonlySet<string>): string {
  const [own] = ownAndEarlier(plan, inherited);
  const denied = deniedSteps(plan).size;
  const held = own.filter(({ heldBy }) => heldBy.length > 0).length;
  const parts = [
    plan.problems.length > 0 && count(plan.problems.length, 'error'),
    denied > 0 && `${denied} denied`,
    changesIn(own),
    held > 0 && `${held} held`,
  ];
  return `${parts.filter(Boolean).join('; ') || 'No changes'}.`;
}

/** A denial of drift or upkeep holds only that step, and says nothing against the change. */
export function deniedSteps({ steps, verdicts }: Plan): Set<string> {
  const denied = new Set(verdicts.filter(({ effect }) => effect === 'deny').map(({ step }) => step));
  return new Set(steps.filter(({ id, cause }) => cause === 'repository' && denied.has(id)).map(({ id }) => id));
}

function ownAndEarlier({ steps }: Plan, inherited: ReadonlySet<string> | undefined): [Step[], Step[]] {
  return parted(steps, ({ id, cause }) => cause !== 'drift' && cause !== 'upkeep' && !inherited?.has(id));
}

function remarksOn(plan: Plan, own: Step[], earlier: Step[]): string[] {
  const findings = (change: 'added' | 'removed'): number => own.flatMap((step) => step.findings?.[change] ?? []).length;
  const figures = [
    `${own.filter(destroys).length} to be deleted or replaced`,
    `${own.filter(restarts).length} to be restarted`,
    count(findings('added'), 'new scanner finding'),
    `${count(findings('removed'), 'scanner finding')} fixed`,
    `${plan.unchanged} unchanged`,
    count(earlier.length, 'other pending change'),
  ];
  return [
    figures.filter((figure) => !figure.startsWith('0 ')).join(' · '),
    plan.problems.some(stopsCommit) && 'Nothing is applied until these errors are fixed.',
    ...restingNotes(plan).map(prose),
    plan.unverified && unverifiedNote,
    plan.otherInstallations && 'This cluster has other installations, but not this one. To add it, apply with `--new`.',
  ].filter((remark): remark is string => Boolean(remark));
}
