// The fleet's page imports this, so it reads no cluster.
import type { Overview } from './overview.ts';

/** One installation, or a cluster that could not be read. */
export type FleetRow = Partial<Overview> & {
  context: string;
  error?: string;
  /** How many commits its revision is behind the newest that the fleet knows of its repository. -1: too many to count. */
  behind?: number;
};

/** Each agent reports its revision's nearest ancestors, which is all that is needed to compare them. */
export function withBehind(rows: FleetRow[], fleet = rows): FleetRow[] {
  return rows.map((row) => {
    const { revision, head, source } = row;
    if (!revision) return row;
    const alike = fleet.filter((other) => other.source?.url === source?.url);
    const distance = Math.max(0, ...alike.map(({ ancestors = [] }) => ancestors.indexOf(revision) + 1));
    return { ...row, behind: distance || (head && head !== revision ? -1 : 0) };
  });
}

export function behindText({ behind }: FleetRow): string {
  if (!behind) return '';
  return behind < 0 ? 'behind its branch' : `${behind} behind`;
}

/** What a person would have to look at first. */
export function remarkOn(row: FleetRow): string {
  const { error, leader, suspended, pinned, pending, errors = [], unhealthy = [] } = row;
  const [worst] = unhealthy.filter(({ state }) => state === 'failed');
  const remarks = [
    error,
    !error && !leader && 'No agent is running.',
    suspended && `Suspended by ${suspended.by}.`,
    pinned && `Rolled back by ${pinned.by}.`,
    pending && `${pending.revision?.slice(0, 8)} waits: ${pending.obstacle.message}`,
    errors[0]?.message,
    worst && `${worst.kind} ${worst.name} has failed.`,
  ];
  return remarks.filter(Boolean).slice(0, 2).join(' ');
}
