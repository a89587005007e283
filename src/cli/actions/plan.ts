import { writeFileSync } from 'node:fs';
import type { Plan } from '../../model/plan.ts';

import { differencesIfShadow } from '../../model/shadow-plan.ts';

import { usingFile } from '../../model/system-error.ts';

import { modules } from '../../modules/index.ts';
import { renderPlanText } from '../../render/plan-text.ts';
import { exitStatus, exitStatusOf } from '../exit-status.ts';
import { type PlanOptions, planPath } from '../planning.ts';
import { colorsFor } from '../terminal.ts';

type Format = 'text' | 'markdown' | 'json' | 'html';

interface Options extends PlanOptions {
  format: Format;
  out?: string;
  full?: boolean;
  detailedExitcode?: boolean;
}

export async function planAction(path: string, options: Options): Promise<void> {
  const { format, out, full } = options;
  const plan = differencesIfShadow((await planPath(path, options)).plan);
  const fileFormat = /\.html?$/i.test(out ?? '') ? 'html' : /\.(md|markdown)$/i.test(out ?? '') ? 'markdown' : 'json';
  if (out) {
    const text = await render(plan, fileFormat, full);
    usingFile(`--out ${out}`, () => writeFileSync(out, text));
  }
  // A page is no use on a terminal once it is in its file.
  process.stdout.write(await render(plan, out && format === 'html' && fileFormat === 'html' ? 'text' : format, full));

  if (out && fileFormat === 'json' && plan.secretsBoundBy === 'nothing') {
    console.error(
      'trimtab cannot check that the secret values are unchanged when this saved plan is applied. Before the first apply, that needs a plan of a clean commit.',
    );
  }
  process.exitCode =
    exitStatusOf(plan) || (options.detailedExitcode && plan.steps.length > 0 ? exitStatus.steps : exitStatus.done);
}

async function render(plan: Plan, format: Format, full: boolean | undefined): Promise<string> {
  if (format === 'json') return (await import('../../applier/saved-plan.ts')).serializePlan(plan);
  if (format === 'markdown')
    return (await import('../../render/plan-markdown.ts')).renderPlanMarkdown(plan, { modules });
  if (format === 'html') return (await import('../../render/plan-html.ts')).renderPlanHtml(plan);
  return renderPlanText(plan, { colors: colorsFor(process.stdout), full });
}
