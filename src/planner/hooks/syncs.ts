import { describe } from '../../model/object.ts';
import { type Accepted, declarationId } from '../../model/plan.ts';
import { invalid, messageOf, type Problem } from '../../model/problem.ts';
import { isApplied } from '../desired/desired.ts';
import type { Layout } from '../desired/layout.ts';
import { taskDrafts } from '../desired/task-drafts.ts';
import { isMereAdoption } from '../diff/adoption.ts';
import { type Draft, isDeletion } from '../draft.ts';
import type { Housekeeping } from '../housekeeping.ts';
import type { Task } from '../module-task.ts';
import type { NeedEdge, OrderEdge } from '../order/edge.ts';
import type { Diagnostics, Planning } from '../planning.ts';
import { type Application, applicationsIn } from './applications.ts';
import { readDeleteHooks } from './delete-hooks.ts';
import { ownerFault, schemaFault } from './hook.ts';
import { markNotices } from './notices.ts';
import { hooksModule } from './section.ts';
import { digestsOf, isSame, type SyncRecord } from './sync-record.ts';
import { type HookStep, hookStepsOf, syncId, syncTasks } from './sync-tasks.ts';
import { type Sync, waveEdges } from './waves.ts';

export interface Syncs extends Required<Diagnostics>, Pick<Housekeeping, 'tasks' | 'records'> {
  /** The inventory keys of objects that were ordinary manifests, and that a hook's run has since replaced. */
  forget: string[];
  drafts: Draft[];
  /** Takes the needs that Kubernetes implies and that annotations name, which waves give way to. */
  edges(needs: NeedEdge[]): OrderEdge[];
}

interface Inputs {
  layout: Layout;
  /** The writes and removals. */
  drafts: Draft[];
  unplanned: ReadonlySet<string>;
  inFlight?: ReadonlySet<string>;
  /** What the plan would accept. */
  candidate: Accepted;
}

/** Plans the hooks of each application that changes, and the order that its hooks and waves ask for. */
export async function planSyncs(
  planning: Planning,
  { layout, drafts, unplanned, inFlight, candidate }: Inputs,
): Promise<Syncs> {
  const { state } = planning;
  const applications = applicationsIn(planning, layout, drafts);
  const [accepted, staying] = [state.accepted, candidate].map((one) => new Set(one?.declarations.map(declarationId)));
  const isLeaving = (id: string): boolean => !!accepted?.has(id) && !staying?.has(id);
  const planned = await Promise.all(
    applications.map((one) =>
      isLeaving(one.id)
        ? planRemoval(planning, one, inFlight)
        : planSync(planning, one, { record: currentSync(planning, one), directives: layout.directives, inFlight }),
    ),
  );

  const hasHooks = new Map(applications.map(({ id, hooks }) => [id, hooks.length > 0]));
  const records = [...state.records(hooksModule)] as [string, SyncRecord][];
  // An App that cannot be read has no manifests in this plan, and its sync goes on when it can.
  const isKept = (id: string): boolean => isLeaving(id) || (hasHooks.get(id) ?? !!accepted?.has(id));
  const current = records.flatMap(([id, { number }]) => (isKept(id) ? [`${syncId(id, number)}/`, syncId(id)] : []));
  const isSure = layout.problems.length === 0;
  const finished = [...state.journal(hooksModule)].flatMap(([id, { status }]) => (status === 'finished' ? id : []));
  return {
    forget: layout.hooks.flatMap(({ key }) =>
      state.inventory.has(key) && finished.some((id) => id.endsWith(`/${key}`)) ? key : [],
    ),
    drafts: planned.flatMap(({ tasks }) => tasks),
    problems: planned.flatMap(({ problems }) => problems),
    notices: markNotices([...layout.desired, ...layout.hooks], layout.directives),
    records: records.flatMap(([key]) => (isSure && !isKept(key) ? { module: hooksModule, key } : [])),
    tasks: [...state.journal(hooksModule).keys()].flatMap((id) =>
      isSure && !current.some((prefix) => id.startsWith(prefix)) ? { module: hooksModule, id } : [],
    ),
    edges: (needs) => planned.flatMap((sync) => waveEdges(planning, sync, { layout, unplanned, needs })),
  };
}

type PlannedSync = Sync & { problems: Problem[] };

