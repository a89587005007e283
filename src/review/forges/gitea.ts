import { TrimtabError } from '../../model/problem.ts';
import { Api, type ApiOptions } from './api.ts';
import type { Forge, ForgeAddress } from './forge.ts';
import { unless } from './forge-error.ts';
import { gitHubStyle } from './github-style.ts';

export function gitea({ url, repository }: ForgeAddress, options: Omit<ApiOptions, 'root'>): Forge {
  if (!url) throw new TrimtabError('Gitea has no default address.', 'Give its url.');
  const api = new Api({ ...options, root: `${url.replace(/\/api\/v1$/, '')}/api/v1` });
  let login: string | undefined;
  const self = async (): Promise<string> => {
    login ??= (await api.get<{ login: string }>('/user')).login;
    return login;
  };
  return {
    ...gitHubStyle(api, repository, { self, pageSize: 'limit=50', branchParameter: 'base_branch' }),
    token: options.token,
    async isMember(team, author) {
      const [organisation, name = ''] = team.split('/');
      const teams = await api.list<{ id: number; name: string }>(`/orgs/${organisation}/teams?limit=50`);
      const { id } = teams.find((one) => one.name.toLowerCase() === name.toLowerCase()) ?? {};
      return !!id && !!(await api.get(`/teams/${id}/members/${encodeURIComponent(author)}`).catch(unless(404)));
    },
  };
}
