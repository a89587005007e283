import { Api, type ApiOptions } from './api.ts';
import type { Forge, ForgeAddress, PullRequest } from './forge.ts';
import { unless } from './forge-error.ts';

interface MergeRequest {
  iid: number;
  state: keyof typeof states;
  sha: string;
  target_branch: string;
  source_project_id: number | null;
  target_project_id: number;
  merge_commit_sha: string | null;
  squash_commit_sha: string | null;
}

const states = { opened: 'open', locked: 'merging', merged: 'merged', closed: 'closed' } as const;
const maintainerLevel = 40;

export function gitLab(
  { url = 'https://gitlab.com', repository }: ForgeAddress,
  options: Omit<ApiOptions, 'root'>,
): Forge {
  const api = new Api({ ...options, root: `${url.replace(/\/api\/v4$/, '')}/api/v4` });
  const project = `/projects/${encodeURIComponent(repository)}`;
  const requests = `${project}/merge_requests`;
  let user: string | undefined;
  return {
    token: options.token,
    async repository() {
      const found = await api.get<{ default_branch: string; http_url_to_repo: string }>(project);
      return { defaultBranch: found.default_branch, cloneUrl: found.http_url_to_repo };
    },
    async openPullRequests(branch) {
      const query = `state=opened&target_branch=${encodeURIComponent(branch)}&per_page=100`;
      return (await api.list<MergeRequest>(`${requests}?${query}`)).map(pullRequestOf);
    },
    pullRequest: (number) => api.get<MergeRequest>(`${requests}/${number}`).then(pullRequestOf, unless(404)),
    async comments(number) {
      type Note = { id: number; body: string; system: boolean; author: { id: number } };
      const notes = await api.list<Note>(`${requests}/${number}/notes?sort=asc&order_by=created_at&per_page=100`);
      return notes.flatMap(({ id, body, system, author }) => (system ? [] : { id, body, author: String(author.id) }));
    },
    writeComment: (number, body, id) =>
      id === undefined
        ? api.write('POST', `${requests}/${number}/notes`, { body })
        : api.write('PUT', `${requests}/${number}/notes/${id}`, { body }),
    setStatus({ number, head, mergeCommit, isFork }, { context, state, description }) {
      // A status belongs to a ref, and no branch of this project holds a fork's commit.
      const ref = isFork && !mergeCommit ? `refs/merge-requests/${number}/head` : undefined;
      const status = { name: context, state: state === 'failure' ? 'failed' : state, description, ref };
      return api
        .write('POST', `${project}/statuses/${mergeCommit ?? head}`, status)
        .catch(unless(400, /Cannot transition status via :enqueue from :pending/));
    },
    async self() {
      user ??= String((await api.get<{ id: number }>('/user')).id);
      return user;
    },
    async isMaintainer(author) {
      const member = await api.get<{ access_level: number }>(`${project}/members/all/${author}`).catch(unless(404));
      return (member?.access_level ?? 0) >= maintainerLevel;
    },
  };
}

function pullRequestOf(request: MergeRequest): PullRequest {
  const { iid, state, sha, merge_commit_sha, squash_commit_sha } = request;
  return {
    number: iid,
    state: states[state],
    head: sha,
    branch: request.target_branch,
    isFork: request.source_project_id !== request.target_project_id,
    // A fast-forward makes no commit of its own.
    mergeCommit: state === 'merged' ? (merge_commit_sha ?? squash_commit_sha ?? sha) : undefined,
  };
}