/** Delete hooks run only if the removal deletes something: an App that is renamed or does not prune leaves its objects. */
async function planRemoval(
  planning: Planning,
  application: Application,
  inFlight: Inputs['inFlight'],
): Promise<PlannedSync> {
  const { id, changes } = application;
  const last = planning.state.records(hooksModule).get(id) as SyncRecord | undefined;
  const none = { application, steps: [], tasks: [], problems: [] };
  if (!last?.hasDeleteHooks || !(last.isRemoval || changes.some(isDeletion))) return none;
  const record: SyncRecord = last.isRemoval
    ? last
    : { ...last, number: last.number + 1, adopted: undefined, isRemoval: true };
  try {
    const { hooks, directives } = await readDeleteHooks(planning, syncId(id));
    return await planSync(planning, { ...application, hooks }, { record, directives, inFlight });
  } catch (error) {
    const app = id.slice('App/'.length);
    const message = `The delete hooks of the App ${app} cannot be read: ${messageOf(error)}.`;
    return {
      ...none,
      problems: [{ ...invalid(message, undefined, 'Declare the App again without them, and then remove it.'), app }],
    };
  }
}

async function planSync(
  planning: Planning,
  application: Application,
  { record, directives, inFlight }: { record?: SyncRecord } & Pick<Layout, 'directives'> & Pick<Inputs, 'inFlight'>,
): Promise<PlannedSync> {
  if (!record) return { application, steps: [], tasks: [], problems: [] };
  const journal = planning.state.journal(hooksModule);
  const steps = hookStepsOf(application, record, directives);
  const due = steps.filter(({ id }) => journal.get(id)?.status !== 'finished');
  const hasWork = application.changes.length > 0 || due.some(({ phase }) => phase !== 'SyncFail');
  const problems = hasWork ? (await Promise.all(due.map((step) => inspect(planning, step)))).flat() : [];
  const tasks = syncTasks(planning, application, record, steps);
  const drafts = taskDrafts(planning, hooksModule, tasks as Task[], inFlight);
  const start = drafts.find(({ step }) => step.id === syncId(application.id))?.step.id;
  return { application, steps: due, start, tasks: drafts, problems };
}

/** The sync that the application's manifests call for: the recorded one, a new one, or none. */
function currentSync(planning: Planning, application: Application): SyncRecord | undefined {
  const { state } = planning;
  const { id, hooks, objects, changes } = application;
  if (hooks.length === 0) return undefined;
  const last = state.records(hooksModule).get(id) as SyncRecord | undefined;
  const ofHooks = digestsOf(hooks, state);
  const adoptions = changes.filter((draft) => isMereAdoption(state, draft));
  // Before hooks were run, their manifests were applied as any other.
  const haveHooksChanged = last
    ? !!last.isRemoval || !isSame(last.hooks, ofHooks, state)
    : adoptions.length === 0 && hooks.some((hook) => !isApplied(planning, hook));
  const isChanged = haveHooksChanged || changes.some((draft) => changesObject(draft) && !adoptions.includes(draft));
  const next = (): SyncRecord => ({
    number: (last?.number ?? 0) + 1,
    hooks: ofHooks,
    objects: digestsOf(objects, state),
  });
  if (!last) return isChanged ? next() : adoptions.length > 0 ? { ...next(), adopted: true } : undefined;
  if (!isChanged && isOver(planning, application, last)) return undefined;
  const isLast = !haveHooksChanged && isSame(last.objects, digestsOf(objects, state), state);
  return isLast ? last : isChanged ? next() : undefined;
}

function changesObject({ step }: Draft): boolean {
  return step.operation?.type !== 'record' && step.action !== 'release';
}

/** Saves a plan with no change from digesting every manifest. */
function isOver({ state }: Planning, { id }: Application, { number, adopted, tasks = [] }: SyncRecord): boolean {
  const journal = state.journal(hooksModule);
  return !!adopted || tasks.every((task) => journal.get(`${syncId(id, number)}/${task}`)?.status === 'finished');
}

/** Notes what now has the hook's name, and gives a problem if the hook is sure to fail. */
async function inspect({ live, installation }: Planning, step: HookStep): Promise<Problem[]> {
  const { hook, object, sensitive } = step;
  const { position } = hook.details;
  try {
    step.occupant =
      hook.resource && (await live.get({ ...hook.ref, name: object.metadata.name }, { metadataOnly: true }))?.metadata;
    const { occupant } = step;
    const fault = ownerFault(occupant, installation) ?? (await schemaFault({ object, occupant, sensitive }, live));
    return fault
      ? [{ ...invalid(`The hook ${describe(hook.ref)} cannot run: ${fault}.`, position), target: hook.key }]
      : [];
  } catch (error) {
    const message = `The hook ${describe(hook.ref)} could not be checked: ${messageOf(error)}`;
    return [{ type: 'unknown', message, position, target: hook.key }];
  }
}
