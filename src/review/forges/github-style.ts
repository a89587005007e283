import type { Api } from './api.ts';
import type { Comment, CommitStatus, Forge, PullRequest } from './forge.ts';
import { unless } from './forge-error.ts';

interface Side {
  ref: string;
  sha: string;
  /** Null once a fork is deleted. */
  repo: { id: number } | null;
}

/** Null once the account is deleted. */
type User = { login: string } | null;

interface Pull {
  number: number;
  state: string;
  user: User;
  merged_at: string | null;
  merge_commit_sha: string | null;
  head: Side;
  base: Side;
}

interface IssueComment {
  id: number;
  body?: string;
  user: User;
  html_url: string;
  created_at: string;
  updated_at: string;
  /** Gitea's, for a comment that was imported from another forge. */
  original_author?: string;
}

interface Status extends Pick<CommitStatus, 'context' | 'description'> {
  id: number;
  creator: User;
  /** GitHub has the first, and Gitea the second. */
  state?: string;
  status?: string;
}

interface Dialect extends Pick<Forge, 'self'> {
  /** As a part of a query. */
  pageSize: string;
  /** Filters pull requests by their base. */
  branchParameter: string;
}

/** The calls that Gitea has modelled on GitHub's. */
export function gitHubStyle(
  api: Api,
  repository: string,
  { self, pageSize, branchParameter }: Dialect,
): Omit<Forge, 'token' | 'isMember'> {
  const root = `/repos/${repository}`;
  return {
    self,
    async repository() {
      const found = await api.get<{ default_branch: string; clone_url: string }>(root);
      return { defaultBranch: found.default_branch, cloneUrl: found.clone_url };
    },
    async openPullRequests(branch) {
      const query = `state=open&${branchParameter}=${encodeURIComponent(branch)}&${pageSize}`;
      const pulls = await api.list<Pull>(`${root}/pulls?${query}`);
      return pulls.map(pullRequestOf).filter((pull) => pull.branch === branch);
    },
    pullRequest: (number) => api.get<Pull>(`${root}/pulls/${number}`).then(pullRequestOf, unless(404)),
    comments: async (number) =>
      (await api.list<IssueComment>(`${root}/issues/${number}/comments?per_page=100`)).map(commentOf),
    async writeComment(number, body, id) {
      const written = await (id === undefined
        ? api.write<IssueComment>('POST', `${root}/issues/${number}/comments`, { body })
        : api.write<IssueComment>('PATCH', `${root}/issues/comments/${id}`, { body }));
      return written.html_url;
    },
    async setStatus(commit, { url, ...status }) {
      await api.write('POST', `${root}/statuses/${commit}`, { ...status, target_url: url });
      return true;
    },
    async ownStatus(commit, context) {
      // The combined status would be shorter, but GitHub's does not say who set each.
      const [all, login] = await Promise.all([
        api.list<Status>(`${root}/commits/${commit}/statuses?${pageSize}`),
        self(),
      ]);
      const [latest] = all
        .filter((one) => one.context === context && one.creator?.login === login)
        .sort((left, right) => right.id - left.id);
      const state = latest?.state ?? latest?.status;
      const known = state === 'success' || state === 'pending' ? state : 'failure';
      return latest && { context, state: known, description: latest.description };
    },
    async isMaintainer(author) {
      const path = `${root}/collaborators/${encodeURIComponent(author)}/permission`;
      const found = await api.get<{ permission: string }>(path).catch(unless(404));
      return ['write', 'admin', 'owner'].includes(found?.permission ?? '');
    },
  };
}

function commentOf({ id, body = '', user, html_url, created_at, updated_at, original_author }: IssueComment): Comment {
  const login = user?.login ?? '';
  return { id, body, author: login, login, url: html_url, isEdited: created_at !== updated_at || !!original_author };
}

function pullRequestOf({ number, state, user, merged_at, merge_commit_sha, head, base }: Pull): PullRequest {
  return {
    number,
    state: merged_at ? 'merged' : state === 'open' ? 'open' : 'closed',
    author: user?.login ?? '',
    head: head.sha,
    branch: base.ref,
    // With Gitea's AGit flow, anybody who may read pushes a pull request that has no fork and no branch.
    isFork: !head.repo || head.repo.id !== base.repo?.id || head.ref.startsWith('refs/pull/'),
    // Before the merge, GitHub names a trial commit here.
    mergeCommit: (merged_at && merge_commit_sha) || undefined,
  };
}
