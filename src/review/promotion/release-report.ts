import type { CommitStatus } from '../forges/forge.ts';

/** What an installation says of one commit, in a commit status, to those that come after it. */
export type ReleaseReport =
  | { state: 'waiting' | 'rolled back' }
  | {
      state: 'progressing' | 'failed' | 'healthy';
      /** The start of the id of the last commit that changed the installation, which may be this one. */
      changedBy: string;
      /** While healthy, in milliseconds since 1970. `until` is when it was last confirmed. */
      since?: number;
      until?: number;
    };

/** Apart from `trimtab/NAME`, which is also green on a commit that was only reviewed. */
export const releaseContext = (installation: string): string => `trimtab/${installation}/release`;

const time = (at: number): string => new Date(at).toISOString();
const states = { healthy: 'success', progressing: 'pending', failed: 'failure' } as const;

export function encodeReport(report: ReleaseReport): Pick<CommitStatus, 'state' | 'description'> {
  if (!('changedBy' in report)) {
    return report.state === 'waiting'
      ? { state: 'pending', description: 'Not applied yet.' }
      : { state: 'failure', description: 'Rolled back.' };
  }
  const { state, changedBy, since, until } = report;
  const period = since ? ` since ${time(since)}${until ? ` until ${time(until)}` : ''}` : '';
  return { state: states[state], description: `Last changed by ${changedBy}; ${state}${period}.` };
}

/** What is not understood counts as not applied. */
export function decodeReport({ state, description }: Pick<CommitStatus, 'state' | 'description'>): ReleaseReport {
  const pattern =
    /^Last changed by ([0-9a-f]{12}); (healthy|progressing|failed)(?: since (\S+Z)(?: until (\S+Z))?)?\.$/;
  const [, changedBy, word, since, until] = pattern.exec(description) ?? [];
  const health = word as keyof typeof states;
  if (!changedBy || states[health] !== state) return { state: state === 'failure' ? 'rolled back' : 'waiting' };
  const parsed = (text: string | undefined): number | undefined => (text && Date.parse(text)) || undefined;
  return { state: health, changedBy, since: parsed(since), until: parsed(until) };
}
