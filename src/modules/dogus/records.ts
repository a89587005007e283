/** What the builtin driver remembers. Each fact has its own record, so that concurrent tasks never write the same one. */

import type { Json, JsonObject } from '../../model/json.ts';
import type { KubeObject } from '../../model/object.ts';
import { TrimtabError } from '../../model/problem.ts';
import type { PlanContext } from '../../planner/module.ts';
import type { ExecuteContext } from '../../planner/module-task.ts';
import type { Endpoints } from './builtin/service.ts';
import type { DoguRef } from './names.ts';
import { taskId } from './names.ts';
import type { DoguPlan } from './tasks/index.ts';

/**
 * A `serial` counts upgrades, or operations on an account, and is part of their tasks' ids. It outlives a purge, so
 * a task never inherits the journal entry of an earlier one.
 */
interface Facts {
  /** `from` and `to` are set while it is under way. */
  upgrade: { serial: number; from?: string; to?: string };
  /** By producer. */
  account: { serial: number; issued: boolean };
  /** By image. */
  image: Endpoints & { manifests: KubeObject[] };
  /** Something has been published for it. */
  routes: Record<string, never>;
  /** By the two versions. */
  notification: { text: string };
}

type Records = ReadonlyMap<string, Json>;

const formatVersion = 1;

export function recordKey({ namespace, name }: DoguRef, type: keyof Facts, subject = ''): string {
  return `${namespace}/${name}/${type}/${subject}`;
}

export function recall<T extends keyof Facts>(
  records: Records,
  dogu: DoguRef,
  type: T,
  subject?: string,
): Facts[T] | undefined {
  const record = records.get(recordKey(dogu, type, subject)) as JsonObject | undefined;
  if (record && record.formatVersion !== formatVersion) {
    throw new TrimtabError(`The state of the dogu ${dogu.name} was written by a newer trimtab.`, 'Upgrade trimtab.');
  }
  return record as Facts[T] | undefined;
}

export function remember<T extends keyof Facts>(
  context: ExecuteContext,
  dogu: DoguRef,
  [type, subject]: [T, string?],
  fact: Facts[T],
): Promise<void> {
  return context.record(recordKey(dogu, type, subject), { ...fact, formatVersion } as JsonObject);
}

export function subjectsOf(records: Records, dogu: DoguRef, type: keyof Facts): string[] {
  const prefix = recordKey(dogu, type);
  return [...records.keys()].filter((key) => key.startsWith(prefix)).map((key) => key.slice(prefix.length));
}

function parseRecordKey(key: string): DoguRef & { type: string; subject: string } {
  const [namespace = '', name = '', type = '', ...subject] = key.split('/');
  return { namespace, name, type, subject: subject.join('/') };
}

/** Inspecting the image is the first step of an install, so these are all dogus that may have left something. */
export function dogusInRecords(records: Records): DoguRef[] {
  return [...records.keys()].map(parseRecordKey).filter(({ type }) => type === 'image');
}

export const scriptTask = (script: string, serial: number): string => `upgrade-${serial}/${script}`;
export const accountTask = (verb: string, producer: string, serial: number): string =>
  `account-${producer}-${serial}/${verb}`;

/** Drops the journal entries of finished upgrades and account operations, and all records of namespaces that have no dogus any more. */
export function tidy({ records, journal }: PlanContext, namespaces: string[]): DoguPlan {
  const forget = [...records].flatMap(([key, record]) => {
    const { type, subject, ...dogu } = parseRecordKey(key);
    const { serial = 0, to } = record as Facts['upgrade'];
    const isOpen = to !== undefined && namespaces.includes(dogu.namespace);
    const over = Array.from({ length: isOpen ? serial - 1 : serial }, (_, index) => index + 1);
    const tasks = over.flatMap((number) =>
      type === 'upgrade'
        ? ['pre-upgrade', 'post-upgrade'].map((script) => scriptTask(script, number))
        : ['create', 'revoke'].map((verb) => accountTask(verb, subject, number)),
    );
    return tasks.map((task) => taskId(dogu, task)).filter((id) => journal(id));
  });
  return {
    forget,
    dropRecords: [...records.keys()].filter((key) => !namespaces.includes(parseRecordKey(key).namespace)),
  };
}
