import { emptyPlan } from '../model/empty-plan.ts';
import { planDigest } from '../model/plan-digest.ts';
import { settingsOf } from '../model/settings.ts';
import type { PlanInput, Planned } from './planner.ts';
import { verdictsOn } from './policy/policies.ts';
import { safeguardDrafts } from './policy/safeguards.ts';
import { assess, buildSteps } from './step.ts';
import { candidateOf } from './units/declarations.ts';
import { findLostState, lostStateDraft } from './units/lost-state.ts';
import { checkSafeguards } from './validate.ts';

/** All that the agent does with a commit under `sync.shadow`: it accepts the Installation and the Policies. */
export async function planSettings({ repository, view, live }: PlanInput): Promise<Planned> {
  const { state, cluster } = view;
  const { name: installation, value } = repository.installation;
  const planning = { installation, settings: settingsOf(value), state, live, discovery: await live.discovery() };
  const candidate = candidateOf(planning, repository, []);
  const lostState = await findLostState(planning, false);
  const drafts = assess(
    state,
    lostState
      ? [lostStateDraft(repository, candidate, lostState)]
      : await safeguardDrafts(planning, repository, candidate, {}),
  );
  const verdicts = await verdictsOn(planning, drafts, candidate, {});
  const steps = buildSteps(drafts, verdicts);
  return {
    plan: {
      ...emptyPlan(installation, repository.revision),
      digest: planDigest(installation, steps, state.accepted ? undefined : candidate),
      cluster,
      steps,
      verdicts,
      problems: [...(await checkSafeguards(repository)), ...(repository.problems ?? [])],
      lostState,
      basis: state.generation,
      candidate,
    },
    housekeeping: { entries: new Map(), tasks: [], records: [] },
    gauges: [],
    queries: new Map(),
    unchecked: new Set(),
    isIncomplete: false,
  };
}
