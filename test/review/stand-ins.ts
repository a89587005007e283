// Stand-ins for GitHub and GitLab, after their API documents: paths, fields, paging, limits and errors.
import { hash, type KeyObject } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type OutgoingHttpHeaders } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { jwtVerify } from 'jose';

export interface Pull {
  number: number;
  head: string;
  branch?: string;
  isFork?: boolean;
  /** By default the maintainer. */
  author?: string;
  /** GitLab's head pipeline. */
  pipeline?: { id: number; sha: string; source: string; status: string };
  /** How it was merged. */
  merged?: { method: 'merge' | 'squash' | 'rebase' | 'automatic rebase'; commit: string };
  closed?: boolean;
}

type Reply = [status: number, body?: unknown, headers?: OutgoingHttpHeaders];
type Call = { match: string[]; query: URLSearchParams; body: any; token: string; url: URL; version?: string };
type Routes = Record<string, (call: Call) => Reply | Promise<Reply>>;
type World = ReturnType<typeof emptyWorld>;

export const users = ['bot', 'maintainer', 'reader', 'stranger'];

function emptyWorld() {
  return {
    cloneUrl: '',
    pulls: [] as Pull[],
    comments: [] as { id: number; number: number; author: string; body: string; isEdited?: boolean }[],
    /** The members of acme/platform. */
    team: [] as string[],
    /** GitHub's merge queue for main: its commits. */
    queue: [] as string[],
    requiresPipelines: false,
    statuses: [] as Record<string, string>[],
    /** Who has set each of those. */
    statusAuthors: [] as string[],
    /** `GET /path 200` for each request. */
    requests: [] as string[],
    /** Answers to give first, whatever is asked. */
    faults: [] as Reply[],
    /** Whose each token is. */
    tokens: new Map([['secret-token', 'bot']]),
    app: undefined as { publicKey: KeyObject; tokenLifetime: number } | undefined,
  };
}

function page<T>(items: T[], { query, url }: Call, usual: number): Reply {
  const [size, number] = [Math.min(100, Number(query.get('per_page') ?? usual)), Number(query.get('page') ?? 1)];
  const next = new URL(url);
  next.searchParams.set('page', String(number + 1));
  const headers = items.length > size * number ? { Link: `<${next}>; rel="next", <${url}>; rel="first"` } : {};
  return [200, items.slice(size * (number - 1), size * number), headers];
}

const isOpen = (pull: Pull) => !pull.merged && !pull.closed;

const timesOf = ({ isEdited }: World['comments'][0]) => ({
  created_at: '2026-01-01T00:00:00Z',
  updated_at: isEdited ? '2026-01-01T00:00:09Z' : '2026-01-01T00:00:00Z',
});
const pageOf = ({ id, number }: World['comments'][0]) => `https://forge.test/pull/${number}#issuecomment-${id}`;

function writeComment(world: World, { token, body }: Call, where: { number: number } | { id: number }): Reply {
  const author = world.tokens.get(token)!;
  if ('number' in where) world.comments.push({ ...where, id: world.comments.length + 1, author, body: body.body });
  const comment = 'id' in where ? world.comments.find(({ id }) => id === where.id) : world.comments.at(-1);
  if (!comment) return [404, { message: 'Not Found' }];
  comment.body = body.body;
  return ['id' in where ? 200 : 201, { id: comment.id, html_url: pageOf(comment) }];
}

function addStatus(world: World, { token }: Call, status: Record<string, string>): Reply {
  world.statusAuthors[world.statuses.length] = world.tokens.get(token)!;
  return [201, { id: world.statuses.push(status) }];
}

/** The newest first. */
const statusesOf = (world: World, commit: string) =>
  world.statuses
    .map((status, id) => ({ ...status, id, by: world.statusAuthors[id] ?? 'stranger' }) as Record<string, any>)
    .filter((status) => status.commit === commit)
    .reverse();

