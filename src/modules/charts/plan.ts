import { isDefinition } from '../../model/defined-kinds.ts';
import { closure, dependenciesIn, dependentsIn, topologicalSort } from '../../model/graph.ts';
import { groupBy } from '../../model/group-by.ts';
import type { Gate } from '../../model/health.ts';
import { sameJson, stringifyJson } from '../../model/json.ts';
import { applied } from '../../model/need.ts';
import { isSecret } from '../../model/object.ts';
import { declarationId, type Need, type Risk } from '../../model/plan.ts';
import type { Notice } from '../../model/problem.ts';
import type { DesiredObject, ModulePlan, PlanContext } from '../../planner/module.ts';
import { hookTasks } from './hooks.ts';
import type { ReleaseObject } from './items.ts';
import { describeQuery } from './lookup/query.ts';
import { lookupsTask } from './lookup/task.ts';
import type { Observed } from './observe.ts';
import type { ObservedRelease } from './observe-release.ts';
import { noticeAbout } from './prepare.ts';
import { dependencyEdges } from './release.ts';
import { planRemovals } from './removals.ts';
import { helmRevisionOf, type Revision, recordedRevision, secretsToRegenerate } from './revision.ts';
import { secretValuesOf } from './secret-values.ts';
import type { ChartTask } from './task.ts';
import { asOutputs, deleteHookIds, uninstallRecordOf } from './uninstall.ts';

export interface ReleasePlan {
  /** As `HelmChart/name`. */
  declaration: string;
  objects: DesiredObject[];
  tasks: ChartTask[];
  /** What must have happened before any object changes. */
  before: Need[];
}

const lastOf = (tasks: ChartTask[]): Need[] => tasks.slice(-1).map(({ id }) => applied(id));

export function plan(context: PlanContext, observed: Observed): ModulePlan<ChartTask> {
  const releases = withoutSharedDefinitions(observed.releases, context);
  const known = planReleases(releases, context);
  const planned = new Set(known.map(({ declaration }) => declaration));
  const { tasks, notices, ...removing } = planRemovals(known, observed, context);
  return {
    ...removing,
    objects: known.flatMap(({ objects }) => objects),
    tasks: [...known.flatMap(({ tasks }) => tasks), ...tasks],
    declarations: secretValuesOf(observed.releases, context),
    unplanned: context.declarations.map(declarationId).filter((id) => !planned.has(id)),
    queries: releases.flatMap(({ looked }) => looked?.inputs.map(({ query }) => query) ?? []),
    memos: observed.memos,
    problems: observed.problems,
    notices: [...releases.flatMap((release) => noticesOf(release, context)), ...notices],
  };
}

/** In the order of `releases`. One that depends, however indirectly, on a release that was not observed is left out. */
function planReleases(releases: ObservedRelease[], context: PlanContext): ReleasePlan[] {
  const byName = groupBy(releases, ({ declaration }) => declaration.name);
  const edges = dependencyEdges(releases);
  const unobserved = edges.map(({ to }) => to).filter((name) => !byName.has(name));
  const unknown = closure(unobserved, dependentsIn(edges));
  const names = [...byName.keys()].filter((name) => !unknown.has(name));
  const { sorted } = topologicalSort(names, dependenciesIn(edges));

  const plans = new Map<ObservedRelease, ReleasePlan>();
  for (const release of sorted.flatMap((name) => byName.get(name) ?? [])) {
    const earlier = releases.filter(({ declaration }) => release.spec.dependsOn?.includes(declaration.name));
    const needs = earlier.flatMap((other) => [
      ...needsOn(other.items, 'healthy'),
      ...lastOf(plans.get(other)?.tasks ?? []),
    ]);
    plans.set(release, planRelease(release, needs, context));
  }
  return releases.flatMap((release) => plans.get(release) ?? []);
}

