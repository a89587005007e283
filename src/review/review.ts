import { authorizePerson } from '../applier/authorize.ts';
import type { Plan } from '../model/plan.ts';
import type { Problem } from '../model/problem.ts';
import type { ModuleEntry } from '../planner/module.ts';
import { failedPlan } from '../planner/planner.ts';
import { deniedSteps, headlineOf, renderPlanMarkdown } from '../render/plan-markdown.ts';
import { commentReserve } from './comment.ts';
import { nothingShown, type Shown } from './record.ts';

/** The result of planning a pull request. It holds no secret value. */
export interface Review {
  verdict: 'passed' | 'error' | 'denied' | 'waiting';
  headline: string;
  markdown: string;
  shown: Shown;
  /** Something could not be determined, so the same commits may yet give another plan. */
  isUncertain?: boolean;
}

/** The plan of the base branch alone, which a pull request's plan is compared with. */
export interface Baseline {
  steps: Record<string, string>;
}

export function baselineOf({ steps }: Plan): Baseline {
  const caused = steps.filter(({ cause }) => cause === 'repository');
  return { steps: Object.fromEntries(caused.map(({ id, digest }) => [id, digest])) };
}

export function reviewOf(plan: Plan, baseline: Baseline, modules: ModuleEntry[]): Review {
  const { steps } = baselineOf(plan);
  const inherited = new Set(Object.keys(steps).filter((id) => steps[id] === baseline.steps[id]));
  const denied = deniedSteps(plan);
  const shown = {
    steps: Object.fromEntries(Object.entries(steps).filter(([id]) => !inherited.has(id))),
    undone: Object.keys(baseline.steps).filter((id) => !(id in steps)),
  };
  // A denial can be lifted after the merge, and then it counts what the comment showed.
  const { commitWait } = authorizePerson({ plan, isNew: true });
  const canRun = !commitWait || commitWait.reason === 'denied' || commitWait.reason === 'shadow';
  return {
    verdict: plan.problems.length > 0 ? 'error' : denied.size > 0 ? 'denied' : 'passed',
    headline: headlineOf(plan, inherited),
    markdown: renderPlanMarkdown(plan, { inherited, modules, reserve: commentReserve }),
    shown: canRun ? shown : nothingShown,
    isUncertain: plan.problems.some(({ type }) => type === 'unknown'),
  };
}

export function failedReview(installation: string, head: string, problem: Problem): Review {
  const plan = failedPlan({ problems: [problem], notices: [], revision: head }, installation);
  return reviewOf(plan, { steps: {} }, []);
}
