import { Waiter } from '../../applier/waiter.ts';
import { HealthChecker } from '../../health/checker.ts';
import type { KubeClient } from '../../kube/client.ts';
import { agentShare } from '../../model/agent-pod.ts';
import type { Json } from '../../model/json.ts';
import { type KubeObject, keyOf, type ObjectRef, refOf } from '../../model/object.ts';
import type { Scope } from '../../model/settings.ts';
import { diffOf } from '../../planner/diff/diff.ts';
import { content } from '../../planner/diff/display.ts';
import { managerFor } from '../../ssa/ownership.ts';
import { changeControl } from '../../state/control.ts';
import { changeRecord } from '../../state/record.ts';
import type { InstallationRef } from '../../state/stored.ts';
import { ensureNamespace } from '../replica/startup.ts';
import type { Grant } from './grants.ts';
import type { AgentManifests } from './manifests.ts';
import { rbacVersion } from './rbac.ts';
import { findRbac } from './removal.ts';

const manager = 'trimtab-install';

/** What `install` would change of the agent's objects, but for its roles. A new object has no diff. */
export async function agentChanges(
  client: KubeClient,
  { objects }: AgentManifests,
): Promise<{ ref: ObjectRef; diff?: string }[]> {
  const changes = objects
    .filter(({ apiVersion }) => apiVersion !== rbacVersion)
    .map(async (object) => {
      const [ref, live] = [refOf(object), await client.get(refOf(object))];
      if (!live) return [{ ref }];
      const result = await client.dryRun('apply', object, { manager });
      const diff = diffOf(content(live) as Json, content(result) as Json);
      return diff ? [{ ref, diff }] : [];
    });
  return (await Promise.all(changes)).flat();
}

export async function applyManifests(
  client: KubeClient,
  installationRef: InstallationRef,
  { namespaces, objects, handover }: AgentManifests,
  grants: Grant[],
): Promise<void> {
  await Promise.all(namespaces.map((name) => ensureNamespace(client, name)));
  await changeRecord<Grant[] | undefined>(client, installationRef, 'grants', (now) =>
    now || grants.length > 0 ? grants : undefined,
  );
  // Once the Deployment is there the agent may act, so whatever else can be refused comes before it.
  for (const object of objects) await client.apply(object, { manager });
  // These change no value. They leave the fields from git to the agent alone, which can then also remove them.
  const ofAgent = { manager: managerFor(installationRef.installation, agentShare) };
  for (const object of handover?.declared ?? []) await client.apply(object, ofAgent);
  for (const object of handover?.rest ?? []) await client.apply(object, { manager });

  const wanted = new Set(objects.map((object) => keyOf(refOf(object))));
  const surplus = (await findRbac(client, installationRef, namespaces)).filter((ref) => !wanted.has(keyOf(ref)));
  await Promise.all(surplus.map((ref) => client.delete(ref)));
  await changeControl(client, installationRef, () => ({ installedAt: new Date().toISOString() }));
}

/** Throws with the cause if the new pods fail, or are not ready in time. */
export async function awaitPods(
  client: KubeClient,
  { objects }: AgentManifests,
  { scope, timeout, onReason }: { scope: Scope; timeout: number; onReason(reason: string): void },
): Promise<void> {
  const target = refOf(objects.find(({ kind }) => kind === 'Deployment') as KubeObject);
  const checker = new HealthChecker({ modules: [], live: client });
  const waiter = new Waiter(client, { scope }, checker, timeout, new AbortController().signal);
  await waiter.object({ target, gate: 'healthy', onReason });
}
