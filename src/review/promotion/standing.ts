import { followedUntil, type SyncSummary, wentBackTo } from '../../state/history-entry.ts';
import type { Status } from '../../state/status.ts';
import type { ReleaseReport } from './release-report.ts';

/** How a commit stands in this installation. `history` has the newest first, and `timeout` is `sync.timeout`. */
export function standingOf(
  commit: string,
  { revision, pending, errors, health, apps = [], rolledBack }: Status,
  history: SyncSummary[],
  { timeout, now }: { timeout: number; now: number },
): ReleaseReport {
  if (rolledBack) return { state: 'rolled back' };
  const isBehind = apps.some((app) => app.revision !== commit && app.sync !== 'suspended');
  if (revision !== commit || pending || isBehind) return { state: 'waiting' };
  const syncs = history.filter(({ causes, command }) => causes.includes('repository') && !command);
  // What did not fail has stayed, so the revision that a rollback went to is not the last change.
  const release = syncs.find((sync) => !wentBackTo(sync.revision, history, sync.number));
  // The history sees through the ready moments of a crash loop, but a killed agent's entry never ends.
  const [last] = syncs;
  const isInDoubt =
    last && now < followedUntil(last, timeout) && (last.unfinished || /^(progressing|failed)$/.test(last.health ?? ''));
  const hasErrors = errors.some(({ area }) => area === 'step' || area === 'repository' || area === 'rights');
  return {
    state: hasErrors || health === 'failed' ? 'failed' : health === 'healthy' && !isInDoubt ? 'healthy' : 'progressing',
    changedBy: (release?.revision ?? commit).slice(0, 12),
  };
}
