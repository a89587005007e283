import { TrimtabError } from '../../model/problem.ts';
import type { ModulePlan, PlanContext } from '../../planner/module.ts';
import type { LoadedRelease } from './render.ts';

/** One change of a release. It is recorded before any of it runs, and the journal says how far its hooks have come. */
export type Revision = {
  formatVersion: 1;
  number: number;
  /** A digest of the chart and its values. */
  change: string;
  /** `adopt` takes over what another tool installed, as it is, so it has no hooks. */
  event: 'install' | 'upgrade' | 'adopt';
  /** `.Release.IsUpgrade`. */
  asUpgrade: boolean;
  /** `.Release.Revision`, where that is not `number`. */
  helmRevision?: number;
  /** `.Chart.Version`, where Flux had added to the chart's own. */
  chartVersion?: string;
  /** It is rendered against the cluster. Without this, `lookup` finds nothing and `.Release.Revision` is 1. */
  seesCluster?: true;
  /** By key, the objects of Helm's release that the chart no longer rendered when it was taken over. */
  inherited?: ModulePlan['inherited'];
  /** The ids of its hooks' tasks, and of those that came before. */
  hooks: string[];
  earlierHooks: string[];
  /** The ids of the tasks that will run when the release is removed. */
  deleteHooks?: string[];
  regenerate: Record<string, string>;
  /** Tells this revision's Jobs from those of an earlier life of the release. */
  startedAt?: string;
};

export type Start = Pick<Revision, 'event' | 'asUpgrade' | 'helmRevision' | 'inherited'>;

export function helmRevisionOf({ helmRevision, number }: Revision): number {
  return helmRevision ?? number;
}

export function recordedRevision(records: PlanContext['records'], id: string): Revision | undefined {
  const revision = records.get(id) as Revision | undefined;
  if (!revision || revision.formatVersion === 1) return revision;
  throw new TrimtabError(`A newer trimtab has recorded ${id}.`, 'Upgrade trimtab.');
}

/** The Secrets whose entry under `regenerate` is new or has changed. */
export function secretsToRegenerate({ regenerate }: Revision, last: Revision | undefined): string[] {
  return Object.keys(regenerate).filter((name) => last && regenerate[name] !== last.regenerate[name]);
}

export function hooksEver({ earlierHooks, hooks, deleteHooks = [] }: Revision): string[] {
  return [...earlierHooks, ...hooks, ...deleteHooks];
}

/** Whether the release's delete hooks had started before it was declared again. It then counts as uninstalled. */
export function wasRemoved({ deleteHooks = [] }: Revision, { journal }: PlanContext): boolean {
  return deleteHooks.some((hook) => journal(hook));
}

/** An install whose hooks never finished is still an install. */
export function startAfter(last: Revision, { journal }: PlanContext): Start {
  const { event, hooks } = last;
  const isInstalled = event !== 'install' || hooks.every((hook) => journal(hook) === 'finished');
  if (!isInstalled) return { event: 'install', asUpgrade: false };
  return { event: 'upgrade', asUpgrade: true, helmRevision: helmRevisionOf(last) + 1 };
}

export function nextRevision(
  { spec, traits, takenVersion }: LoadedRelease,
  last: Revision | undefined,
  start: Start,
  change: string,
): Revision {
  const number = (last?.number ?? 0) + 1;
  const { helmRevision = start.asUpgrade ? 2 : 1, ...rest } = start;
  return {
    formatVersion: 1,
    number,
    change,
    ...rest,
    ...(helmRevision !== number && { helmRevision }),
    ...(takenVersion && { chartVersion: takenVersion }),
    ...(traits.needsCluster && { seesCluster: true }),
    hooks: [],
    earlierHooks: last ? hooksEver(last) : [],
    regenerate: spec.regenerate ?? {},
  };
}
