import type { Discovery } from '../../kube/discovery.ts';
import { agentName } from '../../model/agent.ts';
import { parseJson } from '../../model/json.ts';
import { groupKindOf, groupOf, isBuiltIn, type KindRef, type KubeObject, type ObjectRef } from '../../model/object.ts';
import type { InventoryEntry } from '../../model/operation.ts';
import type { PolicyRule } from '../../model/policy-rule.ts';
import type { Repository } from '../../model/repository.ts';
import { type Settings, settingsOf } from '../../model/settings.ts';
import { isPartialApply } from '../../model/step-id.ts';
import { fromManifest, type Unplaced } from '../../planner/desired/desired.ts';
import { Definitions } from '../../planner/desired/kinds.ts';
import { scopeFilter } from '../../planner/desired/scope.ts';
import { Templates } from '../../planner/desired/templates.ts';
import { refOfEntry } from '../../planner/live/changed-objects.ts';
import type { ModuleEntry } from '../../planner/module-entry.ts';
import { dataKindsOf } from '../../planner/risks/data-kinds.ts';
import { declaredFor } from '../../planner/validate.ts';

export interface Needs {
  repository: Repository;
  modules: ModuleEntry[];
  /** What is managed now, and may have to be pruned. */
  inventory: ReadonlyMap<string, InventoryEntry>;
  /** Without it, the plural of a kind that the repository does not define is guessed. */
  discovery?: Discovery;
  /** Renders no chart: the inventory stands for what those make. */
  fromInventory?: boolean;
}

const read = ['get', 'list', 'watch'];
const manage = [...read, 'create', 'patch', 'update', 'delete'];
const rbacGroup = 'rbac.authorization.k8s.io';

function right(
  where: PolicyRule['where'],
  group: string,
  resources: string[],
  verbs: string[],
  name?: string,
): PolicyRule {
  return { where, apiGroups: [group], resources, verbs, ...(name !== undefined && { resourceNames: [name] }) };
}

