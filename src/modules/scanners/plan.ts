import pLimit from 'p-limit';
import { crdGroupKind, type KubeObject, keyOf, refOf } from '../../model/object.ts';
import type { Risk } from '../../model/plan.ts';
import type { Notice, TrimtabError } from '../../model/problem.ts';
import type { DesiredObject, ModulePlan, ObserveContext, PlanContext } from '../../planner/module.ts';
import type { ExecuteContext } from '../../planner/module-task.ts';
import { findCompetitor } from './competitor.ts';
import { allScanners, configOf, ownName, type Scanner, type Source } from './config.ts';
import { declarationIn, noticesOf, sourceOf } from './declaration.ts';
import { crdOf } from './reports/crds.ts';
import { reportKinds } from './reports/kinds.ts';
import { listReports } from './reports/store.ts';
import { enabledIn, type SettingsMap, settingsMapOf, settingsRef } from './settings-map.ts';

export type Observed =
  | { source: Source; crds: KubeObject[]; running: Scanner[]; competitor?: TrimtabError }
  /** The declaration has gone. */
  | { source?: undefined; hasReports: boolean };

const cleanUp = 'Scanners/reports/delete';

export async function observe(context: ObserveContext): Promise<Observed> {
  const { live, installation, settings, inventory, manifests } = context;
  const declaration = declarationIn(context);
  if (!declaration) {
    const reports = await listReports(live, settings);
    return { hasReports: reports.some(({ writer }) => writer === installation) };
  }
  const declaredCrds = new Set(manifests.filter(({ kind }) => kind === 'CustomResourceDefinition').map(keyOf));
  const ifOurs = async (crd: KubeObject): Promise<KubeObject[]> => {
    const ref = refOf(crd);
    if (declaredCrds.has(keyOf(ref))) return [];
    return inventory.has(keyOf(ref)) || !(await live.get(ref, { metadataOnly: true })) ? [crd] : [];
  };
  const [source, crds, map, competitor] = await Promise.all([
    sourceOf(declaration.value.spec, context.filesOf(declaration)),
    Promise.all(reportKinds.map(crdOf).map(ifOurs)),
    live.get<SettingsMap>(settingsRef(installation, settings)),
    findCompetitor(live, settings),
  ]);
  return { source, crds: crds.flat(), running: map ? enabledIn(map) : [], competitor };
}

export function plan(context: PlanContext, observed: Observed): ModulePlan {
  const { installation, settings, inventory } = context;
  const declaration = declarationIn(context);
  if (!declaration || !observed.source) return removal(context, 'hasReports' in observed && observed.hasReports);
  const { position } = declaration;
  const { source, crds, running, competitor } = observed;
  const config = configOf(installation, settings, source);
  if (competitor && config.enabled.length > 0) {
    const { message, remedy } = competitor;
    return { retain: [...inventory], problems: [{ type: 'unknown', message, remedy, position }] };
  }

  const account = {
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: {
      namespace: settings.namespace,
      name: ownName(installation),
      annotations: config.jobs.serviceAccountAnnotations,
    },
    automountServiceAccountToken: false,
  };
  const supporting = [...crds, account].map((object): DesiredObject => ({ object, position, group: 'scanners' }));
  const map: DesiredObject = {
    object: settingsMapOf(settingsRef(installation, settings), source),
    position,
    group: 'scanners',
    needs: supporting.map(({ object }) => ({ step: keyOf(refOf(object)), gate: 'healthy' })),
    ...switching(running, config.enabled),
  };
  return {
    objects: [...supporting, map],
    removals: releasedCrds(inventory),
    notices: noticesOf(config, context.now).map((message): Notice => ({ message, position })),
    facts: { enabled: config.enabled },
  };
}

function switching(before: Scanner[], after: Scanner[]): { summary?: string; risks: Risk[] } {
  const only = (these: Scanner[], others: Scanner[]): string =>
    allScanners.filter((scanner) => these.includes(scanner) && !others.includes(scanner)).join(', ');
  const [on, off] = [only(after, before), only(before, after)];
  return {
    summary: [on && `enable ${on}`, off && `disable ${off}`].filter(Boolean).join('; ') || undefined,
    risks: off ? [{ type: 'reduced-scanning', detail: `Stops ${off}, and deletes their reports.` }] : [],
  };
}

/** Others may have come to rely on the CRDs, and deleting one takes every report of its kind along. */
function releasedCrds(inventory: ReadonlySet<string>): NonNullable<ModulePlan['removals']> {
  const crds = [...inventory].filter((key) => key.startsWith(`${crdGroupKind}/`));
  return Object.fromEntries(crds.map((key) => [key, { release: true, needs: [{ step: cleanUp, gate: 'applied' }] }]));
}

function removal({ installation, settings, inventory }: PlanContext, hasReports: boolean): ModulePlan {
  const map = keyOf(settingsRef(installation, settings));
  const account = keyOf({ ...settingsRef(installation, settings), kind: 'ServiceAccount' });
  const task = {
    id: cleanUp,
    action: 'run' as const,
    target: { kind: 'Scanners', name: 'reports' },
    summary: 'delete the reports, which would only go stale',
    input: null,
    // The agent stops scanning when the settings go.
    needs: [{ step: map, gate: 'applied' as const }],
  };
  const risks = [{ type: 'reduced-scanning', detail: 'Stops all scanners.' }];
  return {
    tasks: hasReports ? [task] : [],
    removals: {
      ...releasedCrds(inventory),
      [map]: { summary: 'disable all scanners', risks },
      // While the inventory holds it, an interrupted clean-up is taken up again.
      [account]: { needs: [{ step: cleanUp, gate: 'applied' }] },
    },
  };
}

export async function deleteReports({ client, installation, settings }: ExecuteContext): Promise<undefined> {
  const own = (await listReports(client, settings)).filter(({ writer }) => writer === installation);
  await pLimit(16).map(own, ({ ref }) => client.delete(ref));
}
