import { sameJson } from '../../model/json.ts';
import { listHistory } from '../../state/history.ts';
import type { Status } from '../../state/status.ts';
import type { ReviewClients } from '../clients.ts';
import { commitPage } from '../forges/addresses.ts';
import type { ForgeAddress } from '../forges/forge.ts';
import { unless } from '../forges/forge-error.ts';
import { decodeReport, encodeReport, type ReleaseReport, releaseContext } from './release-report.ts';
import { confirmed } from './soak.ts';
import { standingOf } from './standing.ts';

/** Says on the head of the branch how it stands in this installation. No installation knows who comes after it. */
export class ReleaseReporter {
  #last: { commit: string; report: ReleaseReport | undefined } | undefined;

  async report(clients: ReviewClients, address: ForgeAddress, status: Status, timeout: number): Promise<void> {
    const { forge, installationRef } = clients;
    const { head: commit, shadow, sync } = status;
    // A sync that is under way says nothing of a new commit yet, but it may be the one that takes this commit back.
    if (!commit || shadow || (sync === 'syncing' && this.#last?.commit !== commit)) return;
    const context = releaseContext(installationRef.installation);
    const send = (to: string, report: ReleaseReport): Promise<unknown> =>
      forge.setStatus(to, { context, url: commitPage(address, to), ...encodeReport(report) }).catch(unless(403));
    // A new leader goes on from the last one's word, so that a failover does not start the soak again.
    if (!this.#last) {
      const found = await forge.ownStatus(commit, context);
      this.#last = { commit, report: found && decodeReport(found) };
    }
    const last = this.#last;
    const before = last.report?.state === 'healthy' ? last.report : undefined;
    const history = await listHistory(clients.client, installationRef);
    const next = standingOf(commit, status, history, { timeout, now: Date.now() });
    if (sync === 'syncing' && next.state === 'healthy') return;
    const goesOn = next.state === 'healthy' && next.changedBy === before?.changedBy;
    const now = Date.now();
    const period = goesOn ? confirmed(before, now) : { since: now };
    const report = next.state === 'healthy' ? { ...next, ...period } : next;
    if (before && !goesOn && last.commit !== commit) await send(last.commit, { ...before, until: now });
    if (last.commit !== commit || !sameJson(report, last.report)) await send(commit, report);
    this.#last = { commit, report };
  }
}
