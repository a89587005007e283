import { keyOf, refOf } from '../../model/object.ts';
import { declarationId } from '../../model/plan.ts';
import type { ModuleRun } from '../desired/run-modules.ts';
import type { ModulePlan, StepDetails } from '../module.ts';
import type { AppSet } from './app-set.ts';
import type { Sparing } from './sparing.ts';

/** A settled run comes back in later plans, and must stay the same object. */
const fitted = new WeakSet<ModuleRun>();

/** Modules know nothing of Apps. This gives their steps the App of their declaration, and leaves out those of Apps that rest. */
export function fitToApps(run: ModuleRun, apps: AppSet, sparing: Sparing): ModuleRun {
  if (fitted.has(run)) return run;
  const { entry, context } = run;
  const alone = new Set(
    [...sparing.declarations, ...(run.withheld ?? [])].filter((id) =>
      entry.kinds.includes(id.split('/', 1)[0] as string),
    ),
  );
  const adjust = (): Partial<ModuleRun> => {
    if (entry.kinds.includes('App')) return { result: ofAppModule(run.result, apps, alone) };
    const result = withApps(run.result, apps);
    if (entry.namespaced) return { result: withoutUninstalls(leavingAlone(result, alone, run), apps, run) };
    // Any other module's steps do not say which declaration they are for.
    const isAsAccepted = (id: string): boolean =>
      context.declarations.some((one) => declarationId(one) === id && context.isAccepted(one));
    const open = [...alone].filter((id) => !isAsAccepted(id));
    if (open.length === 0) return { result };
    const managesNothing =
      context.inventory.size + context.records.size + (result.tasks?.length ?? 0) + (result.objects?.length ?? 0) === 0;
    if (managesNothing) return { result: { ...result, unplanned: [...(result.unplanned ?? []), ...open] } };
    const message = `What the module ${run.name} manages stays as it is, since the App of ${open.join(', ')} is suspended or cannot be read.`;
    return { failed: true, result: { problems: result.problems, notices: [{ message }] } };
  };
  const adjusted = { ...run, ...adjust() };
  fitted.add(adjusted);
  return adjusted;
}

function ofAppModule(result: ModulePlan, { repository }: AppSet, alone: ReadonlySet<string>): ModulePlan {
  const resolved = [...(repository.apps ?? [])].flatMap(([name, { resolved }]) =>
    resolved ? [[`App/${name}`, { resolved }] as const] : [],
  );
  return {
    ...result,
    declarations: Object.fromEntries(resolved),
    queries: repository.liveInputs,
    unplanned: [...alone],
  };
}

function withApps(result: ModulePlan, apps: AppSet): ModulePlan {
  const marked = <T extends StepDetails>(details: T): T => {
    const app = details.causedBy?.[0] && apps.appOf(details.causedBy[0]);
    return app ? { ...details, app } : details;
  };
  const inherited = Object.entries(result.inherited ?? {}).map(([key, entry]) => {
    const { app, causedBy } = marked(result.removals?.[key] ?? {});
    return [key, { ...entry, app, declaredBy: causedBy }];
  });
  return {
    ...result,
    objects: result.objects?.map(marked),
    tasks: result.tasks?.map(marked),
    inherited: Object.fromEntries(inherited),
  };
}

/** Takes out all that the module would do for these declarations. */
function leavingAlone(result: ModulePlan, ids: ReadonlySet<string>, { context }: ModuleRun): ModulePlan {
  if (ids.size === 0) return result;
  const isTheirs = (causedBy: string[] | undefined): boolean => !!causedBy?.some((id) => ids.has(id));
  const { objects = [], tasks = [], removals = {}, inherited = {} } = result;
  // The state does not say which encrypted declaration an uninstall is for.
  const stays = ({ causedBy }: StepDetails): boolean => !causedBy || isTheirs(causedBy);
  return {
    ...result,
    objects: objects.filter(({ causedBy }) => !isTheirs(causedBy)),
    tasks: tasks.filter((task) => !stays(task)),
    retain: [
      ...(result.retain ?? []),
      ...objects.flatMap(({ object, causedBy }) => (isTheirs(causedBy) ? keyOf(refOf(object)) : [])),
      ...[...context.inventory].filter((key) => {
        const declaredBy = context.entryOf(key)?.declaredBy;
        return !declaredBy || isTheirs(declaredBy);
      }),
    ],
    inherited: Object.fromEntries(Object.entries(inherited).filter(([key]) => !isTheirs(removals[key]?.causedBy))),
    unplanned: [...(result.unplanned ?? []), ...ids],
    forget: [],
    dropRecords: [],
    memos: result.memos?.filter(({ content }) => content),
  };
}

/** A chart that leaves an App which does not prune is not uninstalled. Its record starts its tasks' ids, and is dropped. */
function withoutUninstalls(result: ModulePlan, apps: AppSet, { context }: ModuleRun): ModulePlan {
  const { tasks = [], forget = [], dropRecords = [] } = result;
  const dropped = tasks.filter(
    ({ app, causedBy = [] }) => apps.termsOf(app).keep && !causedBy.some((id) => apps.isDeclared(id)),
  );
  if (dropped.length === 0) return result;
  const records = [...context.records.keys()].filter((key) => dropped.some(({ id }) => id.startsWith(`${key}/`)));
  return {
    ...result,
    tasks: tasks.filter((task) => !dropped.includes(task)),
    forget: [...forget, ...records],
    dropRecords: [...dropRecords, ...records],
  };
}
