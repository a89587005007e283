import type { Installation } from '../../generated/installation.ts';
import { type Accepted, acceptsSafeguard, declarationId, type Plan } from '../../model/plan.ts';
import { planDigest } from '../../model/plan-digest.ts';
import type { Repository } from '../../model/repository.ts';
import { namespaceFilter, type Settings, settingsOf } from '../../model/settings.ts';
import type { Planning } from '../../planner/planning.ts';
import { declaredPolicies, verdictsOn } from '../../planner/policy/policies.ts';
import { safeguardDrafts } from '../../planner/policy/safeguards.ts';
import { assess, buildSteps } from '../../planner/step.ts';
import { checkSafeguards } from '../../planner/validate.ts';

/** The repository under the base branch's Installation and Policies. Its own may only narrow the scope. */
export function underBaseRules(repository: Repository, base: Repository): Repository {
  const [ours, theirs] = [settingsOf(base.installation.value), settingsOf(repository.installation.value)];
  const { value } = base.installation;
  // Leaving the shadow is shown with all that it adopts.
  const sync = { ...value.spec.sync, shadow: ours.sync.shadow && theirs.sync.shadow };
  const { defaultNamespace, agent } = theirs;
  const spec = { ...value.spec, sync, ...commonScope(ours, theirs), defaultNamespace, agent };
  const isPolicy = ({ kind }: { kind: string }): boolean => kind === 'Policy';
  return {
    ...repository,
    installation: { ...base.installation, value: { ...value, spec } },
    declarations: [...repository.declarations.filter((its) => !isPolicy(its)), ...base.declarations.filter(isPolicy)],
  };
}

/** What leaves the scope is released, not deleted, and the plan must say so. */
function commonScope(ours: Settings, theirs: Settings): Partial<Installation['spec']> {
  if (theirs.mode === 'AllNamespaces') {
    const excludeNamespaces = [...new Set([...ours.excludeNamespaces, ...theirs.excludeNamespaces])];
    return ours.mode === 'AllNamespaces' ? { excludeNamespaces } : {};
  }
  const targetNamespaces = theirs.targetNamespaces.filter(namespaceFilter(ours));
  return targetNamespaces.length > 0 ? { mode: theirs.mode, targetNamespaces, excludeNamespaces: [] } : {};
}

/**
 * Puts in the steps by which the repository changes its Installation and Policies, as they will be after the merge.
 * They are shown and judged, but take no effect on this plan: its conditions see no step, and no secret value.
 */
export async function withProposedRules(plan: Plan, repository: Repository, planning: Planning): Promise<Plan> {
  const inForce = plan.candidate as Accepted;
  const settings = settingsOf(repository.installation.value);
  const policies = Object.fromEntries(declaredPolicies(repository).map(({ name, value }) => [name, value.spec]));
  const drafts = await safeguardDrafts(planning, repository, { ...inForce, settings, policies }, plan.facts);
  const assessed = assess(planning.state, drafts);

  const encrypted = [repository.installation, ...repository.declarations].filter(({ sensitive }) => sensitive);
  const verdicts = await verdictsOn(planning, assessed, inForce, plan.facts);
  const proposed = buildSteps(assessed, verdicts);
  const others = plan.steps.filter((step) => !acceptsSafeguard(step) || plan.lostState);
  const ids = new Set(others.map(({ id }) => id));
  const steps = [
    ...proposed.map((step) => (encrypted.some((one) => step.id === declarationId(one)) ? { ...step, diff: '' } : step)),
    ...others,
  ];
  const isWider = proposed.some(({ risks }) => risks.some(({ detail }) => detail.startsWith('the scope')));
  const scopeNotice = {
    message:
      'A pull request is planned within the scope of its base. Widen the scope first, and add objects to it after that.',
    position: repository.installation.position,
  };
  return {
    ...plan,
    steps,
    digest: planDigest(
      plan.installation,
      steps,
      planning.state.accepted ? undefined : { ...inForce, settings, policies },
    ),
    verdicts: [...verdicts, ...plan.verdicts.filter(({ step }) => ids.has(step))],
    problems: [...(await checkSafeguards(repository)), ...plan.problems],
    notices: [...(isWider ? [scopeNotice] : []), ...plan.notices],
  };
}