function gitHubRoutes(world: World): Routes {
  const shape = ({ number, head, branch = 'main', isFork, author = 'maintainer', merged, closed }: Pull) => ({
    number,
    user: { login: author },
    state: merged || closed ? 'closed' : 'open',
    merged_at: merged ? '2026-01-01T00:00:00Z' : null,
    merge_commit_sha: merged?.commit ?? 'e'.repeat(40),
    head: { ref: 'change', sha: head, repo: { id: isFork ? 2 : 1 } },
    base: { ref: branch, sha: '0'.repeat(40), repo: { id: 1 } },
  });
  const sized = (call: Call, where: Parameters<typeof writeComment>[2]): Reply =>
    [...call.body.body].length > 65_536 ? [422, { message: 'Validation Failed' }] : writeComment(world, call, where);
  const repo = '/api/v3/repos/acme/clusters';
  return {
    'GET /api/v3/user': ({ token }) =>
      world.tokens.get(token)!.endsWith('[bot]')
        ? [403, { message: 'Resource not accessible by integration' }]
        : [200, { login: world.tokens.get(token) }],
    'APP GET /api/v3/app': () => [200, { slug: 'planner' }],
    [`APP GET ${repo}/installation`]: () => [200, { id: 7 }],
    'APP POST /api/v3/app/installations/7/access_tokens': ({ body }) => {
      if (String(body.repositories) !== 'clusters') return [422, { message: 'No such repository' }];
      const token = `ghs_${world.tokens.size}`;
      world.tokens.set(token, 'planner[bot]');
      return [201, { token, expires_at: new Date(Date.now() + world.app!.tokenLifetime).toISOString() }];
    },
    [`GET ${repo}`]: () => [200, { default_branch: 'main', clone_url: world.cloneUrl }],
    [`GET ${repo}/pulls`]: (call) =>
      page(
        world.pulls
          .filter(isOpen)
          .map(shape)
          .filter(({ base }) => base.ref === call.query.get('base')),
        call,
        30,
      ),
    [`GET ${repo}/pulls/(\\d+)`]: ({ match, version }) => {
      const pull = world.pulls.map(shape).find(({ number }) => number === Number(match[1]));
      // As once 2026-03-10 is the default version.
      return found(pull && version !== '2022-11-28' ? { ...pull, merge_commit_sha: undefined } : pull);
    },
    'POST /api/graphql': ({ token }) => [200, { data: { viewer: { login: world.tokens.get(token) } } }],
    [`GET ${repo}/git/matching-refs/heads/gh-readonly-queue/main/`]: () => [
      200,
      world.queue.map((sha, at) => ({ ref: `refs/heads/gh-readonly-queue/main/pr-${at + 1}-${sha}`, object: { sha } })),
    ],
    'GET /api/v3/orgs/acme/teams/platform/memberships/(\\w+)': ({ match }) =>
      found(world.team.includes(match[1]!) && { state: 'active' }),
    [`GET ${repo}/commits/(\\w+)/statuses`]: (call) =>
      page(
        statusesOf(world, call.match[1]!).map((status) => ({ ...status, creator: { login: status.by } })),
        call,
        30,
      ),
    [`GET ${repo}/issues/(\\d+)/comments`]: (call) =>
      page(
        commentsOn(world, call).map((one) => ({
          id: one.id,
          body: one.body,
          user: { login: one.author },
          html_url: pageOf(one),
          ...timesOf(one),
        })),
        call,
        30,
      ),
    [`POST ${repo}/issues/(\\d+)/comments`]: (call) => sized(call, { number: Number(call.match[1]) }),
    [`PATCH ${repo}/issues/comments/(\\d+)`]: (call) => sized(call, { id: Number(call.match[1]) }),
    [`POST ${repo}/statuses/(\\w+)`]: (call) =>
      ['error', 'failure', 'pending', 'success'].includes(call.body.state) && call.body.description.length <= 140
        ? addStatus(world, call, { commit: call.match[1], ...call.body })
        : [422, { message: 'Validation Failed' }],
    [`GET ${repo}/collaborators/([^/]+)/permission`]: ({ match }) => [
      200,
      { permission: { maintainer: 'write', reader: 'read' }[match[1]!] ?? 'none' },
    ],
  };
}

