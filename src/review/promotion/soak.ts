import type { ReleaseReport } from './release-report.ts';

export interface Stage {
  installation: string;
  /** In milliseconds. */
  soak: number;
}

export interface Soak {
  /** Why the commit has to wait. Undefined if it may go. */
  reason?: string;
  /** When the soak should be confirmed. */
  endsAt?: number;
}

const [minute, hour, day] = [60_000, 3_600_000, 86_400_000];

/**
 * A soak counts only as far as the earlier agent has confirmed it, since that agent may have died. It does not know the
 * soak, and forges limit a commit's statuses, so it confirms at these ages.
 */
const milestones = [
  ...[5, 15, 30].map((seconds) => seconds * 1000),
  ...[1, 2, 3, 5, 10, 15, 20, 30, 45].map((minutes) => minutes * minute),
  ...[1, 2, 3, 4, 6, 8, 12].map((hours) => hours * hour),
  ...Array.from({ length: 30 }, (_, index) => (index + 1) * day),
];
const longestSoak = milestones.at(-1) as number;

type Period = { since?: number; until?: number };

/** A healthy period that still goes on. It changes only when it has reached another milestone. */
export function confirmed({ since, until }: Period, now: number): Period {
  if (!since) return { since: now };
  const isDue = milestones.some((age) => since + age > (until ?? since) && since + age <= now);
  return { since, until: isDue ? now : until };
}

/**
 * Judges a commit by what an earlier installation has reported of it and of the commits after it, the oldest first.
 * `isTaken`: this cluster already runs the last commit that changed that installation.
 */
export function soakOf(
  { installation, soak }: Stage,
  reports: (ReleaseReport | undefined)[],
  { isTaken, now }: { isTaken: boolean; now: number },
): Soak {
  const given = reports.filter((report) => report !== undefined);
  const applied = given.filter((report) => 'changedBy' in report);
  // All that it changes there is here already, however that has turned out.
  if (isTaken) return {};

  // Of the commits that were one and the same release there, the last has the latest word.
  const releases = [...new Map(applied.map((report) => [report.changedBy, report])).values()];
  const newest = given.at(-1);
  const own = reports[0] && ('changedBy' in reports[0] ? releases[0] : reports[0]);
  if (own?.state === 'failed' || own?.state === 'rolled back')
    return { reason: `It has failed in ${installation}${own.state === 'failed' ? '' : ', and was rolled back'}.` };
  for (const report of releases.filter(({ state }) => state === 'healthy')) {
    const { since = Number.NaN, until = since } = report;
    if (until - since >= Math.min(soak, longestSoak) || soak === 0) return {};
  }
  if (!newest)
    return {
      reason: `${installation} has not reported on it yet. For that its agent needs "review", with a token of the same account that may set statuses.`,
    };
  if (newest.state === 'waiting') return { reason: `${installation} has not applied it yet.` };
  if (newest.state !== 'healthy' || !newest.since)
    return { reason: `It is not healthy in ${installation}${newest.state === 'progressing' ? ' yet' : ''}.` };
  const endsAt = newest.since + (milestones.find((age) => age >= soak) ?? longestSoak);
  if (endsAt <= now) return { reason: `The agent of ${installation} has yet to confirm that it has stayed healthy.` };
  const until = new Date(endsAt).toISOString().replace(/\.\d+/, '');
  return { reason: `It is healthy in ${installation}, and must stay so until ${until}.`, endsAt };
}
