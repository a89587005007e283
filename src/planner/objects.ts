import type { KubeObject } from '../model/object.ts';
import type { InventoryEntry } from '../model/operation.ts';
import type { Repository } from '../model/repository.ts';
import type { AppStages } from './apps/index.ts';
import { unplannedDependencies } from './desired/declared-dependencies.ts';
import { type Desired, isApplied } from './desired/desired.ts';
import type { Layout } from './desired/layout.ts';
import type { ModuleRun } from './desired/run-modules.ts';
import { AdmissionRules } from './diff/admission.ts';
import { withClaimChanges } from './diff/claim-changes.ts';
import { compare } from './diff/compare.ts';
import { futileSteps } from './diff/futile.ts';
import { inheritedReplicas } from './diff/inherited-replicas.ts';
import { awaitingKind } from './diff/new-kinds.ts';
import { fieldsUnknownToNewSchemas } from './diff/new-schemas.ts';
import type { Draft } from './draft.ts';
import { Autoscalers } from './live/autoscalers.ts';
import { cacheMisses } from './live/cache.ts';
import type { ClusterView } from './live/cluster-view.ts';
import { readLiveObjects } from './live/live-objects.ts';
import { DryRunPending, type SlowDryRuns } from './live/slow-dry-runs.ts';
import { type Diagnostics, mergeDiagnostics, type Planning } from './planning.ts';
import { planRemovals } from './prune/removals.ts';
import { isTraceOf } from './prune/unrecorded.ts';

export interface ObjectOptions {
  repository: Repository;
  view: ClusterView;
  exhaustive?: boolean;
  recheck?: ReadonlySet<string>;
  changedInputs?: unknown;
  sampleCreations?: boolean;
  acceptedOnly?: { leaving: ReadonlySet<string> };
  slowDryRuns?: SlowDryRuns;
  apps?: Pick<AppStages, 'spared' | 'releases'>;
}

export interface PlannedObjects extends Required<Diagnostics> {
  /** The writes in the order of their declaration, then the removals by id. */
  drafts: Draft[];
  /** The step ids of what is declared but could not be planned. */
  unplanned: Set<string>;
  /** The live objects of those, which stay as they are. */
  unplannedObjects: KubeObject[];
  /** The inventory keys of objects that are gone, or no longer ours. */
  forget: string[];
  /** Inventory entries to refresh. */
  entries: Map<string, InventoryEntry>;
  unchanged: number;
  /** The inventory keys of the objects that were not compared, or whose dry run is still under way. */
  unchecked: Set<string>;
  /** One of those changes. */
  isIncomplete: boolean;
  /** Some live object carries the installation's label. */
  ownsObjects: boolean;
}

/** Finds the writes and removals of objects, the manifests' and the modules' alike. */
export async function planObjects(
  planning: Planning,
  options: ObjectOptions,
  { layout, runs, tasks }: { layout: Layout; runs: ModuleRun[]; tasks: Draft[] },
): Promise<PlannedObjects> {
  const { desired } = layout;
  const { environment, listing } = options.view;
  const { changed } = await listing;
  const autoscalers = new Autoscalers(planning, desired);
  const admission = new AdmissionRules(runs);
  const validity = { changed, recheck: options.recheck, isPartial: options.changedInputs !== undefined };
  const uncached = options.exhaustive
    ? desired
    : await cacheMisses(planning, desired, validity, { environment, autoscalers, admission });
  const skipped = new Set(
    options.acceptedOnly ? uncached.filter((one) => !one.module && !isApplied(planning, one)) : [],
  );
  const misses = uncached.filter((one) => !skipped.has(one));
  const live = await readLiveObjects(planning, misses, options.sampleCreations ?? false);

  const pruning = await planRemovals(planning, options, { layout, runs, live });
  const comparison = await compare(planning, misses, live, {
    layout,
    environment,
    autoscalers,
    inheritedReplicas: inheritedReplicas(planning, desired, pruning.drafts, live),
    admission,
    slowDryRuns: options.slowDryRuns,
    tasks: new Set(tasks.map(({ step }) => step.id)),
  });
  const slow = comparison.failures.flatMap(({ error, desired }) => (error instanceof DryRunPending ? desired : []));
  const slowChanges = slow.filter((one) => !isApplied(planning, one));
  const failures = comparison.failures.filter(({ error }) => !(error instanceof DryRunPending));
  const found = [...comparison.drafts, ...pruning.drafts];
  const settled =
    failures.length + pruning.drafts.length > 0
      ? await (await import('./refusals/failures.ts')).settleFailures(planning, failures, found, layout, runs)
      : { drafts: found, problems: [] };
  // An object whose deletion waits is repaired, but not made again.
  const isRevival = ({ step }: Draft): boolean =>
    step.action === 'create' && !!options.acceptedOnly?.leaving.has(step.id);
  const writes = inOrderOf(misses, settled.drafts)
    .filter((draft) => !isRevival(draft))
    .map((draft) => awaitingKind(draft, layout));
  const removals = settled.drafts.filter(({ step }) => step.operation?.type === 'remove');
  const drafts = [...(await withClaimChanges(planning, writes)), ...removals];

  const { problems, notices } = mergeDiagnostics([layout, pruning, comparison, settled]);
  const reported = new Set(problems.map(({ target }) => target));
  const unplanned = failures.filter((failure) => reported.has(failure.desired.key));
  const unplannedIds = [...unplanned.map((failure) => failure.desired), ...slowChanges].map(({ id }) => id);
  const touched = new Set([...writes.map(({ step }) => step.id), ...unplannedIds]);
  return {
    drafts,
    unplanned: new Set([...layout.unplaced, ...unplannedIds, ...runs.flatMap(unplannedDependencies)]),
    unplannedObjects: unplanned.flatMap(({ write }) => write?.current ?? []),
    forget: pruning.forget,
    entries: new Map([
      ...(validity.isPartial ? [] : movedManifests(planning, desired)),
      ...comparison.entries,
      ...pruning.entries,
    ]),
    unchanged: desired.filter(({ id, phase }) => !phase && !touched.has(id)).length,
    unchecked: new Set([...skipped, ...slow].map(({ entryKey }) => entryKey)),
    isIncomplete: slowChanges.length > 0,
    ownsObjects: [...live.observations.values()].some(
      ({ object }) => object && isTraceOf(planning.installation, object),
    ),
    problems: [
      ...problems,
      ...fieldsUnknownToNewSchemas(writes, desired).filter(({ target }) => !reported.has(target)),
      ...(await futileSteps(planning, drafts)),
    ],
    notices,
  };
}

function inOrderOf(desired: Desired[], drafts: Draft[]): Draft[] {
  const byId = new Map(drafts.map((draft) => [draft.step.id, draft]));
  return desired.flatMap(({ id }) => byId.get(id) ?? []);
}

/** A manifest that has only moved to another file or declaration has no step, but its deletion should name the right one. */
function movedManifests({ state }: Planning, desired: Desired[]): [string, InventoryEntry][] {
  return desired.flatMap(({ entryKey, phase, details }): [string, InventoryEntry][] => {
    const entry = state.inventory.get(entryKey);
    const [file, declaredBy] = [details.position?.file, details.causedBy];
    const hasMoved = entry?.file !== file || entry?.declaredBy?.join() !== declaredBy?.join();
    return entry?.answer && !phase && hasMoved ? [[entryKey, { ...entry, file, declaredBy }]] : [];
  });
}