function planRelease(release: ObservedRelease, dependencies: Need[], context: PlanContext): ReleasePlan {
  const { id, items, revision, spec, namespace, causedBy, looked } = release;
  const listed = items.filter(({ events }) => !events);
  const desired = (
    { object, json, position, sensitive, secretFields }: ReleaseObject,
    needs: Need[],
  ): DesiredObject => ({
    object,
    json,
    position,
    sensitive,
    secretFields,
    needs,
    causedBy,
    asManifest: true,
    ...(spec.argocdAnnotations && { hasWaves: true }),
  });
  const declaration = declarationId(release.declaration);
  if (!revision) return { declaration, objects: listed.map((item) => desired(item, [])), tasks: [], before: [] };

  // Hooks may need CRDs and Namespaces, so those cannot wait for hooks.
  const isPrerequisite = (item: ReleaseObject): boolean => item.isDefinition || item.object.kind === 'Namespace';
  const declaresNamespace = context.manifests.some(({ kind, name }) => kind === 'Namespace' && name === namespace);
  const prerequisites = [
    ...needsOn(listed.filter(isPrerequisite), 'healthy'),
    ...(declaresNamespace ? [applied(`Namespace/${namespace}`)] : []),
  ];
  const pre = hookTasks(release, revision, 'pre', [applied(id), ...prerequisites]);
  const post = hookTasks(release, revision, 'post', [
    applied(id),
    ...lastOf(pre),
    ...needsOn(listed, spec.postHooksAfter ?? 'applied'),
  ]);

  const last = recordedRevision(context.records, id);
  const isRecorded = last?.number === revision.number;
  const hooks = [...pre, ...post].filter((hook) => !isRecorded || revision.hooks.includes(hook.id));
  const earlierHooks = revision.earlierHooks.filter((hook) => context.journal(hook));
  const deleteHooks = deleteHookIds(release, revision);
  const next = { ...revision, hooks: hooks.map((hook) => hook.id), earlierHooks, deleteHooks };
  const isCurrent =
    isRecorded && !release.generated?.isNew && !looked?.isNew && sameJson(deleteHooks, last.deleteHooks);
  const before = [applied(id), ...lastOf(pre)];
  const checks = looked?.inputs.length ? [lookupsTask(release, looked, dependencies, context)] : [];
  const recording = (): ChartTask => ({
    ...revisionTask(release, next, last),
    needs: [...dependencies, ...lastOf(checks)],
  });
  const tasks = [...(isCurrent ? [] : [...checks, recording()]), ...hooks];
  return {
    declaration,
    before,
    objects: listed.map((item) => desired(item, isPrerequisite(item) ? [] : before)),
    tasks: tasks.map((task) => ({ ...task, causedBy })),
  };
}

function revisionTask(release: ObservedRelease, revision: Revision, last?: Revision): ChartTask {
  const { id, name, namespace, declaration, generated, looked, dropped, values } = release;
  const uninstallRecord = uninstallRecordOf(release);
  const chore =
    (looked?.isNew && 'render it with what its lookups find now') ||
    (generated?.isNew && 'generate values') ||
    `${uninstallRecord ? 'remember' : 'forget'} how to uninstall it`;
  const outputs = {
    ...generated?.outputs,
    ...(uninstallRecord && asOutputs(uninstallRecord)),
    ...(looked && { 'lookups.v1': stringifyJson(looked.seen) }),
  };
  const risks = [
    ...secretsToRegenerate(revision, last).map((secret) => `the generated values of Secret ${secret} are made anew`),
    ...dropped.map((value) => `the generated value in ${value} is dropped`),
    ...(generated?.replaced ?? []).map(
      (field) => `the generated value in ${field} cannot be found again, and is made anew`,
    ),
    ...(generated?.doubtful ?? []).map(
      (field) => `the generated value in ${field} may not fit the ones that stay; "regenerate" makes them all anew`,
    ),
  ].map((detail): Risk => ({ type: 'irreversible', detail }));
  return {
    id,
    action: 'run',
    target: { kind: 'HelmChart', namespace, name },
    position: declaration.position,
    summary: last?.number === revision.number ? chore : `${revision.event} as revision ${helmRevisionOf(revision)}`,
    risks,
    input: { type: 'revision', revision },
    observed: Object.keys(outputs).length > 0 ? outputs : undefined,
    // A digest of decrypted values is keyed, and a saved plan may have had no key yet.
    sensitive:
      generated !== undefined ||
      looked !== undefined ||
      values.redacted !== undefined ||
      uninstallRecord?.items.some(({ object }) => isSecret(object)),
  };
}

function needsOn(items: ReleaseObject[], gate: Gate): Need[] {
  return items.filter(({ events }) => !events).map(({ key }) => ({ step: key, gate }));
}

/** Two releases of one chart have the same crds/, and a repository may keep its own copy. */
function withoutSharedDefinitions(releases: ObservedRelease[], { manifests }: PlanContext): ObservedRelease[] {
  const own = new Set(manifests.filter(isDefinition).map(({ name }) => name));
  const all = releases.flatMap(({ items }) => items.filter((item) => item.isDefinition));
  const isCopy = (item: ReleaseObject): boolean =>
    own.has(item.object.metadata.name) ||
    all.find(({ key, object, json }) => key === item.key && json === item.json && sameJson(object, item.object)) !==
      item;
  return releases.map((release) => ({
    ...release,
    items: release.items.filter((item) => !item.isDefinition || !isCopy(item)),
  }));
}

function noticesOf(release: ObservedRelease, { records }: PlanContext): Notice[] {
  const { traits, revision, id, withheld } = release;
  const isNew = revision !== undefined && !records.has(id);
  return [
    traits.schemaLeadsOutside &&
      'The values are not checked: values.schema.json is malformed or refers to other files or URLs.',
    withheld.length > 0 &&
      `A pull request gets stand-ins for its lookup of ${withheld.map(describeQuery).join(', ')}. What depends on that may differ after the merge.`,
    traits.looksUp.length > 0 &&
      !revision?.seesCluster &&
      'It is rendered as an earlier trimtab applied it, with a lookup that finds nothing, until its chart or values change.',
    isNew && revision.event === 'adopt' && 'It is installed already, so no hooks run.',
  ].flatMap((message) => (message ? [noticeAbout(release, message)] : []));
}
