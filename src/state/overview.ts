import type { KubeClient } from '../kube/client.ts';
import type { HealthReport } from '../model/health.ts';
import { type Control, readControl } from './control.ts';
import { currentLeader } from './manual-apply.ts';
import { readStatus, type Status } from './status.ts';
import type { InstallationRef } from './stored.ts';

/** What `trimtab status` shows. The fields of the status are absent until an agent has reported. */
export type Overview = InstallationRef &
  Pick<Control, 'suspended' | 'suspendedApps' | 'pinned' | 'approval'> &
  Partial<Omit<Status, 'leader'>> & {
    /** Absent when no agent is running. */
    leader?: string;
  };

export async function readOverview(client: KubeClient, installationRef: InstallationRef): Promise<Overview> {
  const [status, { suspended, suspendedApps, pinned, approval }, leader] = await Promise.all([
    readStatus(client, installationRef),
    readControl(client, installationRef),
    currentLeader(client, installationRef),
  ]);
  const overview = { ...installationRef, ...status, leader, suspended, suspendedApps, pinned, approval };
  if (!status || status.leader === leader) return overview;
  // Health is only as good as the watches of the agent that reported it.
  const unknown = (report: HealthReport): HealthReport => ({
    ...report,
    state: 'unknown',
    reason: 'no agent is watching it',
  });
  return {
    ...overview,
    health: 'unknown',
    unhealthy: status.unhealthy.map(unknown),
    reports: status.reports.map(unknown),
    apps: status.apps?.map((app) => ({ ...app, health: 'unknown' })),
  };
}
