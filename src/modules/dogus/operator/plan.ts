import type { KubeObject } from '../../../model/object.ts';
import type { Need } from '../../../model/plan.ts';
import { componentsNeededBy } from '../components/plan.ts';
import type { Configuration } from '../config/level.ts';
import { planDoguConfig } from '../config/plan.ts';
import { type Dogu, isInService } from '../dogu-set.ts';
import { holdingsOf, isPurged, removalRisk, stillUsing } from '../leaving.ts';
import { mountSources } from '../mount-sources.ts';
import { keyTo, kinds, marks, metadataFor } from '../names.ts';
import type { DeclaredNamespace, DoguNamespace } from '../namespace.ts';
import { applied, at, Steps } from '../steps.ts';
import type { DoguPlan } from '../tasks/index.ts';
import { changeHeading, planUpgradeConsent } from '../version-change.ts';
import type { DoguResource } from './health.ts';
import { restartUnderWay } from './restarts.ts';

function doguResourceOf(dogu: Dogu): KubeObject {
  const { version, stopped, supportMode, exportMode, pauseReconciliation, resources, security, additionalMounts } =
    dogu.spec;
  const { allowDowngrade: forceUpgrade, allowNamespaceSwitch } = dogu.spec;
  const upgradeConfig = forceUpgrade || allowNamespaceSwitch ? { forceUpgrade, allowNamespaceSwitch } : undefined;
  // What the declaration leaves out is left to others: `stopped`, above all, to a DoguRestart.
  const options = {
    stopped,
    supportMode,
    exportMode,
    pauseReconciliation,
    resources,
    security,
    additionalMounts,
    upgradeConfig,
  };
  return { ...kinds.dogu, metadata: metadataFor(dogu), spec: { name: dogu.fullName, version, ...options } };
}

/** The version that a Dogu would move away from, if the declaration asks for a move that it has not been given yet. */
export function operatorChange(live: DoguResource | undefined, { spec }: Dogu): string | undefined {
  const from = live && (live.status?.installedVersion || live.spec.version);
  return live?.spec.version === spec.version || from === spec.version ? undefined : from;
}

function waitsForRestart(ns: DoguNamespace, steps: Steps): boolean {
  const { namespace, name } = steps.dogu;
  const restart = restartUnderWay(ns.live, name);
  if (!restart || !ns.owned.has(name)) return false;
  steps.retain(keyTo('dogu', namespace, name));
  steps.notice(`${name} is left alone until DoguRestart ${restart.metadata.name} has ended.`);
  return true;
}

export function planDoguResource(
  ns: DeclaredNamespace,
  dogu: Dogu,
  global: Configuration,
  dependencies: string[],
): DoguPlan {
  const { name, namespace, spec } = dogu;
  const steps = new Steps(ns, name, dogu.locate());
  if (waitsForRestart(ns, steps)) return steps.under(name);

  const live = ns.live.dogu.get(name);
  const from = operatorChange(live, dogu);
  const consent = from ? planUpgradeConsent(ns, steps, dogu, from) : undefined;
  const needs: Need[] = [...global.needs, ...mountSources(ns, dogu).flatMap((source) => source.needs)];
  const config = spec.pauseReconciliation ? [] : Object.values(planDoguConfig(ns, steps, dogu, global.entries));
  needs.push(...config.flatMap((level) => level.needs));
  if (isInService(dogu) && !spec.pauseReconciliation) {
    needs.push(...componentsNeededBy(ns, dogu.descriptor));
    needs.push(...dependencies.map((other) => at('healthy', applied(keyTo('dogu', namespace, other)))));
  }
  const scripts = ['pre-upgrade', 'post-upgrade'].filter((script) => from && dogu.descriptor.commands.has(script));
  const summary = scripts.length > 0 ? `the operator runs its ${scripts.join(' script and its ')} script` : undefined;
  steps.object(doguResourceOf(dogu), {
    summary,
    needs: [...needs, ...(consent?.needs ?? [])],
    risks: consent?.risks,
    asManifest: true,
  });

  if (!live) return steps.under(`install ${name} ${spec.version}`);
  if (from) return steps.under(changeHeading(name, from, spec.version));
  if (live.metadata.annotations?.[marks.keptVersion]) return steps.under(`bring back ${name} ${spec.version}`);
  return steps.under(`${config.some(({ changed }) => changed.length > 0) ? 'reconfigure' : 'update'} ${name}`);
}

/** Deleting a Dogu makes the operator destroy its data, so one that leaves the set is only stopped. */
export function planDoguResourceRemoval(ns: DoguNamespace, name: string): DoguPlan {
  const { namespace } = ns;
  const live = ns.live.dogu.get(name);
  const steps = new Steps(ns, name, ns.set?.locate(isPurged(ns, name) ? 'purge' : 'dogus'));
  if (!live || waitsForRestart(ns, steps)) return steps.under(`remove ${name}`);

  const needs = stillUsing(ns, name).map((other) => applied(keyTo('dogu', namespace, other)));
  if (isPurged(ns, name)) {
    steps.prune(keyTo('dogu', namespace, name), { needs, risks: [holdingsOf(ns, name).risk] });
    return steps.under(`purge ${name}`);
  }
  const isKept = live.metadata.annotations?.[marks.keptVersion] !== undefined;
  const metadata = { ...metadataFor(steps.dogu), annotations: { [marks.keptVersion]: live.spec.version } };
  // A paused operator would not stop it.
  const spec = { ...live.spec, stopped: true, ...(live.spec.pauseReconciliation && { pauseReconciliation: false }) };
  steps.object({ ...kinds.dogu, metadata, spec } as KubeObject, {
    needs,
    risks: isKept ? [] : [removalRisk(name)],
    asManifest: true,
  });
  return steps.under(`remove ${name}, keeping its data`);
}
