import { authorizePerson } from '../applier/authorize.ts';
import type { Accepted, Plan, Step } from '../model/plan.ts';
import type { Problem } from '../model/problem.ts';
import type { ModuleEntry } from '../planner/module-entry.ts';
import { failedPlan } from '../planner/planner.ts';
import { deniedSteps, headlineOf, renderPlanMarkdown } from '../render/plan-markdown.ts';
import { commentReserve } from './comment.ts';
import { ownPartOf } from './own-diff.ts';
import { type HeldStep, nothingShown, type Shown } from './record.ts';
import type { Compared } from './unreviewed.ts';

/** The result of planning a pull request. It holds no secret value. */
export interface Review {
  verdict: 'passed' | 'error' | 'denied' | 'waiting';
  headline: string;
  markdown: string;
  shown: Shown;
  /** Something could not be determined, so the same commits may yet give another plan. */
  isUncertain?: boolean;
  /** It changes nothing in this installation. */
  isUntouched?: boolean;
  /** What will judge the merge, and all the steps that it will then cause. */
  gate?: Pick<Accepted, 'revision' | 'settings'> & { steps: Compared[] };
}

/** The steps of the base branch alone, by id, which a pull request's plan is compared with. */
export type Baseline = ReadonlyMap<string, Step>;

export function baselineOf({ steps }: Plan): Baseline {
  return new Map(steps.filter(({ cause }) => cause === 'repository').map((step) => [step.id, step]));
}

export function reviewOf(whole: Plan, baseline: Baseline, modules: ModuleEntry[], accepted?: Accepted): Review {
  const caused = [...baselineOf(whole).values()];
  const inherited = new Set(caused.flatMap(({ id, digest }) => (baseline.get(id)?.digest === digest ? id : [])));
  const own = caused.filter(({ id }) => !inherited.has(id));
  const { plan, carried } = withOwnDiffs(whole, own, baseline);
  const planned = new Set(caused.map(({ id }) => id));
  const shown: Shown = {
    steps: Object.fromEntries(own.map(({ id, digest }) => [id, digest])),
    undone: [...baseline.keys()].filter((id) => !planned.has(id)),
    carried: Object.fromEntries(carried.map(({ id, digest }) => [id, digest])),
    actions: Object.fromEntries(own.flatMap(({ id, action }) => (/^(delete|run)$/.test(action) ? [[id, action]] : []))),
    held: heldAmong(own),
  };
  // A denial can be lifted after the merge, and then it counts what the comment showed.
  const { commitWait } = authorizePerson({ plan, isNew: true });
  const canRun = !commitWait || commitWait.reason === 'denied' || commitWait.reason === 'shadow';
  const verdict = plan.problems.length > 0 ? 'error' : deniedSteps(plan).size > 0 ? 'denied' : 'passed';
  const steps = caused.map(({ id, action, cause, digest }) => ({ id, action, cause, digest }));
  return {
    verdict,
    headline: headlineOf(plan, inherited),
    markdown: renderPlanMarkdown(plan, { inherited, carried, modules, reserve: commentReserve }),
    shown: canRun ? shown : nothingShown,
    isUncertain: plan.problems.some(({ type }) => type === 'unknown'),
    isUntouched: verdict === 'passed' && own.length + shown.undone.length === 0,
    gate: canRun && accepted ? { revision: accepted.revision, settings: accepted.settings, steps } : undefined,
  };
}

export function heldAmong(steps: Step[]): HeldStep[] {
  return steps.flatMap(({ id, digest, heldBy }) => (heldBy.length > 0 ? { id, digest, policies: heldBy } : []));
}

/** Sets apart what the base branch has changed, and the cluster lacks, in objects that the pull request changes too. */
function withOwnDiffs(plan: Plan, own: Step[], baseline: Baseline): { plan: Plan; carried: Step[] } {
  const parts = new Map<Step, Step>();
  const carried: Step[] = [];
  for (const step of own) {
    const below = baseline.get(step.id);
    const diff = below && below.action !== 'delete' && step.action !== 'delete' && ownPartOf(step.diff, below.diff);
    if (typeof diff !== 'string') continue;
    parts.set(step, { ...step, diff });
    carried.push(below as Step);
  }
  return { plan: { ...plan, steps: plan.steps.map((step) => parts.get(step) ?? step) }, carried };
}

export function failedReview(installation: string, head: string, problem: Problem): Review {
  const plan = failedPlan({ problems: [problem], notices: [], revision: head }, installation);
  return reviewOf(plan, new Map(), []);
}
