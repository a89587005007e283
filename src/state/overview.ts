import type { KubeClient } from '../kube/client.ts';
import type { HealthReport } from '../model/health.ts';
import { type Control, readControl } from './control.ts';
import { currentLeader } from './manual-apply.ts';
import { readStatus, type Status } from './status.ts';
import type { Home } from './stored.ts';

/** What `trimtab status` shows. The fields of the status are absent until an agent has reported. */
export type Overview = Home &
  Pick<Control, 'suspended' | 'pinned' | 'approval'> &
  Partial<Omit<Status, 'leader'>> & {
    /** Absent when no agent is running. */
    leader?: string;
  };

export async function readOverview(client: KubeClient, home: Home): Promise<Overview> {
  const [status, { suspended, pinned, approval }, leader] = await Promise.all([
    readStatus(client, home),
    readControl(client, home),
    currentLeader(client, home),
  ]);
  const overview = { ...home, ...status, leader, suspended, pinned, approval };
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
  };
}
