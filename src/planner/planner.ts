import type { LiveReader } from '../kube/client.ts';
import type { Json } from '../model/json.ts';
import type { Plan } from '../model/plan.ts';
import { stopsCommit } from '../model/problem.ts';
import type { Repository } from '../model/repository.ts';
import { settingsOf } from '../model/settings.ts';
import { layOut } from './desired/layout.ts';
import { factsOf, type ModuleMemory, planAccepted, rememberSettled, runModules } from './desired/run-modules.ts';
import { taskDrafts } from './desired/task-drafts.ts';
import { hooksModule } from './hooks/section.ts';
import { type Housekeeping, housekeepingFor } from './housekeeping.ts';
import type { ClusterView } from './live/cluster-view.ts';
import { readOldPods } from './live/old-pods.ts';
import { readUsedDependents } from './live/owners.ts';
import type { SlowDryRuns } from './live/slow-dry-runs.ts';
import type { ModulePlan, Query } from './module.ts';
import type { ModuleEntry } from './module-entry.ts';
import { planObjects } from './objects.ts';
import { order } from './order/order.ts';
import { planDocument } from './plan-document.ts';
import { mergeDiagnostics } from './planning.ts';
import { scanChanges } from './policy/findings.ts';
import { verdictsOn } from './policy/policies.ts';
import { safeguardDrafts } from './policy/safeguards.ts';
import { destructionBy } from './risks/destruction.ts';
import { findRisks } from './risks/risks.ts';
import { usersOfWrites } from './risks/users.ts';
import { assess, buildSteps } from './step.ts';
import { deriveCauses } from './units/causes.ts';
import { declarationDrafts } from './units/declaration-drafts.ts';
import { candidateOf } from './units/declarations.ts';
import { findLostState, lostStateDraft } from './units/lost-state.ts';
import { withAcceptedNames } from './units/names.ts';
import { checkSafeguards } from './validate.ts';

export type { Housekeeping } from './housekeeping.ts';
export { failedPlan } from './plan-document.ts';

export interface PlanInput {
  repository: Repository;
  view: ClusterView;
  live: LiveReader;
  modules: ModuleEntry[];
  now?: Date;
  /** Dry-runs every object, whatever is cached. */
  exhaustive?: boolean;
  /** Inventory keys to dry-run in any case. */
  recheck?: ReadonlySet<string>;
  /** Makes this a partial plan. By module, the keys of its inputs that have changed; the other modules are not asked again. */
  changedInputs?: ReadonlyMap<string, ReadonlySet<string>>;
  /** An empty map that a long-lived caller passes to every plan. */
  memory?: Map<string, ModuleMemory>;
  /** What a command asks of a module, by the module's name. */
  requests?: Record<string, Json>;
  /** Has the modules look for findings in what changes. Left out, they do if a policy reads findings. */
  scan?: boolean;
  /** The repository comes from a pull request. */
  untrusted?: boolean;
  /** Of many objects in new namespaces, dry-runs one for each set of fields. For an apply that nobody reviews first. */
  sampleCreations?: boolean;
  /**
   * The repository is the accepted units, planned for their repairs and upkeep: manifests that have not been applied are
   * left out, and nothing that git declared is pruned. `leaving` are the keys of objects whose deletion waits.
   */
  acceptedOnly?: { leaving: ReadonlySet<string> };
  /** The ids of the steps that the caller is running. */
  inFlight?: ReadonlySet<string>;
  /** With this, the plan goes on without the dry runs that hang. */
  slowDryRuns?: SlowDryRuns;
  signal?: AbortSignal;
}

export interface Planned {
  plan: Plan;
  housekeeping: Housekeeping;
  gauges: NonNullable<ModulePlan['gauges']>;
  /** By module, what it has read besides its objects and its inputs. */
  queries: ReadonlyMap<string, Query[]>;
  /** The inventory keys of the objects that the plan says nothing about. */
  unchecked: ReadonlySet<string>;
  /** The server has yet to answer about an object that changes, so steps may be missing. */
  isIncomplete: boolean;
}

