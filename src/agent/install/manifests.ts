import { agentLabel } from '../../model/agent.ts';
import { type AgentSpec, declaredAgentFields } from '../../model/agent-pod.ts';
import { isJsonObject } from '../../model/json.ts';
import type { KubeObject } from '../../model/object.ts';
import { settingsOf } from '../../model/settings.ts';
import { installationRefOf } from '../../planner/live/cluster-view.ts';
import type { AgentOptions } from '../options.ts';
import { remoteFlags } from './flags.ts';
import { type Permission, permissionsOf, rbacObjects } from './rbac.ts';
import { explainingRights, type Needs, neededRights, upgradingRights } from './rights.ts';
import { type Workload, workloadObjects } from './workload.ts';

export interface InstallOptions
  extends Pick<AgentOptions, 'source' | 'gitSecret'>,
    Omit<Workload, 'flags' | 'ports' | 'moduleDisk'> {
  agent?: AgentSpec;
}

export interface AgentManifests {
  /** Those that must exist for the objects. They are not the agent's own. */
  namespaces: string[];
  /** In the order to apply them. */
  objects: KubeObject[];
  /** With `spec.agent`: the ServiceAccount and the Deployment again, split into the fields from git and the rest. */
  handover?: { declared: KubeObject[]; rest: KubeObject[] };
}

export async function agentPermissions(needs: Needs): Promise<Permission[]> {
  const rights = [
    ...(await neededRights(needs)),
    ...explainingRights(),
    ...upgradingRights(needs.repository.installation.name),
  ];
  return permissionsOf(rights, settingsOf(needs.repository.installation.value));
}

export async function agentManifests(
  needs: Pick<Needs, 'repository' | 'modules'>,
  permissions: Permission[],
  options: InstallOptions,
): Promise<AgentManifests> {
  const { value } = needs.repository.installation;
  const installationRef = installationRefOf(value);
  const flags = [
    ...remoteFlags(options),
    `--path=${options.source.path}`,
    `--installation=${installationRef.installation}`,
    `--namespace=${installationRef.namespace}`,
    // Whoever installs has been asked whether this is the right cluster.
    '--new',
  ];
  // Every module's ports are there from the start, so that a commit never has to change the agent's Service.
  const ports = needs.modules.flatMap(({ services = [] }) => services).flatMap(({ ports = [] }) => ports);
  const moduleDisk = needs.modules
    .filter(({ kinds }) => needs.repository.declarations.some(({ kind }) => kinds.includes(kind)))
    .reduce((sum, { agentDisk }) => sum + (agentDisk?.(settingsOf(value)) ?? 0), 0);
  const labels = { 'app.kubernetes.io/name': 'trimtab', [agentLabel]: installationRef.installation };
  const base = [
    ...rbacObjects(installationRef.installation, settingsOf(value), permissions),
    ...workloadObjects(installationRef, { ...options, flags, ports, moduleDisk }),
  ].map((object) => ({ ...object, metadata: { ...object.metadata, labels } }));

  const { installation, namespace } = installationRef;
  const declared = options.agent ? declaredAgentFields(installation, namespace, options.agent) : [];
  const declaredFor = (object: KubeObject): KubeObject | undefined => declared.find(({ kind }) => kind === object.kind);
  return {
    namespaces: [...new Set(base.flatMap(({ metadata }) => metadata.namespace ?? []))],
    objects: base.map((object) => overlaid(object, declaredFor(object)) as KubeObject),
    handover: options.agent && { declared, rest: base.filter(declaredFor) },
  };
}

/** Merges as the API server does these objects: containers and variables by name, and other lists not at all. */
function overlaid(base: unknown, over: unknown): unknown {
  if (over === undefined) return base;
  if (isJsonObject(base) && isJsonObject(over)) {
    const keys = Object.keys({ ...base, ...over });
    return Object.fromEntries(keys.map((key) => [key, overlaid(base[key], over[key])]));
  }
  if (!Array.isArray(base) || !Array.isArray(over) || !base.every((item) => item.name)) return over;
  const byName = (items: { name: string }[]): object => Object.fromEntries(items.map((item) => [item.name, item]));
  return Object.values(overlaid(byName(base), byName(over)) as object);
}
