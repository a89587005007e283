import { tolerate } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import { currentUser } from '../kube/user.ts';
import { withSteps } from '../model/plan.ts';
import { TrimtabError } from '../model/problem.ts';
import { readControl } from './control.ts';
import { recordSync, type Sync, type SyncSummary } from './history.ts';
import { Lease } from './lease.ts';
import type { InstallationRef } from './stored.ts';

/** The replica that leads now, if any does. */
export async function currentLeader(client: KubeClient, installationRef: InstallationRef): Promise<string | undefined> {
  // A holder ends with a word that tells one run of a process from the next.
  return (await new Lease(client, installationRef, 'leader').holder())?.replace(/ \w+$/, '');
}

/** A running agent would undo whatever a person applies. */
export async function refuseBesideAgent(client: KubeClient, installationRef: InstallationRef): Promise<void> {
  // Credentials that cannot read Leases cannot take the apply lock either, and fail there.
  const leader = await currentLeader(client, installationRef).catch(tolerate(403));
  if (!leader || (await readControl(client, installationRef)).suspended) return;
  throw new TrimtabError(
    `The agent of ${installationRef.installation} is running, on ${leader}, and would undo this apply.`,
    'Push the change, or run "trimtab suspend" first.',
  );
}

export async function recordManualApply(
  client: KubeClient,
  installationRef: InstallationRef,
  sync: Omit<Sync, 'by'>,
): Promise<SyncSummary | undefined> {
  if (sync.results.every(({ outcome }) => outcome === 'held' || outcome === 'skipped')) return undefined;
  const by = await currentUser(client);
  const ended = new Set(sync.results.map(({ step }) => step));
  return recordSync(client, installationRef, {
    ...sync,
    // A step that `--only` left out was no part of this sync.
    plan: withSteps(sync.plan, ({ id }) => ended.has(id)),
    by,
    consent: sync.consent?.allow.length ? { by, ...sync.consent } : undefined,
  });
}