/** Compares a repository with the cluster. It has no means to write, and each stage only returns values. */
export async function plan(given: PlanInput): Promise<Planned> {
  const input = { ...given, repository: withAcceptedNames(given.repository, given.view.state) };
  const { repository, view, live, now = new Date(), memory = new Map() } = input;
  const { state, cluster } = view;
  const { name: installation, value } = repository.installation;
  const planning = { installation, settings: settingsOf(value), state, live, discovery: await live.discovery() };

  // What is desired: the manifests, and what the modules make of their declarations.
  const safeguards = { problems: await checkSafeguards(repository) };
  const moduleOptions = { ...input, now, memory, changed: input.changedInputs };
  const asked = await runModules(planning, repository, moduleOptions);
  const hasApps = repository.apps || asked.some(({ entry }) => entry.kinds.includes('App'));
  const apps = hasApps ? new (await import('./apps/index.ts')).AppStages(planning, repository, asked) : undefined;
  const runs = apps?.runs ?? asked;
  const [units, placed] = [candidateOf(planning, repository, runs), layOut(planning, repository, runs)];
  const [candidate, layout] = apps ? [apps.withTerms(units), apps.arrange(placed)] : [units, placed];

  // What has to change: a draft for each declaration, task, write and removal.
  const tasks = runs.flatMap(({ name, result }) => taskDrafts(planning, name, result.tasks ?? [], input.inFlight));
  const objects = await planObjects(planning, { ...input, apps }, { layout, runs, tasks });
  const hasSyncs = !input.acceptedOnly && (layout.hasSyncMarks || state.records(hooksModule).size > 0);
  const syncs = hasSyncs
    ? await (await import('./hooks/syncs.ts')).planSyncs(planning, {
        ...objects,
        layout,
        candidate,
        inFlight: input.inFlight,
      })
    : undefined;
  const lostState = await findLostState(planning, objects.ownsObjects);
  const facts = factsOf(runs);
  const changes = [
    ...(lostState
      ? [lostStateDraft(repository, candidate, lostState)]
      : await safeguardDrafts(planning, repository, candidate, facts)),
    ...declarationDrafts(planning, runs, candidate),
    ...(syncs?.drafts ?? []),
    ...(await deriveCauses(planning, [...tasks, ...objects.drafts], runs, (run) =>
      planAccepted(planning, repository, run, moduleOptions),
    )),
  ];

  // In which order, and at what risk.
  const ofApps = await apps?.order(changes, layout, objects.problems);
  const drafts = ofApps?.drafts ?? changes;
  const [oldPods, dependents, destruction] = await Promise.all([
    readOldPods(planning, drafts, layout.desired),
    readUsedDependents(planning, drafts),
    destructionBy(planning, drafts, { isPartial: input.changedInputs !== undefined }),
  ]);
  const keepBlocked = [...safeguards.problems, ...objects.problems].some(stopsCommit);
  const ordered = order(planning, drafts, {
    ...objects,
    layout,
    oldPods,
    dependents,
    destruction,
    keepBlocked,
    syncs,
    appEdges: ofApps?.edges,
    byModules: runs.map(({ result }) => result.order),
  });
  const risks = await findRisks(planning, drafts, { oldPods, destruction, gone: objects.forget });
  const users = usersOfWrites(planning, drafts, layout.desired);
  const scan = await scanChanges(planning, runs, ordered.drafts, { asked: input.scan, candidate });

  // What the policies say. Only now is each step built.
  const assessed = assess(state, ordered.drafts, { risks, destruction, users, findings: scan.findings });
  const verdicts = await verdictsOn(planning, assessed, candidate, facts);
  const steps = buildSteps(assessed, verdicts, ordered.prerequisites);

  rememberSettled(memory, runs, steps, { repository, generation: state.generation });
  const diagnostics = mergeDiagnostics([safeguards, objects, syncs ?? {}, ofApps ?? {}, ordered, scan]);
  const results = { steps, verdicts, facts, cluster, lostState, candidate, runs, objects, diagnostics };
  return {
    plan: await planDocument(planning, repository, { ...results, apps: apps?.summary() }),
    housekeeping: housekeepingFor(planning, { ...results, syncs, hasProblems: diagnostics.problems.length > 0 }),
    gauges: runs.flatMap(({ result }) => result.gauges ?? []),
    queries: new Map(runs.map(({ name, result }) => [name, result.queries ?? []])),
    unchecked: objects.unchecked,
    isIncomplete: objects.isIncomplete,
  };
}
