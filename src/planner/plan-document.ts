import { emptyPlan } from '../model/empty-plan.ts';
import type { Accepted, Plan } from '../model/plan.ts';
import { planDigest } from '../model/plan-digest.ts';
import { appOf, formatProblem, type Notice } from '../model/problem.ts';
import type { Loaded, Repository } from '../model/repository.ts';
import { findInstallations } from '../state/neighbours.ts';
import type { ModuleRun } from './desired/run-modules.ts';
import type { PlannedObjects } from './objects.ts';
import { type Diagnostics, mergeDiagnostics, type Planning } from './planning.ts';

/** What the stages of a plan have returned. */
export interface Results extends Pick<Plan, 'steps' | 'verdicts' | 'facts' | 'cluster' | 'lostState' | 'apps'> {
  candidate: Accepted;
  runs: ModuleRun[];
  objects: PlannedObjects;
  diagnostics: Diagnostics;
}

/** The plan as it is shown, saved and applied. */
export async function planDocument(planning: Planning, repository: Repository, results: Results): Promise<Plan> {
  const { installation, state } = planning;
  const { steps, verdicts, facts, cluster, lostState, candidate, runs, objects, diagnostics } = results;
  const ofModules = runs.map(({ result }) => result);
  const { problems, notices } = mergeDiagnostics([{ notices: repository.notices }, diagnostics, ...ofModules]);
  return {
    ...emptyPlan(installation, repository.revision),
    dirty: repository.dirty,
    digest: planDigest(installation, steps, state.accepted ? undefined : candidate),
    cluster,
    steps,
    apps: results.apps,
    unchanged: objects.unchanged,
    verdicts,
    problems: inFileOrder(problems),
    notices: inFileOrder(notices),
    health: ofModules.flatMap(({ health }) => health ?? []),
    facts,
    otherInstallations: state.accepted || lostState === 'records' ? undefined : await neighboursOf(planning, lostState),
    lostState,
    unverified: steps.some(({ unverified }) => unverified) || undefined,
    secretsBoundBy: steps.some(({ sensitive }) => sensitive) ? bindingOf(planning, repository) : undefined,
    basis: state.generation,
    candidate,
  };
}

/** The plan of a repository that failed to load: its problems, and no step. */
export function failedPlan(
  { problems, notices, revision }: Exclude<Loaded, { repository: Repository }>,
  installation = '',
): Plan {
  return { ...emptyPlan(installation, revision), problems, notices };
}

/** The installation's own objects show that the cluster is the right one, but not that its state has not just moved. */
async function neighboursOf(
  { live, settings, installation }: Planning,
  lostState: Plan['lostState'],
): Promise<string[] | undefined> {
  const all = await findInstallations(live, settings.namespace);
  const installations = all.filter((other) => !lostState || other.installation === installation);
  const names = installations.map((installationRef) =>
    installationRef.installation === installation
      ? `${installation} (in ${installationRef.namespace})`
      : installationRef.installation,
  );
  return names.length > 0 ? names.sort() : undefined;
}

function bindingOf({ state }: Planning, { revision, dirty }: Repository): Plan['secretsBoundBy'] {
  if (state.keyStatus === 'stored') return 'hmac';
  return revision && !dirty ? 'commit' : 'nothing';
}

/** Answers come in any order; the plan must not. */
function inFileOrder<T extends Notice>(items: T[]): T[] {
  const unique = [...new Map(items.map((item) => [`${formatProblem(item)} ${appOf(item) ?? ''}`, item]))];
  return unique.sort(([left], [right]) => left.localeCompare(right, 'en', { numeric: true })).map(([, item]) => item);
}
