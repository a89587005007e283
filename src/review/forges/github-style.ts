import type { Api } from './api.ts';
import type { Forge, PullRequest } from './forge.ts';
import { unless } from './forge-error.ts';

interface Side {
  ref: string;
  sha: string;
  /** Null once a fork is deleted. */
  repo: { id: number } | null;
}

interface Pull {
  number: number;
  state: string;
  merged_at: string | null;
  merge_commit_sha: string | null;
  head: Side;
  base: Side;
}

/** The calls that Gitea has modelled on GitHub's. `queryFor` gives the query for open pull requests. */
export function gitHubStyle(
  api: Api,
  repository: string,
  queryFor: (branch: string) => string,
): Omit<Forge, 'self' | 'token'> {
  const root = `/repos/${repository}`;
  return {
    async repository() {
      const found = await api.get<{ default_branch: string; clone_url: string }>(root);
      return { defaultBranch: found.default_branch, cloneUrl: found.clone_url };
    },
    async openPullRequests(branch) {
      const pulls = await api.list<Pull>(`${root}/pulls?state=open&${queryFor(encodeURIComponent(branch))}`);
      return pulls.map(pullRequestOf).filter((pull) => pull.branch === branch);
    },
    pullRequest: (number) => api.get<Pull>(`${root}/pulls/${number}`).then(pullRequestOf, unless(404)),
    async comments(number) {
      type Found = { id: number; body?: string; user: { login: string } | null };
      const comments = await api.list<Found>(`${root}/issues/${number}/comments?per_page=100`);
      return comments.map(({ id, body = '', user }) => ({ id, body, author: user?.login ?? '' }));
    },
    writeComment: (number, body, id) =>
      id === undefined
        ? api.write('POST', `${root}/issues/${number}/comments`, { body })
        : api.write('PATCH', `${root}/issues/comments/${id}`, { body }),
    setStatus: ({ head, mergeCommit }, status) => api.write('POST', `${root}/statuses/${mergeCommit ?? head}`, status),
    async isMaintainer(author) {
      const path = `${root}/collaborators/${encodeURIComponent(author)}/permission`;
      const found = await api.get<{ permission: string }>(path).catch(unless(404));
      return ['write', 'admin', 'owner'].includes(found?.permission ?? '');
    },
  };
}

function pullRequestOf({ number, state, merged_at, merge_commit_sha, head, base }: Pull): PullRequest {
  return {
    number,
    state: merged_at ? 'merged' : state === 'open' ? 'open' : 'closed',
    head: head.sha,
    branch: base.ref,
    // With Gitea's AGit flow, anybody who may read pushes a pull request that has no fork and no branch.
    isFork: !head.repo || head.repo.id !== base.repo?.id || head.ref.startsWith('refs/pull/'),
    // Before the merge, GitHub names a trial commit here.
    mergeCommit: (merged_at && merge_commit_sha) || undefined,
  };
}
