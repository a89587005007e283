import type { InventoryEntry } from '../model/operation.ts';
import type { Repository } from '../model/repository.ts';
import { Autoscalers } from './autoscalers.ts';
import type { ClusterView } from './cluster-view.ts';
import { compare } from './compare.ts';
import { departedFrom } from './departed.ts';
import type { Desired } from './desired.ts';
import { addDestructionRisks } from './destruction.ts';
import type { Draft, Planning } from './draft.ts';
import { settleFailures } from './failures.ts';
import { refuseFutileSteps } from './futile.ts';
import { addHandoverNeeds } from './handovers.ts';
import { layOut } from './layout.ts';
import { addMassDeletionRisks } from './mass-deletion.ts';
import { addRemovalNeeds, addWriteNeeds } from './needs.ts';
import { fieldsUnknownToNewSchemas } from './new-schemas.ts';
import { order } from './order.ts';
import { prune } from './prune.ts';
import type { ModuleRun } from './run-modules.ts';
import { addScopeNeeds } from './safeguards.ts';
import { inDoubt } from './shortcut.ts';
import { guardWhatPodsUse } from './still-used.ts';

export interface ObjectOptions {
  repository: Repository;
  view: ClusterView;
  exhaustive?: boolean;
  recheck?: ReadonlySet<string>;
  changedInputs?: unknown;
  sampleCreations?: boolean;
}

export interface PlannedObjects {
  /** With `others` among them, in order. */
  drafts: Draft[];
  /** Inventory entries to refresh or forget. */
  entries: Map<string, InventoryEntry | undefined>;
  unchanged: number;
}

/** Plans the manifests and the modules' objects alike: place, compare, prune, order. */
export async function planObjects(
  planning: Planning,
  options: ObjectOptions,
  runs: ModuleRun[],
  others: Draft[],
): Promise<PlannedObjects> {
  const { state, settings, problems, installation } = planning;
  const { repository, view } = options;

  const { desired, unplaced, directives, definitions, ...layout } = layOut(planning, repository, runs);
  problems.push(...layout.problems);

  const sources = {
    environment: view.environment,
    autoscalers: new Autoscalers(planning.live, desired, state.inventory),
    directives,
    foreseen: new Set(runs.flatMap(({ result }) => result.foreseen ?? [])),
    tasks: new Set(others.map(({ step }) => step.id)),
  };
  const doubts = { changed: view.changed, recheck: options.recheck, isPartial: options.changedInputs !== undefined };
  const doubted = options.exhaustive ? desired : await inDoubt(planning, desired, doubts, sources);
  const { failures, answers, uids, ...comparison } = await compare(
    planning,
    doubted,
    sources,
    options.sampleCreations ?? false,
  );

  const retained = new Set([
    ...unplaced,
    ...runs.flatMap(({ failed, context, result }) => (failed ? [...context.inventory] : (result.retain ?? []))),
  ]);
  const removals = Object.assign({}, ...runs.map(({ result }) => result.removals));
  const pruning = await prune(planning, { desired, retained, uids, removals });
  const misnamed = (await repository.findMisnamed?.(departedFrom(planning, repository, pruning.drafts))) ?? [];
  problems.push(...misnamed);
  if (misnamed.length > 0) pruning.drafts = [];
  const cured = settleFailures(planning, failures, [...comparison.drafts, ...pruning.drafts], definitions);

  const rank = new Map(doubted.map(({ id }, index) => [id, index]));
  const writes = [...comparison.drafts, ...cured].sort(
    (left, right) => (rank.get(left.step.id) ?? 0) - (rank.get(right.step.id) ?? 0),
  );
  const drafts = [
    ...others,
    ...writes,
    ...pruning.drafts.sort((left, right) => (left.step.id < right.step.id ? -1 : 1)),
  ];
  const troubled = new Set(problems.map(({ target }) => target));
  problems.push(...fieldsUnknownToNewSchemas(writes, desired).filter(({ target }) => !troubled.has(target)));
  const unplanned = failures.filter((failure) => troubled.has(failure.desired.key));

  await refuseFutileSteps(planning, drafts);
  addWriteNeeds(planning, drafts, { desired, directives, definitions });
  addRemovalNeeds(
    planning,
    drafts,
    unplanned.flatMap(({ subject }) => subject?.current ?? []),
  );
  await guardWhatPodsUse(planning, drafts, desired);
  addScopeNeeds(drafts, installation, state.accepted, settings);
  addHandoverNeeds(planning, drafts, desired);
  await addDestructionRisks(planning, drafts);
  addMassDeletionRisks(planning, drafts, pruning.forget);

  const touched = new Set([...writes.map(({ step }) => step.id), ...unplanned.map((failure) => failure.desired.id)]);
  return {
    drafts: order(planning, drafts, desired, new Set([...unplaced, ...unplanned.map((failure) => failure.desired.id)])),
    entries: new Map([
      ...movedFiles(planning, desired),
      ...answers,
      ...pruning.forget.map((id) => [id, undefined] as const),
    ]),
    unchanged: desired.filter(({ id, phase }) => !phase && !touched.has(id)).length,
  };
}

/** A manifest that has only moved to another file has no step, but its deletion should name the right one. */
function movedFiles({ state }: Planning, desired: Desired[]): [string, InventoryEntry][] {
  return desired.flatMap(({ entryKey, phase, details }): [string, InventoryEntry][] => {
    const entry = state.inventory.get(entryKey);
    return entry?.answer && !phase && entry.file !== details.position?.file
      ? [[entryKey, { ...entry, file: details.position?.file }]]
      : [];
  });
}
