import { labels } from '../../model/names.ts';
import { describe } from '../../model/object.ts';
import type { InventoryEntry } from '../../model/operation.ts';
import type { Layout } from '../desired/layout.ts';
import type { ModuleRun } from '../desired/run-modules.ts';
import { scopeFilter } from '../desired/scope.ts';
import { refOfEntry } from '../live/changed-objects.ts';
import type { LiveObjects } from '../live/live-objects.ts';
import type { ObjectOptions } from '../objects.ts';
import type { Planning } from '../planning.ts';
import { departedFrom } from './departed.ts';
import { lateCreations } from './late-creations.ts';
import { type Pruning, prune } from './prune.ts';
import { toleratingSideEffects } from './side-effects.ts';
import { isTraceOf, searchUnrecorded } from './unrecorded.ts';

type Entries = [string, InventoryEntry][];

interface SignsOfLoss {
  isRestored: boolean;
  lacksEntries: boolean;
}

/** Works out what may be pruned, and prunes it. `entries` put what was found by its label back into the inventory. */
export async function planRemovals(
  planning: Planning,
  options: ObjectOptions,
  { layout, runs, live }: { layout: Layout; runs: ModuleRun[]; live: LiveObjects },
): Promise<Pruning & { entries: Entries }> {
  const { repository, view, acceptedOnly, apps } = options;
  const { state } = planning;
  const failed = new Set<string | undefined>(runs.flatMap((run) => (run.failed ? run.name : [])));
  const signs = signsOfLoss(planning, live);
  const { isRestored } = signs;
  const { found, notices } = await findUnrecorded(planning, options, layout, signs);
  const isRetained = ({ generated, unrecorded }: InventoryEntry): boolean | undefined =>
    // An unrecorded object may be one that the failed module would ask for.
    (acceptedOnly && !generated) || (unrecorded && failed.size > 0);
  const retained = new Set([
    ...layout.unplaced,
    ...layout.hooks.map(({ entryKey }) => entryKey),
    ...(layout.resting ?? []),
    ...runs.flatMap(({ failed, context, result }) => (failed ? [...context.inventory] : (result.retain ?? []))),
    ...(acceptedOnly || failed.size > 0 ? [...state.inventory, ...found] : []).flatMap(([key, entry]) =>
      isRetained(entry) ? key : [],
    ),
  ]);
  const { changed } = await view.listing;
  const lateCreated = acceptedOnly
    ? []
    : lateCreations(state).filter(([key, { module }]) => changed.has(key) && !failed.has(module));
  const inherited = (acceptedOnly ? [] : runs.filter((run) => !run.failed)).flatMap(({ name, result }) =>
    Object.entries(result.inherited ?? {})
      .filter(([key]) => !state.inventory.has(key))
      .map(([key, entry]): Entries[0] => [key, { ...entry, module: name }]),
  );
  // Without a UID, only an object that still has the label counts.
  const late = [
    ...found.map(([key, entry]): Entries[0] => [key, { ...entry, uid: undefined }]),
    ...lateCreated,
    ...inherited,
  ];
  const removals = Object.assign({}, ...runs.map(({ result }) => result.removals));
  const { desired } = layout;
  const spared = acceptedOnly ? undefined : apps?.spared([state.inventory, late], layout, retained);
  for (const key of spared?.keys ?? []) retained.add(key);
  const releases = (entry: InventoryEntry): boolean => !!apps?.releases(entry);
  const pruning = await prune(planning, { desired, retained, uids: live.uids, removals, late, isRestored, releases });

  // Nothing is removed while a file with a wrong name may still declare it.
  const misnamed = (await repository.findMisnamed?.(departedFrom(planning, repository, pruning.drafts))) ?? [];
  const drafts = misnamed.length > 0 ? [] : pruning.drafts.map((draft) => toleratingSideEffects(planning, draft));
  const leaving = new Set(pruning.drafts.map(({ step }) => step.id));
  return {
    ...pruning,
    drafts: drafts.toSorted((left, right) => (left.step.id < right.step.id ? -1 : 1)),
    problems: [...pruning.problems, ...misnamed],
    notices: [...pruning.notices, ...notices, ...(spared?.notices ?? [])],
    entries: found.filter(([key]) => leaving.has(key) || failed.size > 0),
  };
}

/** What the declared objects show of the inventory's past. */
function signsOfLoss({ state, installation }: Planning, { observations }: LiveObjects): SignsOfLoss {
  const seen = [...observations].flatMap(([key, { object }]) =>
    object?.metadata.labels?.[labels.installation] === installation ? { object, entry: state.inventory.get(key) } : [],
  );
  return {
    isRestored: seen.some(({ object, entry }) => entry?.uid && entry.uid !== object.metadata.uid),
    lacksEntries: state.hasLostEntries || seen.some(({ object, entry }) => !entry && isTraceOf(installation, object)),
  };
}

/** Every plan sees those that are beside recorded objects of their kind. Only one with reason to doubt asks for more. */
async function findUnrecorded(
  planning: Planning,
  { view, exhaustive, changedInputs, acceptedOnly }: ObjectOptions,
  layout: Layout,
  { isRestored, lacksEntries }: SignsOfLoss,
): Promise<{ found: Entries; notices: Pruning['notices'] }> {
  if (acceptedOnly) return { found: [], notices: [] };
  const { state, settings } = planning;
  const undeclared = (entries: Entries = []): Entries => {
    if (entries.length === 0) return [];
    const isInScope = scopeFilter(settings);
    const known = new Set([
      ...state.unconfirmed.keys(),
      ...[...layout.desired, ...layout.hooks].map(({ entryKey }) => entryKey),
    ]);
    return entries.filter(
      ([key, entry]) => !known.has(key) && !state.inventory.has(key) && isInScope(refOfEntry(key, entry)),
    );
  };
  const isInDoubt = (isRestored || lacksEntries) && changedInputs === undefined;
  if (!exhaustive && !isInDoubt) return { found: undeclared((await view.listing).unrecorded), notices: [] };

  const { found, doubtful, unlistedKinds } = await searchUnrecorded(planning, isRestored);
  const notices = undeclared(doubtful).map(([key, entry]) => ({
    message: `${describe(refOfEntry(key, entry))} was restored with this installation's label, and is not declared. It stays, since nothing shows that trimtab made it. Delete it if it has left the repository.`,
    target: key,
  }));
  const unsearched = {
    message: `${unlistedKinds} ${unlistedKinds === 1 ? 'kind' : 'kinds'} could not be searched for objects that the inventory lacks. Run "trimtab apply --exhaustive" once with credentials that may list everything.`,
  };
  return { found: undeclared(found), notices: isInDoubt && unlistedKinds > 0 ? [...notices, unsearched] : notices };
}
