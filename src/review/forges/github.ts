import { Api, type ApiOptions } from './api.ts';
import type { Forge, ForgeAddress, ForgeCredentials } from './forge.ts';
import { unless } from './forge-error.ts';
import { GitHubApp } from './github-app.ts';
import { gitHubStyle } from './github-style.ts';

export function gitHub(
  { url = 'https://github.com', repository }: ForgeAddress,
  options: Omit<ApiOptions, 'root'>,
  { appId, privateKey }: ForgeCredentials,
): Forge {
  const token = (): Promise<string> => app?.token() ?? options.token();
  // GitHub asks for a second between writes when there are many.
  const api = new Api({ ...options, token, root: apiRootOf(url), writesPerTenSeconds: 10 });
  const app: GitHubApp | undefined =
    appId && privateKey ? new GitHubApp(api, repository, appId, privateKey) : undefined;

  // The token of a workflow belongs to no user, and may not ask who it is.
  const user = async (): Promise<string> =>
    (await api.get<{ login: string }>('/user').catch(unless(403, /integration/)))?.login ?? 'github-actions[bot]';
  let login: string | undefined;
  return {
    ...gitHubStyle(api, repository, (branch) => `base=${branch}&per_page=100`),
    token,
    async self() {
      login ??= await (app?.login() ?? user());
      return login;
    },
  };
}

/** github.com and its regional ghe.com have a host for the API; a server of one's own has a path. */
export function apiRootOf(url: string): string {
  const { host } = new URL(url);
  if (/^github\.com$|\.ghe\.com$|^api\.github\.com$/.test(host)) return `https://api.${host.replace(/^api\./, '')}`;
  return `${url.replace(/\/api\/v3$/, '')}/api/v3`;
}
