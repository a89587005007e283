import { sameJson } from '../../model/json.ts';
import { listHistory } from '../../state/history.ts';
import type { Status } from '../../state/status.ts';
import type { ReviewClients } from '../clients.ts';
import { commitPage } from '../forges/addresses.ts';
import type { ForgeAddress } from '../forges/forge.ts';
import { unless } from '../forges/forge-error.ts';
import { decodeReport, encodeReport, type ReleaseReport, releaseContext } from './release-report.ts';

/** Says on the head of the branch how it stands in this installation. No installation knows who comes after it. */
export class ReleaseReporter {
  #last: { commit: string; report: ReleaseReport | undefined } | undefined;

  async report(clients: ReviewClients, address: ForgeAddress, status: Status): Promise<void> {
    const { forge, installationRef } = clients;
    const { head: commit, shadow, sync } = status;
    if (!commit || shadow || sync === 'syncing') return;
    const context = releaseContext(installationRef.installation);
    const send = (to: string, report: ReleaseReport): Promise<unknown> =>
      forge.setStatus(to, { context, url: commitPage(address, to), ...encodeReport(report) }).catch(unless(403));
    // A new leader goes on from the last one's word, so that a failover does not start the soak again.
    if (!this.#last) {
      const found = await forge.ownStatus(commit, context);
      this.#last = { commit, report: found && decodeReport(found) };
    }
    const last = this.#last;
    const before = last.report?.state === 'healthy' && !last.report.until ? last.report : undefined;
    const next = await reportOn(clients, status, commit);
    const goesOn = next.state === 'healthy' && next.changedBy === before?.changedBy;
    const report = next.state === 'healthy' ? { ...next, since: goesOn ? before.since : Date.now() } : next;
    if (before && !goesOn && last.commit !== commit) await send(last.commit, { ...before, until: Date.now() });
    if (last.commit !== commit || !sameJson(report, last.report)) await send(commit, report);
    this.#last = { commit, report };
  }
}

async function reportOn(clients: ReviewClients, status: Status, commit: string): Promise<ReleaseReport> {
  const { revision, pending, errors, health, apps = [], rolledBack } = status;
  if (rolledBack) return { state: 'rolled back' };
  const isBehind = apps.some((app) => app.revision !== commit && app.sync !== 'suspended');
  if (revision !== commit || pending || isBehind) return { state: 'waiting' };
  const history = await listHistory(clients.client, clients.installationRef);
  const change = history.find(({ causes, command }) => causes.includes('repository') && !command);
  const hasErrors = errors.some(({ area }) => area === 'step' || area === 'repository' || area === 'rights');
  const isWell = health === 'healthy' && change?.health !== 'progressing' && !change?.unfinished;
  return {
    state: hasErrors || health === 'failed' ? 'failed' : isWell ? 'healthy' : 'progressing',
    changedBy: (change?.revision ?? commit).slice(0, 12),
  };
}
