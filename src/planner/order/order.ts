import { type KubeObject, type ObjectRef, parseKey } from '../../model/object.ts';
import type { Notice } from '../../model/problem.ts';
import { isWebhookConfiguration } from '../../model/references.ts';
import type { Desired } from '../desired/desired.ts';
import type { Layout } from '../desired/layout.ts';
import { type Draft, isDeletion } from '../draft.ts';
import type { OldPodUse } from '../live/old-pods.ts';
import type { ModulePlan } from '../module.ts';
import type { Planning } from '../planning.ts';
import type { Destruction } from '../risks/destruction.ts';
import { admissionRulesFirst, lostStateFirst } from './acceptance.ts';
import { backendsFirst } from './backends.ts';
import { collectedObjectsFirst } from './collected.ts';
import { referencedObjectsFirst, referringObjectsFirst } from './custom-resources.ts';
import { hard, type NeedEdge, type OrderEdge, soft } from './edge.ts';
import { finalizedResourcesFirst, operatorsOutliveResources } from './finalizers.ts';
import { selectedPodsFirst, servicesOutlivePods, successorsFirst } from './handovers.ts';
import { operatorsFirst, resourcesBeforeProviders } from './operators.ts';
import { deletionsBeforeSchemaChanges, usersGoFirst } from './removals.ts';
import { isNeed, type Resolution, resolve, withoutCycles } from './resolver.ts';
import { scopeChangeFirst } from './scope.ts';
import { declaredUseNotices, oldPodsEndFirst } from './still-used.ts';
import { aroundWebhooks } from './webhooks.ts';
import { dependenciesFirst, oneWriteAtATime } from './writes.ts';

export interface OrderInputs {
  layout: Pick<Layout, 'desired' | 'directives' | 'definitions'>;
  /** The ids of steps that could not be planned, and their live objects. */
  unplanned: ReadonlySet<string>;
  unplannedObjects: KubeObject[];
  oldPods: OldPodUse[];
  /** Unmanaged objects that are in use and have owners. */
  dependents?: KubeObject[];
  destruction?: ReadonlyMap<string, Destruction>;
  /** With an invalid repository nothing runs, so the plan may as well show the steps whose needs cannot be met. */
  keepBlocked: boolean;
  /** The order that hooks and waves ask for. */
  syncs?: { edges(needs: NeedEdge[]): OrderEdge[] };
  /** What the Apps' dependencies ask for. */
  appEdges?: OrderEdge[];
  /** What the modules know of the order of manifests. */
  byModules?: ModulePlan['order'][];
}

/** Runs the ordering rules, and hands their edges to the resolver. Of two soft edges, the one listed first wins. */
export function order(planning: Planning, drafts: Draft[], inputs: OrderInputs): Resolution & { notices: Notice[] } {
  const { layout, unplanned, unplannedObjects, oldPods, dependents = [], keepBlocked, appEdges = [] } = inputs;
  const backends = backendsFirst(drafts, layout.desired);
  const successors = successorsFirst(planning, drafts, layout.desired);
  const providers = resourcesBeforeProviders(drafts);
  const dependencies = dependenciesFirst(drafts, layout);
  const waves = inputs.syncs?.edges(dependencies) ?? [];
  const needs = withoutCycles([
    ...waves.filter(isNeed),
    ...drafts.flatMap(inferredNeeds),
    ...drafts.flatMap(declaredNeeds),
    ...lostStateFirst(drafts),
    ...dependencies,
    ...appEdges.filter(isNeed),
    ...(inputs.byModules ?? []).flatMap((order) => (order ? moduleNeeds(drafts, order) : [])),
    ...backends.edges,
    ...oneWriteAtATime(drafts),
    ...collectedObjectsFirst(inputs.destruction),
    ...usersGoFirst(planning, drafts, unplannedObjects),
    ...referringObjectsFirst(drafts, unplannedObjects, dependents),
    ...oldPodsEndFirst(oldPods),
    ...scopeChangeFirst(planning, drafts),
    ...successors.edges.filter(isNeed),
    ...operatorsOutliveResources(drafts),
    ...selectedPodsFirst(planning, drafts, layout.desired),
    ...admissionRulesFirst(drafts),
    ...referencedObjectsFirst(drafts),
    ...operatorsFirst(planning, drafts, layout),
    ...providers.filter(isNeed),
  ]);
  // Two of the remaining rules build on the needs that survived.
  const edges = [
    ...needs,
    ...waves.filter((edge) => !isNeed(edge)),
    ...servicesOutlivePods(drafts, needs),
    ...successors.edges.filter((edge) => !isNeed(edge)),
    ...providers.filter((edge) => !isNeed(edge)),
    ...appEdges.filter((edge) => !isNeed(edge)),
    ...finalizedResourcesFirst(drafts, needs),
    ...deletionsBeforeSchemaChanges(drafts),
    ...aroundWebhooks(planning, drafts),
  ];
  return {
    ...resolve(drafts, edges, {
      unplanned: keepBlocked ? new Set() : unplanned,
      refOf: refLookup(planning, layout.desired),
    }),
    notices: [...backends.notices, ...successors.notices, ...declaredUseNotices(drafts, layout.desired)],
  };
}

/** A webhook may refuse its own successor's backend, and then its deletion cannot wait for that successor. */
function declaredNeeds(draft: Draft): NeedEdge[] {
  const { step, before } = draft;
  const edge = isDeletion(draft) && before && isWebhookConfiguration(before) ? soft : hard;
  return step.needs.map((need) => edge(step.id, need.step, need.gate));
}

function inferredNeeds({ step, prerequisites = [] }: Draft): NeedEdge[] {
  return prerequisites.map((need) => soft(step.id, need.step, need.gate));
}

function moduleNeeds(drafts: Draft[], order: NonNullable<ModulePlan['order']>): NeedEdge[] {
  return drafts.flatMap(({ step: { id } }) => (order[id] ?? []).map((need) => soft(id, need.step, need.gate)));
}

/** Finds the object that a key names: a declared one, or any of a served kind. A task's id names none. */
function refLookup({ discovery }: Planning, desired: Desired[]): (key: string) => ObjectRef | undefined {
  let declared: Map<string, ObjectRef> | undefined;
  return (key) => {
    declared ??= new Map(desired.map((one) => [one.key, one.ref]));
    if (declared.has(key)) return declared.get(key);
    const { groupKind, namespace, name } = parseKey(key);
    const resource = key.split('/').length <= 3 ? discovery.versionsOf(groupKind)[0] : undefined;
    if (resource?.namespaced !== (namespace !== undefined)) return undefined;
    return { apiVersion: resource.apiVersion, kind: resource.kind, namespace, name };
  };
}
