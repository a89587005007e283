import { milliseconds } from '../../model/duration.ts';
import type { Accepted } from '../../model/plan.ts';
import type { ReviewClients } from '../clients.ts';
import { commitsFrom, depthWithin } from '../merge.ts';
import { decodeReport, releaseContext } from './release-report.ts';
import { type Soak, soakOf } from './soak.ts';

/** How many of the commits after one are asked about. */
const laterCommits = 20;

/** Whether a commit has passed each installation of `sync.after`. `gate` is what the cluster has accepted. */
export async function promotionOf(
  clients: ReviewClients,
  revision: string,
  gate: Pick<Accepted, 'settings'>,
  accepted: Accepted | undefined,
): Promise<Soak> {
  const { forge, mirror } = clients;
  const commit = await mirror.obtain(revision);
  // The earlier installations are taken to follow the default branch, if this one follows something that lags.
  const [, ...later] = await commitsFrom(mirror.folder, commit, await mirror.fetch('HEAD', 'refs/trimtab/default'));
  const step = Math.ceil(later.length / laterCommits);
  const commits = [commit, ...later.filter((_, index) => (later.length - 1 - index) % step === 0)];

  for (const { installation, soak = '0s' } of gate.settings.sync.after ?? []) {
    const statuses = await Promise.all(commits.map((one) => forge.ownStatus(one, releaseContext(installation))));
    const reports = statuses.map((status) => status && decodeReport(status));
    const [changedBy] = reports.flatMap((report) => (report && 'changedBy' in report ? report.changedBy : []));
    const isTaken = !!changedBy && (await runsAllOf(clients, changedBy, accepted));
    const stage = { installation, soak: milliseconds(soak) };
    const result = soakOf(stage, reports, { isTaken, now: Date.now() });
    if (result.reason) return result;
  }
  return {};
}

/** Each unit has a revision of its own, and one that lags has yet to take the commit. */
async function runsAllOf({ mirror }: ReviewClients, commit: string, accepted: Accepted | undefined): Promise<boolean> {
  if (!accepted?.revision) return false;
  for (const revision of new Set([accepted.revision, ...accepted.declarations.flatMap((one) => one.revision ?? [])])) {
    if (!(await depthWithin(mirror.folder, commit, revision).catch(() => undefined))) return false;
  }
  return true;
}
