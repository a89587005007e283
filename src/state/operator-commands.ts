import type { KubeClient } from '../kube/client.ts';
import { emptyPlan } from '../model/empty-plan.ts';
import { type Control, changeControl, type OperatorCommand } from './control.ts';
import { History, type SyncSummary } from './history.ts';
import type { InstallationRef } from './stored.ts';

export interface GivenCommand extends OperatorCommand {
  type: NonNullable<SyncSummary['command']>['type'];
  /** What the agent is to enforce from then on. */
  revision?: string;
  /** The one App that it is about. */
  app?: string;
}

/**
 * Changes the control record, with an entry in the history. The entry comes first, so that it stands before the sync
 * that follows. A suspension is an emergency, so a failure to write the entry is given back and stops nothing.
 */
export async function giveCommand(
  client: KubeClient,
  installationRef: InstallationRef,
  { type, by, at, reason, revision, app }: GivenCommand,
  control: Control | ((now: Control) => Control),
): Promise<{ unrecorded?: unknown }> {
  const history = new History(client, installationRef);
  const record = async (): Promise<SyncSummary> => {
    const commit = (await history.summaries()).find((sync) => sync.commit && sync.revision === revision)?.commit;
    return history.add({
      startedAt: new Date(at),
      by,
      command: { type, reason, app },
      plan: emptyPlan(installationRef.installation, revision),
      commits: commit && [{ ...commit, files: [] }],
      results: [],
    });
  };
  const [entry] = await Promise.allSettled([record()]);
  try {
    await changeControl(client, installationRef, typeof control === 'function' ? control : () => control);
  } catch (error) {
    if (entry.status === 'fulfilled') await history.drop(entry.value.number).catch(() => {});
    throw error;
  }
  if (entry.status === 'rejected') return { unrecorded: entry.reason };
  // The next entry makes up for a failure here.
  await history.trim().catch(() => {});
  return {};
}
