import { TrimtabError } from '../../model/problem.ts';
import { Api, type ApiOptions } from './api.ts';
import type { Forge, ForgeAddress } from './forge.ts';
import { gitHubStyle } from './github-style.ts';

export function gitea({ url, repository }: ForgeAddress, options: Omit<ApiOptions, 'root'>): Forge {
  if (!url) throw new TrimtabError('Gitea has no default address.', 'Give its url.');
  const api = new Api({ ...options, root: `${url.replace(/\/api\/v1$/, '')}/api/v1` });
  let login: string | undefined;
  return {
    ...gitHubStyle(api, repository, (branch) => `base_branch=${branch}&limit=50`),
    token: options.token,
    async self() {
      login ??= (await api.get<{ login: string }>('/user')).login;
      return login;
    },
  };
}
