import { TrimtabError } from '../../model/problem.ts';
import { Api, type ApiOptions } from './api.ts';
import type { Forge, ForgeAddress, ForgeCredentials } from './forge.ts';
import { unless } from './forge-error.ts';
import { GitHubApp } from './github-app.ts';
import { gitHubStyle } from './github-style.ts';

/** The next version, 2026-03-10, has no `merge_commit_sha`. */
const headers = { 'X-GitHub-Api-Version': '2022-11-28' };

export function gitHub(
  { url = 'https://github.com', repository }: ForgeAddress,
  options: Omit<ApiOptions, 'root'>,
  { appId, privateKey }: ForgeCredentials,
): Forge {
  const token = (): Promise<string> => app?.token() ?? options.token();
  const root = apiRootOf(url);
  // GitHub asks for a second between writes when there are many.
  const api = new Api({ ...options, token, root, headers, writesPerTenSeconds: 10 });
  const app: GitHubApp | undefined =
    appId && privateKey ? new GitHubApp(api, repository, appId, privateKey) : undefined;

  // The token of a workflow or an App belongs to no user, and only GraphQL tells it who it is.
  const viewer = async (): Promise<string> => {
    const graphQl = new Api({ ...options, token, root: root.replace(/\/v3$/, '') });
    type Answer = { data?: { viewer: { login: string } } };
    const { data } = await graphQl.write<Answer>('POST', '/graphql', { query: '{ viewer { login } }' });
    if (!data) throw new TrimtabError(`${root} does not say whose the token is.`, 'Check the token.');
    return data.viewer.login;
  };
  const user = async (): Promise<string> =>
    (await api.get<{ login: string }>('/user').catch(unless(403, /integration/)))?.login ?? viewer();
  let login: string | undefined;
  const self = async (): Promise<string> => {
    login ??= await (app?.login() ?? user());
    return login;
  };
  return {
    ...gitHubStyle(api, repository, { self, pageSize: 'per_page=100', branchParameter: 'base' }),
    token,
    async queuedCommits(branch) {
      const prefix = `heads/gh-readonly-queue/${branch}/`;
      const path = `/repos/${repository}/git/matching-refs/${prefix.split('/').map(encodeURIComponent).join('/')}`;
      const refs = await api.list<{ ref: string; object: { sha: string } }>(path);
      // The queue of the branch `main/next` has the same prefix as that of `main`.
      return refs.flatMap(({ ref, object }) => (ref.slice(`refs/${prefix}`.length).includes('/') ? [] : object.sha));
    },
    async isMember(team, author) {
      const path = `/orgs/${team.replace('/', '/teams/')}/memberships/${encodeURIComponent(author)}`;
      // An invitation that has not been taken is "pending".
      return (await api.get<{ state: string }>(path).catch(unless(404)))?.state === 'active';
    },
  };
}

/** github.com and its regional ghe.com have a host for the API; a server of one's own has a path. */
export function apiRootOf(url: string): string {
  const { host } = new URL(url);
  if (/^github\.com$|\.ghe\.com$|^api\.github\.com$/.test(host)) return `https://api.${host.replace(/^api\./, '')}`;
  return `${url.replace(/\/api\/v3$/, '')}/api/v3`;
}
