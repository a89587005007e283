import { repositoryPage } from './addresses.ts';
import { Api, type ApiOptions } from './api.ts';
import type { CommitStatus, Forge, ForgeAddress, PullRequest } from './forge.ts';
import { unless } from './forge-error.ts';

interface Pipeline {
  id: number;
  project_id: number;
  sha: string;
  ref: string;
  status: string;
  source: string;
}

interface MergeRequest {
  iid: number;
  state: keyof typeof states;
  author: { id: number };
  sha: string;
  target_branch: string;
  source_project_id: number | null;
  target_project_id: number;
  merge_commit_sha: string | null;
  squash_commit_sha: string | null;
  /** Not in lists. */
  head_pipeline?: Pipeline | null;
}

interface Note {
  id: number;
  body: string;
  system: boolean;
  imported?: boolean;
  author: { id: number; username: string };
  created_at: string;
  updated_at: string;
}

interface Status {
  id: number;
  status: string;
  description: string | null;
  author?: { id: number };
}

const states = { opened: 'open', locked: 'merging', merged: 'merged', closed: 'closed' } as const;
const [developerLevel, maintainerLevel] = [30, 40];

export function gitLab(address: ForgeAddress, options: Omit<ApiOptions, 'root'>): Forge {
  const { url = 'https://gitlab.com', repository } = address;
  const api = new Api({ ...options, root: `${url.replace(/\/api\/v4$/, '')}/api/v4` });
  const project = `/projects/${encodeURIComponent(repository)}`;
  const requests = `${project}/merge_requests`;
  const noteUrl = (number: number, id: number): string =>
    `${repositoryPage(address)}/-/merge_requests/${number}#note_${id}`;
  let user: string | undefined;
  const self = async (): Promise<string> => {
    user ??= String((await api.get<{ id: number }>('/user')).id);
    return user;
  };
  return {
    self,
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
      const notes = await api.list<Note>(`${requests}/${number}/notes?sort=asc&order_by=created_at&per_page=100`);
      return notes
        .filter(({ system }) => !system)
        .map(({ id, body, author, imported, created_at, updated_at }) => ({
          id,
          body,
          author: String(author.id),
          login: author.username,
          url: noteUrl(number, id),
          // Saving a new note may itself take some milliseconds.
          isEdited: !!imported || !(Date.parse(updated_at) - Date.parse(created_at) < 250),
        }));
    },
    async writeComment(number, body, id) {
      const written = await (id === undefined
        ? api.write<Note>('POST', `${requests}/${number}/notes`, { body })
        : api.write<Note>('PUT', `${requests}/${number}/notes/${id}`, { body }));
      return noteUrl(number, written.id);
    },
    setStatus: (commit, status, open) => setStatus(api, project, { commit, status, open }),
    async ownStatus(commit, context) {
      const query = `name=${encodeURIComponent(context)}&all=true&per_page=100`;
      const [all, id] = await Promise.all([
        api.list<Status>(`${project}/repository/commits/${commit}/statuses?${query}`),
        self(),
      ]);
      const [latest] = all.filter(({ author }) => String(author?.id) === id).sort((left, right) => right.id - left.id);
      const state = latest?.status === 'success' || latest?.status === 'pending' ? latest.status : 'failure';
      return latest && { context, state, description: latest.description ?? '' };
    },
    async isMember(group, author) {
      // `members/all` would also count everybody in the groups above.
      const path = `/groups/${encodeURIComponent(group)}/members/${author}`;
      const member = await api.get<{ state: string; access_level: number }>(path).catch(unless(404));
      return member?.state === 'active' && member.access_level >= developerLevel;
    },
    async isMaintainer(author) {
      const member = await api.get<{ access_level: number }>(`${project}/members/all/${author}`).catch(unless(404));
      return (member?.access_level ?? 0) >= maintainerLevel;
    },
  };
}

/**
 * A status joins a pipeline. With none to join it makes one, which a green status alone would pass, and which would
 * then stand in for the project's own. So where a project has or requires pipelines, a green status waits for one.
 */
async function setStatus(
  api: Api,
  project: string,
  { commit, status, open }: { commit: string; status: CommitStatus; open?: PullRequest },
): Promise<boolean> {
  const { pipeline, isFork, number } = open ?? {};
  const mustWait = open && !pipeline && status.state === 'success' && (await usesPipelines(api, project));
  if (mustWait) return false;
  // A status belongs to a ref, and no branch of this project holds a fork's commit.
  const ref = pipeline?.ref ?? (isFork ? `refs/merge-requests/${number}/head` : undefined);
  const { context: name, state, description, url: target_url } = status;
  const body = { name, state: state === 'failure' ? 'failed' : state, description, target_url, ref };
  await api
    .write('POST', `${project}/statuses/${pipeline?.sha ?? commit}`, { ...body, pipeline_id: pipeline?.id })
    .catch(unless(400, /Cannot transition status via :enqueue from :pending/));
  return true;
}

async function usesPipelines(api: Api, project: string): Promise<boolean> {
  const [settings, latest] = await Promise.all([
    api.get<{ only_allow_merge_if_pipeline_succeeds?: boolean }>(project),
    api.get<Pipeline[]>(`${project}/pipelines?per_page=100`).catch(unless(403)),
  ]);
  return !!settings.only_allow_merge_if_pipeline_succeeds || !!latest?.some(({ source }) => source !== 'external');
}

function pullRequestOf(request: MergeRequest): PullRequest {
  const { iid, state, sha, merge_commit_sha, squash_commit_sha } = request;
  return {
    number: iid,
    state: states[state],
    author: String(request.author.id),
    head: sha,
    branch: request.target_branch,
    isFork: request.source_project_id !== request.target_project_id,
    // A fast-forward makes no commit of its own.
    mergeCommit: state === 'merged' ? (merge_commit_sha ?? squash_commit_sha ?? sha) : undefined,
    pipeline: ownPipeline(request),
    mayGetPipeline: true,
  };
}

/** Not one that statuses have made, one with no jobs for a status to stand beside, a fork's, or an older commit's. */
function ownPipeline({ head_pipeline: pipeline, sha, target_project_id }: MergeRequest): PullRequest['pipeline'] {
  if (!pipeline || pipeline.source === 'external' || pipeline.status === 'skipped') return undefined;
  // A pipeline for merged results or a merge train runs on a commit of its own.
  const isCurrent = pipeline.sha === sha || /^refs\/merge-requests\/\d+\/(merge|train)$/.test(pipeline.ref);
  const { id, ref } = pipeline;
  return isCurrent && pipeline.project_id === target_project_id ? { id, sha: pipeline.sha, ref } : undefined;
}
