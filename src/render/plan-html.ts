import { createColors } from 'picocolors';
import assets from '../generated/plan-page.js';
import type { Plan } from '../model/plan.ts';
import { renderPage } from './html-page.ts';
import { renderPlanText } from './plan-text.ts';
import { shownPlan } from './shown-plan.ts';

/** The plan view of `trimtab ui`, as one file that needs no server and no network. */
export function renderPlanHtml(plan: Plan): string {
  return renderPage({
    title: `Plan for ${plan.installation} · trimtab`,
    assets,
    data: shownPlan(plan),
    plainText: renderPlanText(plan, { colors: createColors(false) }),
  });
}
