/** A commit, as people know it. Only the id is certain to be known. */
export interface Commit {
  id: string;
  subject?: string;
  author?: string;
  pullRequest?: number;
  /** What was applied differed from it. */
  dirty?: true;
}

export type CommitWithFiles = Commit & { files: string[] };

/** `3f9a61c2 "Raise the limit" by Ada, pull request #12`. */
export function describeCommit({ id, subject, author, pullRequest, dirty }: Commit): string {
  const words = [id.slice(0, 8), subject && `"${subject}"`, author && `by ${author}`].filter(Boolean).join(' ');
  return [words, pullRequest && `pull request #${pullRequest}`, dirty && 'with local changes']
    .filter(Boolean)
    .join(', ');
}

/** The commit that last changed an object, or else the newest of those that may have. */
export interface LastChange extends Commit {
  /** The other commits that may have, the newest first. They arrived in the same sync. */
  alternatives?: Commit[];
  /** So may a commit from before all of these. */
  orEarlier?: true;
}

const commitsNamed = 3;

export function describeChange({ alternatives = [], orEarlier, ...newest }: LastChange): string {
  const all = [newest, ...alternatives].map(describeCommit);
  const known =
    all.length > commitsNamed ? `one of ${all.length} commits, from ${all.at(-1)} to ${all[0]}` : all.join(' or ');
  return orEarlier ? `${known} or an earlier commit` : known;
}

/** The most commits that a sync's entry lists. */
export const commitsKept = 20;

/** The short form that the inventory keeps for each object. A `+` stands for local changes. */
export function commitMark({ revision, dirty }: { revision?: string; dirty?: boolean }): string | undefined {
  return revision && revision.slice(0, 12) + (dirty ? '+' : '');
}
