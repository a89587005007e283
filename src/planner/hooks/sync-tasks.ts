import { digestText } from '../../model/digest.ts';
import type { Json } from '../../model/json.ts';
import { applied } from '../../model/need.ts';
import { type KubeObject, type ObjectMeta, type ObjectRef, refOf } from '../../model/object.ts';
import type { Outputs } from '../../model/output.ts';
import { generatedPrefix, isDeletedWhen, type Phase } from '../../model/sync-marks.ts';
import { type Desired, objectOf } from '../desired/desired.ts';
import type { Directives } from '../desired/directives.ts';
import type { Task } from '../module-task.ts';
import type { Planning } from '../planning.ts';
import type { Application } from './applications.ts';
import { keepDeleteHooks } from './delete-hooks.ts';
import { type HookRun, hookRisks } from './hook.ts';
import { hooksModule } from './section.ts';
import type { SyncRecord } from './sync-record.ts';

/** A hook in one of its phases. */
export interface HookStep {
  id: string;
  phase: Phase;
  wave: number;
  hook: Desired;
  /** With the name that it has in this run. */
  object: KubeObject;
  sensitive: boolean;
  /** The object that now has that name. */
  occupant?: ObjectMeta;
}

export type SyncInput =
  | { type: 'start'; application: string; record: SyncRecord }
  | ({ type: 'hook'; application: string } & HookRun)
  | { type: 'clean-up'; spent: ObjectRef[] };

/** A hook observes the UID of the object that now has its name, and a start the delete hooks that it is to keep. */
export type SyncTask = Task<SyncInput, string | Outputs>;

/** Without a number, the id of the step that starts a sync. */
export function syncId(application: string, number?: number): string {
  return `${application}/sync/${number ?? 'start'}`;
}

export function hookStepsOf(
  { id: application, hooks }: Application,
  record: SyncRecord,
  directives: ReadonlyMap<string, Directives>,
): HookStep[] {
  return (record.adopted ? [] : hooks).flatMap((hook) => {
    const { phases = [], wave = 0 } = directives.get(hook.id) ?? {};
    return phases.map((phase) => {
      const id = `${syncId(application, record.number)}/${phase}/${hook.key}`;
      const object = objectOf(hook);
      const prefix = generatedPrefix(object.metadata);
      // A Job's name must fit into a label.
      const suffix = `${phase.toLowerCase()}-${digestText(`${id} ${record.objects[0]}`).slice(0, 8)}`;
      if (prefix) object.metadata.name = prefix.slice(0, 63 - suffix.length) + suffix;
      return { id, phase, wave, hook, object, sensitive: hook.secrecy !== 'none' };
    });
  });
}

/** The tasks of a sync that may be left to do. Their order comes from `waveEdges`. */
export function syncTasks(
  { state }: Planning,
  { id: application, declaration, changes, objects, hooks }: Application,
  record: SyncRecord,
  steps: HookStep[],
): SyncTask[] {
  const [start, prefix] = [syncId(application), `${syncId(application, record.number)}/`];
  const isStarted = (state.records(hooksModule).get(application) as SyncRecord | undefined)?.number === record.number;
  const target = { kind: 'Sync', name: application.slice(application.indexOf('/') + 1) };
  const ordinary = steps.filter(({ phase }) => phase !== 'SyncFail');
  const work = ordinary.map((step) => hookTask(application, step, record.isRemoval));
  const spent = ordinary.filter(({ object }) => isDeletedWhen('Succeeded', object.metadata.annotations));
  if (spent.length > 0) {
    work.push({
      id: `${prefix}clean-up`,
      action: 'run',
      target,
      summary: 'delete the hooks that ask for it once the sync has succeeded',
      needs: work.map(({ id }) => applied(id)),
      input: { type: 'clean-up', spent: spent.map(({ object }) => refOf(object)) },
      once: true,
    });
  }

  // A migration must not run ahead of a rollout that is held. A held deletion keeps nothing else waiting.
  const writes = changes.flatMap(({ step }) => (step.operation?.type === 'remove' ? [] : step.id));
  const left = [
    ...writes,
    ...work.flatMap(({ id }) => (state.journal(hooksModule).get(id)?.status === 'finished' ? [] : id)),
  ];
  const onFailure = (isStarted && left.length === 0 ? [] : steps)
    .filter(({ phase }) => phase === 'SyncFail')
    .map((step): SyncTask => ({ ...hookTask(application, step), onFailure: true, waitsWith: left }));
  const kept = declaration && !record.isRemoval ? keepDeleteHooks(hooks) : undefined;
  const purpose = record.isRemoval ? 'start the removal' : `start sync ${record.number}`;
  const starting: SyncTask = {
    id: start,
    action: 'run',
    target,
    summary: record.adopted ? 'note that it is applied already, so that no hook runs' : purpose,
    observed: kept,
    waitsWith: writes,
    input: {
      type: 'start',
      application,
      record: {
        ...record,
        ...(kept && { hasDeleteHooks: true }),
        tasks: work.map(({ id }) => id.slice(prefix.length)),
      },
    },
    // The record holds a keyed digest, and a saved plan may have had no key yet.
    sensitive: [...objects, ...hooks].some(({ secrecy }) => secrecy !== 'none'),
  };
  const app = declaration && target.name;
  return [...(isStarted ? [] : [starting]), ...work, ...onFailure].map((task) => ({ ...task, app }));
}

function hookTask(
  application: string,
  { id, phase, hook, object, sensitive, occupant }: HookStep,
  isRemoval = false,
): SyncTask {
  const { annotations } = object.metadata;
  const isLast = phase === 'SyncFail' && isDeletedWhen('Succeeded', annotations);
  return {
    id,
    action: 'run',
    target: refOf(object),
    summary:
      phase === 'SyncFail'
        ? 'SyncFail hook, only if the sync fails'
        : `${isRemoval ? phase.replace('Sync', 'Delete') : phase} hook`,
    position: hook.details.position,
    risks: [
      ...hookRisks(occupant),
      ...(isRemoval ? [{ type: 'irreversible', detail: 'a delete hook may wipe data' }] : []),
    ],
    observed: occupant?.uid,
    after: object as Json,
    input: {
      type: 'hook',
      application,
      object,
      sensitive,
      deleteOnFailure: isDeletedWhen('Failed', annotations),
      thenDelete: isLast ? [refOf(object)] : [],
    },
    once: true,
    sensitive,
  };
}
