import type { ReleaseReport } from './release-report.ts';

export interface Stage {
  installation: string;
  /** In milliseconds. */
  soak: number;
}

export interface Soak {
  /** Why the commit has to wait. Undefined if it may go. */
  reason?: string;
  /** When the same reports will let it go. */
  endsAt?: number;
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
    const { since = Number.NaN, until = report === newest ? now : since } = report;
    if (until - since >= soak || soak === 0) return {};
  }
  if (!newest || newest.state === 'waiting') return { reason: `${installation} has not applied it yet.` };
  if (newest.state !== 'healthy' || !newest.since || newest.until)
    return { reason: `It is not healthy in ${installation}${newest.state === 'progressing' ? ' yet' : ''}.` };
  const endsAt = newest.since + soak;
  const until = new Date(endsAt).toISOString().replace(/\.\d+/, '');
  return { reason: `It is healthy in ${installation}, and must stay so until ${until}.`, endsAt };
}
