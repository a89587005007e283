import { hasPods } from '../../health/built-in.ts';
import { closure, dependenciesIn } from '../../model/graph.ts';
import { groupBy } from '../../model/group-by.ts';
import { isBuiltIn, type ObjectRef } from '../../model/object.ts';
import { phases, waveOf } from '../../model/sync-marks.ts';
import type { Layout } from '../desired/layout.ts';
import { type Draft, isDeletion } from '../draft.ts';
import { hard, type NeedEdge, type OrderEdge, preference, soft } from '../order/edge.ts';
import type { Planning } from '../planning.ts';
import type { Application } from './applications.ts';
import { runsToCompletion } from './hook.ts';
import type { HookStep } from './sync-tasks.ts';

export interface Sync {
  application: Application;
  /** The id of the step that records it, if that is still to run. */
  start?: string;
  /** The hooks that are still to run. */
  steps: HookStep[];
  tasks: Draft[];
}

interface Context {
  layout: Pick<Layout, 'directives' | 'definitions'>;
  unplanned: ReadonlySet<string>;
  needs: NeedEdge[];
}

/** A hook or an object, at its place in the sync. */
interface Member {
  id: string;
  phase: number;
  wave: number;
  /** An `unchanged` object has no step, and is only awaited. */
  type: 'hook' | 'write' | 'unchanged';
}

const syncPhase = phases.indexOf('Sync');
const byPlace = (one: Member, other: Member): number => one.phase - other.phase || one.wave - other.wave;

/** Each wave of each phase starts when the one before it is healthy. */
export function waveEdges(planning: Planning, sync: Sync, context: Context): OrderEdge[] {
  const { application, start, tasks } = sync;
  if (application.changes.length + tasks.length === 0) return [];
  const steps = sync.steps.filter(({ phase }) => phase !== 'SyncFail');
  const ofHooks = hookNeeds(sync, context);
  const members = pulledForward(
    [
      ...steps.map(({ id, phase, wave }): Member => ({ id, phase: phases.indexOf(phase), wave, type: 'hook' })),
      ...objectsOf(planning, application, context),
    ],
    [...context.needs, ...ofHooks],
  );

  const edges: OrderEdge[] = [...ofHooks];
  let earlier: Member[] = [];
  for (const wave of groupBy(members.sort(byPlace), ({ phase, wave }) => `${phase} ${wave}`).values()) {
    const acting = wave.filter(({ type }) => type !== 'unchanged');
    for (const { id } of acting) {
      if (start) edges.push(hard(id, start));
      for (const other of earlier) edges.push(soft(id, other.id, other.type === 'hook' ? 'applied' : 'healthy'));
    }
    // Only a step passes on what it waits for.
    earlier = acting.length > 0 ? wave : [...earlier, ...wave];
  }
  return [...edges, ...removalEdges(sync, steps), ...endEdges(sync, members)];
}

function objectsOf({ state }: Planning, { objects, changes }: Application, { layout, unplanned }: Context): Member[] {
  const changed = new Set(changes.map(({ step }) => step.id));
  const hasHealth = (id: string, ref: ObjectRef): boolean =>
    hasPods(ref) || !isBuiltIn(ref) || !!state.inventory.get(id)?.unsettled;
  return objects.flatMap(({ id, ref }): Member[] => {
    const place = { id, phase: syncPhase, wave: layout.directives.get(id)?.wave ?? 0 };
    if (changed.has(id)) return [{ ...place, type: 'write' }];
    return unplanned.has(id) || hasHealth(id, ref) ? [{ ...place, type: 'unchanged' }] : [];
  });
}

