import { digestOf } from '../../../model/digest.ts';
import type { Need } from '../../../model/plan.ts';
import { TrimtabError } from '../../../model/problem.ts';
import { componentsNeededBy } from '../components/plan.ts';
import type { Configuration } from '../config/level.ts';
import { planDoguConfig } from '../config/plan.ts';
import { type Dogu, dependenciesOf, isInService } from '../dogu-set.ts';
import { storedDescriptor } from '../ecosystem.ts';
import { mountSources } from '../mount-sources.ts';
import { keyTo, marks, sharedNames, specName, taskId } from '../names.ts';
import { type DeclaredNamespace, isAccepted, whenDeclared } from '../namespace.ts';
import { recordKey, subjectsOf } from '../records.ts';
import { planRoutes } from '../routing/plan.ts';
import type { Router } from '../routing/router.ts';
import { applied, at, Steps } from '../steps.ts';
import type { DoguPlan } from '../tasks/index.ts';
import { changeHeading } from '../version-change.ts';
import { networkPoliciesOf } from './network-policies.ts';
import { type Producers, planAccounts } from './plan-accounts.ts';
import { keysOf, planExposedPorts, planInspection, planShippedManifests } from './plan-image.ts';
import { planUpgradeMark, Rollout } from './plan-rollout.ts';
import { timezoneTrigger } from './plan-shared.ts';
import type { TargetVersion } from './target-version.ts';

/** What the plan of one dogu needs to know of the global configuration and the other dogus. */
export interface DoguInputs extends Producers {
  global: Configuration;
  router: Router;
  /** The steps that create the objects that every pod mounts. */
  shared: Need[];
  /** The dogus planned so far, as they will be. */
  planned: ReadonlyMap<string, Dogu>;
  /** Everything that it depends on, directly or not. */
  ancestors: string[];
}

export function planDogu(
  ns: DeclaredNamespace,
  targetVersion: TargetVersion,
  inputs: DoguInputs,
): { plan: DoguPlan; changesPod: boolean } {
  const { dogu, upgrade } = targetVersion;
  const { name, namespace, descriptor } = dogu;
  const { global, serving } = inputs;
  if (ns.live.claim.get(name)?.metadata.deletionTimestamp) {
    throw new TrimtabError(`The volume of ${name} is being deleted.`, 'Plan again when it is gone.');
  }
  const steps = new Steps(ns, name, dogu.locate());
  if (descriptor.version !== dogu.spec.version) {
    steps.notice(`${name} stays at ${descriptor.version} until it is started and out of support mode.`);
  }
  steps.after.push(...planInspection(ns, steps, dogu));
  steps.after.push(...planUpgradeMark(ns, steps, targetVersion));

  const { normal, sensitive } = planDoguConfig(ns, steps, dogu, global.entries);
  const sources = mountSources(ns, dogu);
  const accounts = planAccounts(ns, steps, dogu, inputs, sensitive.needs);
  const files = sources.map(({ contents, sensitive }) =>
    (sensitive ? ns.context.keyedDigest : digestOf)(Object.fromEntries(contents)),
  );
  const triggers: Record<string, string> = {
    [marks.configuration]: digestOf([global.digest, normal.digest, sensitive.digest, accounts.serials, files]),
    [marks.dependencies]: dependencyVersions(ns, dogu, inputs),
    ...timezoneTrigger(ns),
  };
  const rollout = new Rollout(ns, steps, targetVersion, { global: global.entries, config: normal.entries, triggers });

  planExposedPorts(ns, steps, dogu);
  const awaited = isInService(dogu) ? inputs.ancestors.filter((other) => serving.has(other)) : [];
  const needs = [
    ...[global, normal, sensitive, accounts, ...sources].flatMap((input) => input.needs),
    ...inputs.shared,
    ...(isInService(dogu) ? componentsNeededBy(ns, descriptor) : []),
    ...whenDeclared(ns.context, ...referencedKeys(ns, dogu)),
    ...planShippedManifests(ns, steps, dogu),
    ...networkPoliciesOf(ns.set, dogu).map((policy) => steps.object(policy)),
    ...awaited.flatMap((other) => [
      at('healthy', applied(keyTo('deployment', namespace, other))),
      applied(taskId({ namespace, name: other }, 'health')),
    ]),
  ];

  const live = ns.live.deployment.get(name)?.spec;
  const has = (mark: string): boolean => live?.template.metadata?.annotations?.[mark] === triggers[mark];
  const byRepository =
    [global, normal, sensitive].some((it) => it.byRepository) || sources.some((it) => it.needs.length > 0);
  const isSettled = isAccepted(ns) && !upgrade && storedDescriptor(ns.live, name)?.json === descriptor.json;
  // Such as a renewed certificate in global-config, or a rotated Secret.
  const isUpkeep = live !== undefined && isSettled && !byRepository && !has(marks.configuration);

  const started = rollout.plan({ needs, cause: isUpkeep ? 'upkeep' : undefined }, inputs.router);
  planRoutes(ns, steps, dogu, inputs.router, [started]);
  // What the old version still uses goes only once the new one has its place.
  for (const key of keysOf(ns, name)) steps.prune(key, { needs: [started] });

  const isReconfigured = normal.changed.length + sensitive.changed.length > 0;
  const isRestarted = ![marks.configuration, marks.dependencies, marks.timezone].every(has);
  const plan = steps.under(
    headingOf(ns, targetVersion, isReconfigured ? 'reconfigure' : isRestarted ? 'restart' : 'update'),
  );
  return { plan: { ...plan, dropRecords: upgrade ? [] : staleImages(ns, dogu) }, changesPod: rollout.changesPod };
}

/** The objects that the pod refers to and this module does not create. */
function referencedKeys({ namespace, set }: DeclaredNamespace, { descriptor, spec }: Dogu): string[] {
  const configMaps = [
    ...descriptor.volumes.flatMap(({ configMap }) => configMap ?? []),
    ...(spec.exportMode ? [sharedNames.importerKey] : []),
  ];
  return [keyTo('secret', namespace, set.pullSecret), ...configMaps.map((name) => keyTo('configMap', namespace, name))];
}

/** A dogu is restarted when something that it requires has another version, so that it connects afresh. */
function dependencyVersions({ set }: DeclaredNamespace, { descriptor }: Dogu, { planned }: DoguInputs): string {
  const required = dependenciesOf(set, descriptor).filter(({ optional }) => !optional);
  return required
    .map(({ name }) => `${name} ${planned.get(name)?.descriptor.version}`)
    .sort()
    .join(', ');
}

function staleImages({ context: { records } }: DeclaredNamespace, dogu: Dogu): string[] {
  const images = subjectsOf(records, dogu, 'image');
  if (!images.includes(dogu.descriptor.image)) return [];
  return images.filter((image) => image !== dogu.descriptor.image).map((image) => recordKey(dogu, 'image', image));
}

function headingOf({ live }: DeclaredNamespace, { dogu, upgrade }: TargetVersion, otherwise: string): string {
  const { name, spec, descriptor } = dogu;
  const deployment = live.deployment.get(name);
  const wasKept = live.configMap.get(specName(name))?.metadata.annotations?.[marks.keptVersion];
  if (upgrade) return changeHeading(name, upgrade.from.version, descriptor.version);
  if (!deployment) return `${wasKept ? 'bring back' : 'install'} ${name} ${descriptor.version}`;
  if (Boolean(spec.stopped) !== (deployment.spec.replicas === 0)) return `${spec.stopped ? 'stop' : 'start'} ${name}`;
  return `${otherwise} ${name}`;
}