function gitLabRoutes(world: World): Routes {
  const shape = ({ number, head, branch = 'main', isFork, author = 'maintainer', pipeline, merged, closed }: Pull) => ({
    id: 1000 + number,
    author: { id: users.indexOf(author) },
    head_pipeline: pipeline ? { ...pipeline, project_id: 1, ref: 'change' } : null,
    iid: number,
    state: merged ? 'merged' : closed ? 'closed' : 'opened',
    sha: merged?.method === 'rebase' ? merged.commit : head,
    target_branch: branch,
    source_project_id: isFork ? 2 : 1,
    target_project_id: 1,
    merge_commit_sha: merged?.method === 'merge' ? merged.commit : null,
    squash_commit_sha: merged?.method === 'squash' ? merged.commit : null,
  });
  const project = '/api/v4/projects/acme%2Fclusters';
  const notes = `${project}/merge_requests/(\\d+)/notes`;
  return {
    'GET /api/v4/user': ({ token }) => [200, { id: users.indexOf(world.tokens.get(token)!) }],
    [`GET ${project}`]: () => [
      200,
      {
        default_branch: 'main',
        http_url_to_repo: world.cloneUrl,
        only_allow_merge_if_pipeline_succeeds: world.requiresPipelines,
      },
    ],
    [`GET ${project}/pipelines`]: () => [200, world.pulls.flatMap(({ pipeline }) => pipeline ?? [])],
    'GET /api/v4/groups/acme%2Fplatform/members/(\\d+)': ({ match }) =>
      found(world.team.includes(users[Number(match[1])]!) && { state: 'active', access_level: 30 }),
    [`GET ${project}/repository/commits/(\\w+)/statuses`]: (call) =>
      page(
        statusesOf(world, call.match[1]!)
          .filter(({ context }) => context === call.query.get('name'))
          .map((status) => ({ ...status, status: status.state, author: { id: users.indexOf(status.by) } })),
        call,
        20,
      ),
    [`GET ${project}/merge_requests`]: (call) =>
      page(
        world.pulls
          .map((pull) => ({ ...shape(pull), head_pipeline: undefined }))
          .filter(
            (one) => one.state === call.query.get('state') && one.target_branch === call.query.get('target_branch'),
          ),
        call,
        20,
      ),
    [`GET ${project}/merge_requests/(\\d+)`]: ({ match }) =>
      found(world.pulls.map(shape).find(({ iid }) => iid === Number(match[1]))),
    [`GET ${notes}`]: (call) => {
      const all = commentsOn(world, call).map((one) => ({
        id: one.id,
        body: one.body,
        system: false,
        author: { id: users.indexOf(one.author), username: one.author },
        ...timesOf(one),
      }));
      return page(call.query.get('sort') === 'asc' ? all : all.reverse(), call, 20);
    },
    [`POST ${notes}`]: (call) => writeComment(world, call, { number: Number(call.match[1]) }),
    [`PUT ${notes}/(\\d+)`]: (call) => writeComment(world, call, { id: Number(call.match[2]) }),
    [`POST ${project}/statuses/(\\w+)`]: (call) => {
      const [{ body }, commit] = [call, call.match[1]!];
      if (!['pending', 'running', 'success', 'failed', 'canceled'].includes(body.state))
        return [400, { error: 'state does not have a valid value' }];
      if (!body.ref && world.pulls.some(({ head, isFork }) => isFork && head === commit))
        return [404, { message: '404 References for commit Not Found' }];
      const last = world.statuses.findLast((one) => one.commit === commit && one.context === body.name);
      if (body.state === 'pending' && last?.state === 'pending')
        return [400, { message: 'Cannot transition status via :enqueue from :pending' }];
      // With no pipeline to join, a status makes one, which becomes the head pipeline.
      const pull = world.pulls.find((one) => one.head === commit && isOpen(one));
      if (pull && (!pull.pipeline || pull.pipeline.source === 'external'))
        pull.pipeline = { id: 900, sha: commit, source: 'external', status: body.state };
      return addStatus(world, call, { commit, context: body.name, ...body });
    },
    [`GET ${project}/members/all/(\\d+)`]: ({ match }) =>
      found([undefined, { access_level: 40 }, { access_level: 20 }][Number(match[1])]),
  };
}

const found = (value: unknown): Reply => (value ? [200, value] : [404, { message: 'Not Found' }]);
const commentsOn = (world: World, { match }: Call) =>
  world.comments.filter(({ number }) => number === Number(match[1]));

async function isAppsOwn(token: string, { app }: World) {
  const verified =
    app && (await jwtVerify(token, app.publicKey, { issuer: '42', algorithms: ['RS256'] }).catch(() => {}));
  return !!verified && verified.payload.exp! <= Date.now() / 1000 + 600 && verified.payload.iat! <= Date.now() / 1000;
}

async function answer(world: World, routes: Routes, method: string, call: Omit<Call, 'match'>): Promise<Reply> {
  for (const [route, handle] of Object.entries(routes)) {
    const match = new RegExp(`^${route.replace('APP ', '')}$`).exec(`${method} ${call.url.pathname}`);
    if (!match) continue;
    const isKnown = route.startsWith('APP') ? await isAppsOwn(call.token, world) : world.tokens.has(call.token);
    return isKnown ? handle({ ...call, match }) : [401, { message: 'Bad credentials' }];
  }
  return found(undefined);
}

export type StandIn = Awaited<ReturnType<typeof startStandIn>>;

/** Serves the repository acme/clusters on loopback. */
export async function startStandIn(provider: 'github' | 'gitlab', tls?: { key: string; cert: string }) {
  const world = emptyWorld();
  const routes = { github: gitHubRoutes, gitlab: gitLabRoutes }[provider](world);
  const server = tls ? createTlsServer(tls) : createServer();
  server.on('request', async (request, response) => {
    // As behind a proxy, its links name a host that is not the one that was asked.
    const url = new URL(request.url, 'http://127.0.0.1:1');
    const token = request.headers.authorization?.replace('Bearer ', '') ?? '';
    const version = request.headers['x-github-api-version'];
    const call = { url, token, version, query: url.searchParams, body: JSON.parse((await text(request)) || '{}') };
    const [status, body = {}, headers] = world.faults.shift() ?? (await answer(world, routes, request.method, call));
    const ETag = `W/"${hash('sha1', JSON.stringify(body))}"`;
    const code = status === 200 && request.headers['if-none-match'] === ETag ? 304 : status;
    world.requests.push(`${request.method} ${url.pathname} ${code}`);
    response.writeHead(code, { 'Content-Type': 'application/json', ETag, ...headers }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `${tls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return Object.assign(world, {
    address: { provider, url, repository: 'acme/clusters' },
    close: () => server.close().closeAllConnections(),
  });
}