/** A hook needs its namespace, its CRD and what it names. An object may name a hook too. */
function hookNeeds({ application, steps }: Sync, { layout: { directives, definitions } }: Context): NeedEdge[] {
  const runsOf = (keys: string[] = []): string[] =>
    steps.flatMap(({ id, hook }) => (keys.includes(hook.key) ? id : []));
  const deleted = new Set(application.changes.filter(isDeletion).map(({ step }) => step.id));
  const inNamespace = (id: string, key: string): NeedEdge => (deleted.has(key) ? hard(key, id) : hard(id, key));
  const ofHooks = steps.flatMap(({ id, hook, phase, wave }) => {
    const { dependsOn = [], follows = [], afterHooks } = directives.get(hook.id) ?? {};
    const definition = definitions.of(hook.ref)?.key;
    // Within a wave, the accounts and settings that a Job uses come first.
    const helpers = steps.filter(
      (other) =>
        runsToCompletion(hook.ref) && !runsToCompletion(other.hook.ref) && other.phase === phase && other.wave === wave,
    );
    return [
      ...(hook.ref.namespace ? [inNamespace(id, `Namespace/${hook.ref.namespace}`)] : []),
      ...[...dependsOn, ...(definition ? [definition] : [])].map((key) => hard(id, key, 'healthy')),
      ...[...follows, ...runsOf(afterHooks), ...helpers.map((other) => other.id)].map((other) => hard(id, other)),
    ];
  });
  const ofObjects = application.changes.flatMap(({ step }) =>
    runsOf(directives.get(step.id)?.afterHooks).map((hook) => hard(step.id, hook)),
  );
  return [...ofHooks, ...ofObjects];
}

/** What an earlier wave cannot do without moves into that wave, as Argo CD moves Namespaces and CRDs. */
function pulledForward(members: Member[], needs: NeedEdge[]): Member[] {
  const needsOf = dependenciesIn(needs);
  const waiting = new Map(members.map((member) => [member.id, member]));
  const placed: Member[] = [];
  for (const { id, phase, wave } of members.toSorted(byPlace)) {
    if (!waiting.has(id)) continue;
    for (const needed of closure([id], (one) => needsOf(one).filter((other) => waiting.has(other)))) {
      placed.push({ ...(waiting.get(needed) as Member), phase, wave });
      waiting.delete(needed);
    }
  }
  return placed;
}

/** Deletions lie between the PreSync and the PostSync hooks, with their waves in reverse. */
function removalEdges({ application, start }: Sync, steps: HookStep[]): OrderEdge[] {
  const deletions = application.changes.filter(isDeletion);
  const waves = [...groupBy(deletions, ({ before }) => String(waveOf(before?.metadata.annotations)))]
    .sort(([one], [other]) => Number(other) - Number(one))
    .map(([, drafts]) => drafts.map(({ step }) => step.id));
  return waves.flatMap((ids, index) =>
    ids.flatMap((id) => [
      ...(start ? [hard(id, start)] : []),
      ...steps.flatMap((hook) => (hook.phase === 'PreSync' ? soft(id, hook.id) : [])),
      ...steps.flatMap((hook) => (hook.phase === 'PostSync' ? preference(hook.id, id) : [])),
      ...(waves[index - 1] ?? []).map((later) => preference(id, later)),
    ]),
  );
}

/** The clean-up comes after every write, and the SyncFail hooks after all else. */
function endEdges({ application, start, steps, tasks }: Sync, members: Member[]): OrderEdge[] {
  const handlers = steps.filter(({ phase }) => phase === 'SyncFail');
  const isHook = new Set(steps.map(({ id }) => id));
  const cleanUp = tasks.find(({ step }) => step.id !== start && !isHook.has(step.id))?.step.id;
  const guarded = [...application.changes.map(({ step }) => step.id), ...members.map(({ id }) => id)];
  return [
    ...members.flatMap(({ id, type }) => (cleanUp && type === 'write' ? hard(cleanUp, id, 'healthy') : [])),
    ...handlers.flatMap(({ id, wave }) => [
      ...(start ? [hard(id, start)] : []),
      ...[...new Set(guarded)].map((other) => preference(id, other)),
      ...handlers.flatMap((other) => (other.wave < wave ? preference(id, other.id) : [])),
    ]),
  ];
}