/** The least that the agent needs for this repository. */
export async function neededRights({
  repository,
  modules,
  inventory,
  discovery,
  fromInventory,
}: Needs): Promise<PolicyRule[]> {
  const settings = settingsOf(repository.installation.value);
  const inUse = await Promise.all(
    modules
      .filter(
        ({ kinds, isUsed }) => isUsed?.(settings) || repository.declarations.some(({ kind }) => kinds.includes(kind)),
      )
      .map(async (entry) => ({
        name: entry.name,
        module: await entry.load(),
        declared: declaredFor(entry, repository, settings),
      })),
  );
  const rendered = await Promise.all(
    (fromInventory ? [] : inUse).map(({ module, declared }) => module.manifests?.(declared, { download: true })),
  );
  const manifests = [...repository.manifests, ...rendered.flatMap((result) => result?.manifests ?? [])].map(
    fromManifest,
  );
  const definitions = new Definitions(manifests);
  const templates = new Templates(manifests);
  const pluralOf = (kind: KindRef): string =>
    definitions.of(kind)?.plural ??
    discovery?.versionsOf(groupKindOf(kind))[0]?.plural ??
    templates.of(kind)?.plural ??
    guessPlural(kind.kind);
  const over = (kind: KindRef, where: PolicyRule['where'], verbs: string[], name?: string): PolicyRule =>
    right(where, groupOf(kind.apiVersion), [pluralOf(kind)], verbs, name);

  const ofModules = inUse.flatMap(({ module, declared }) => {
    const inputs = module.inputs?.(declared) ?? [];
    return [
      ...(module.rights?.(declared) ?? []).flatMap(withWatching),
      ...inputs.map((input) => over(input, input.where, read)),
    ];
  });

  const reads = rendered.flatMap((result) => result?.mayRead ?? []);
  ofModules.push(...reads.map((kind) => ({ ...over(kind, 'targets', read), optional: true as const })));

  const isInScope = scopeFilter(settings);
  const kinds = new Map<string, PolicyRule>();
  const addManifest = (ref: ObjectRef): void => {
    const name = groupKindOf(ref) === 'Namespace' && settings.mode !== 'AllNamespaces' ? ref.name : undefined;
    const key = `${groupKindOf(ref)}/${name}`;
    if (!kinds.has(key)) kinds.set(key, over(ref, name ? 'cluster' : 'targets', manage, name));
  };
  for (const { ref } of manifests) addManifest(ref);
  for (const [key, entry] of inventory) {
    const ref = refOfEntry(key, entry);
    if (entry.generated && !inUse.some(({ name }) => name === entry.module)) {
      // Giving up a share of an object only patches it.
      const verbs = isPartialApply(key) ? [...read, 'patch'] : manage;
      kinds.set(key, over(ref, ref.namespace ? { namespace: ref.namespace } : 'cluster', verbs, ref.name));
    } else if (!entry.generated && isInScope(ref)) addManifest(ref);
  }
  const declared = [...manifests.map(({ ref }) => ref), ...inventory.values()];
  const hasClaimTemplates = manifests.some(
    ({ ref, json }) => ref.kind === 'StatefulSet' && json.includes('"volumeClaimTemplates"'),
  );
  const occasional = [
    ...(declared.every(isBuiltIn) ? [] : await dependentRights(settings, discovery)),
    ...(settings.sync.shadow ? takeoverRights(settings) : []),
    ...(hasClaimTemplates ? [right('targets', '', ['persistentvolumeclaims'], ['get', 'patch'])] : []),
  ].map((rule): PolicyRule => ({ ...rule, optional: true }));
  // With the right to escalate its own role, the agent could give itself any other.
  const own = agentName(repository.installation.name);
  const delegated = manifests.flatMap(delegation).filter(({ resourceNames }) => !resourceNames?.includes(own));
  const ofScope = settings.agent?.rights === 'scope' ? [right('targets', '*', ['*'], ['*'])] : [];
  return [...engineRights(settings), ...occasional, ...kinds.values(), ...delegated, ...ofModules, ...ofScope];
}

function engineRights({ mode }: Settings): PolicyRule[] {
  const admission = ['mutating', 'validating'].flatMap((type) =>
    ['webhookconfigurations', 'admissionpolicies', 'admissionpolicybindings'].map((resource) => type + resource),
  );
  return [
    right('own', '', ['configmaps', 'secrets'], manage),
    right('own', 'coordination.k8s.io', ['leases'], manage),
    right('own', '', ['events'], ['create']),
    right('own', '', ['pods'], ['get']),
    right('own', 'apps', ['deployments'], ['get']),
    // In a Role, this reaches only the Role's own namespace.
    right('own', '', ['namespaces'], ['get']),
    right('targets', '', ['namespaces'], ['get']),
    // Why a workload is stuck, what a deletion would destroy, and who sets a replica count.
    right('targets', '', ['pods', 'persistentvolumeclaims'], ['list']),
    right('targets', 'apps', ['replicasets'], ['list']),
    right('targets', '', ['pods'], ['get']),
    right('targets', 'apps', ['statefulsets'], ['get']),
    right('targets', 'autoscaling', ['horizontalpodautoscalers'], ['list']),
    // Whether a renamed workload has room beside the old one.
    { ...right('targets', '', ['resourcequotas', 'limitranges'], ['list']), optional: true },
    // Whether a remembered answer still stands, and whether a claim is meant to stay pending.
    ...(mode === 'AllNamespaces'
      ? [
          right('cluster', '', ['namespaces'], ['list']),
          right('cluster', 'admissionregistration.k8s.io', admission, ['list']),
          right('cluster', 'apiextensions.k8s.io', ['customresourcedefinitions'], ['get']),
          right('cluster', 'storage.k8s.io', ['storageclasses'], ['get']),
        ]
      : []),
  ];
}

