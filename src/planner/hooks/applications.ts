import { groupBy } from '../../model/group-by.ts';
import type { Desired } from '../desired/desired.ts';
import type { Layout } from '../desired/layout.ts';
import type { Draft } from '../draft.ts';
import type { Planning } from '../planning.ts';
import { hooksModule } from './section.ts';
import type { SyncRecord } from './sync-record.ts';

/** The manifests that are synced as one, as those of an Argo CD Application are. */
export interface Application {
  /** That of its declaration, or of the Installation for the loose manifests. */
  id: string;
  /** Absent for the loose manifests. */
  declaration?: string;
  hooks: Desired[];
  objects: Desired[];
  /** Its writes and removals that the repository causes. */
  changes: Draft[];
}

export function applicationsIn({ installation, state }: Planning, layout: Layout, drafts: Draft[]): Application[] {
  const loose = `Installation/${installation}`;
  const unitOf = ({ app }: { app?: string }): string => (app ? `App/${app}` : loose);
  const idOf = ({ details }: Desired): string => unitOf(details);
  const hooks = groupBy(layout.hooks, idOf);
  const objects = groupBy(
    layout.desired.filter(({ module, details }) => !module || details.hasWaves),
    idOf,
  );
  const ofCharts = new Set(layout.desired.flatMap(({ id, details }) => (details.hasWaves ? id : [])));
  const changes = groupBy(
    drafts.filter(({ step }) => step.cause === 'repository' && (!step.module || ofCharts.has(step.id))),
    ({ step }) => unitOf(step),
  );
  const removing = [...state.records(hooksModule)].flatMap(([id, record]) =>
    (record as SyncRecord).isRemoval ? id : [],
  );
  return [...new Set([...hooks.keys(), ...objects.keys(), ...changes.keys(), ...removing])].map((id) => ({
    id,
    declaration: id === loose ? undefined : id,
    hooks: hooks.get(id) ?? [],
    objects: objects.get(id) ?? [],
    changes: changes.get(id) ?? [],
  }));
}
