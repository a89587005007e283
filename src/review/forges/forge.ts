import type { Settings } from '../../model/settings.ts';

export type ForgeAddress = Pick<NonNullable<Settings['review']>, 'provider' | 'url' | 'repository'>;

/** The keys of the Secret that `spec.review` names. */
export type ForgeCredentials = Partial<Record<'token' | 'appId' | 'privateKey' | 'ca.crt', string>>;

/** Holds no text that the pull request's author wrote, not even the title. */
export interface PullRequest {
  number: number;
  state: 'open' | 'merging' | 'merged' | 'closed';
  /** As a comment's. */
  author: string;
  head: string;
  /** The base branch. */
  branch: string;
  /** Its commits were put there by somebody who need not have write access. */
  isFork: boolean;
  /** Once merged, by whatever method: the commit that the branch moved to, or else `head`. */
  mergeCommit?: string;
  /** On GitLab, and only from `Forge.pullRequest`: the project's own pipeline for `head`. */
  pipeline?: { id: number; sha: string; ref: string };
  /** Each new pipeline starts without our status. */
  mayGetPipeline?: true;
}

export interface Comment {
  id: number;
  body: string;
  /** As `self` gives it and `isMaintainer` takes it. */
  author: string;
  /** The author's name, as people write it. */
  login: string;
  url: string;
  /** Its text may not be what its author wrote here: whoever has write access can edit or import a comment. */
  isEdited: boolean;
}

export interface CommitStatus {
  context: string;
  state: 'pending' | 'success' | 'failure';
  /** GitHub takes 140 characters. */
  description: string;
  url?: string;
}

/** One repository on GitHub, GitLab or Gitea. */
export interface Forge {
  repository(): Promise<{ defaultBranch: string; cloneUrl: string }>;
  openPullRequests(branch: string): Promise<PullRequest[]>;
  /** Undefined if there is none with that number. */
  pullRequest(number: number): Promise<PullRequest | undefined>;
  /** The commits that a merge queue has made for a branch, and that wait for statuses. */
  queuedCommits?(branch: string): Promise<string[]>;
  /** The oldest first. Ids grow with time. */
  comments(number: number): Promise<Comment[]>;
  /** Replaces the comment `id`, or adds one. Gives its address. */
  writeComment(number: number, body: string, id?: number): Promise<string>;
  /** `open` is the pull request whose head the commit is. False if the status has to wait, and was not set. */
  setStatus(commit: string, status: CommitStatus, open?: PullRequest): Promise<boolean>;
  /** The latest status of that name which our own account has set. */
  ownStatus(commit: string, context: string): Promise<CommitStatus | undefined>;
  /** The author of our own comments. */
  self(): Promise<string>;
  isMaintainer(author: string): Promise<boolean>;
  /** `team` is `organisation/team`, or on GitLab the full path of a group. */
  isMember(team: string, author: string): Promise<boolean>;
  /** Also serves as git's password. */
  token(): Promise<string>;
}