/**
 * To follow an object to the child that is at fault, and read its Events. `install` grants these, but no sync needs
 * them: without one, an explanation says what it could not read. Logs are not among them.
 */
export function explainingRights(): PolicyRule[] {
  return [
    right('targets', '', ['events'], ['list']),
    right('targets', 'apps', ['deployments', 'statefulsets', 'daemonsets'], ['list']),
    right('targets', 'batch', ['jobs'], ['list']),
  ];
}

/** To follow `spec.agent`, and say why its own new pods fail. `install` grants these before a commit needs them. */
export function upgradingRights(installation: string): PolicyRule[] {
  const name = agentName(installation);
  return [
    right('own', 'apps', ['deployments'], ['patch'], name),
    right('own', '', ['serviceaccounts'], [...read, 'patch'], name),
    right('own', 'apps', ['deployments'], read),
    right('own', 'apps', ['replicasets'], ['list']),
    right('own', '', ['pods', 'events'], ['list']),
  ];
}

/** To see whether Flux or Argo CD has let go. They are granted ahead of the commit that switches over. */
function takeoverRights({ mode }: Settings): PolicyRule[] {
  if (mode !== 'AllNamespaces') return [];
  return [
    right('cluster', 'kustomize.toolkit.fluxcd.io', ['kustomizations'], ['get']),
    right('cluster', 'helm.toolkit.fluxcd.io', ['helmreleases'], ['get']),
    right('cluster', 'argoproj.io', ['applications'], ['list']),
    ...['kustomize-controller', 'helm-controller'].map((name) =>
      right('cluster', 'apps', ['deployments'], ['get'], name),
    ),
  ];
}

/** To see which data a custom resource owns, besides claims. */
async function dependentRights(settings: Settings, discovery: Discovery | undefined): Promise<PolicyRule[]> {
  const isClusterWide = settings.mode === 'AllNamespaces';
  const { includes } = await dataKindsOf(settings);
  const custom = (discovery?.kinds() ?? []).filter(
    (kind) => !isBuiltIn(kind) && includes(kind) && (kind.namespaced || isClusterWide),
  );
  const ofCluster = [
    right('cluster', '', ['persistentvolumes'], ['list']),
    right('cluster', 'apiextensions.k8s.io', ['customresourcedefinitions'], ['list']),
  ];
  return [
    ...custom.map(({ apiVersion, plural }) => right('targets', groupOf(apiVersion), [plural], ['get', 'list'])),
    ...(isClusterWide ? ofCluster : []),
  ];
}

/** The agent watches whatever a module has it write. */
function withWatching(declared: PolicyRule): PolicyRule[] {
  const resources = declared.resources.filter((resource) => !resource.includes('/'));
  return declared.verbs.includes('patch') ? [declared, { ...declared, resources, verbs: read }] : [declared];
}

/** Kubernetes lets nobody grant what they do not have, unless they may escalate that role, or bind it. */
function delegation({ ref, json }: Unplaced): PolicyRule[] {
  if (groupOf(ref.apiVersion) !== rbacGroup) return [];
  const { roleRef } = parseJson<KubeObject<{ roleRef?: ObjectRef }>>(json);
  const role = roleRef ?? ref;
  const where = ref.namespace && !ref.kind.startsWith('Cluster') ? { namespace: ref.namespace } : 'targets';
  const resources = [`${String(role.kind).toLowerCase()}s`];
  return [right(where, rbacGroup, resources, [roleRef ? 'bind' : 'escalate'], role.name)];
}

/** Right for every built-in kind, and for a CRD that follows the convention. */
function guessPlural(kind: string): string {
  const word = kind.toLowerCase();
  if (word === 'endpoints') return word;
  return /(s|x|ch|sh)$/.test(word) ? `${word}es` : `${word.replace(/([^aeiou])y$/, '$1ie')}s`;
}
