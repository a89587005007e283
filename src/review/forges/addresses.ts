import type { ForgeAddress } from './forge.ts';

const hosted = { github: 'https://github.com', gitlab: 'https://gitlab.com', gitea: '' };

export function repositoryName({ repository }: Pick<ForgeAddress, 'repository'>): string {
  return repository.replace(/^\/|(\.git)?\/*$/g, '');
}

/** Where a browser finds the repository. The Installation may give the address of the API. */
export function repositoryPage(address: ForgeAddress): string {
  const site = (address.url ?? hosted[address.provider])
    .replace(/(\/api\/v\d)?\/*$/, '')
    .replace(/^https:\/\/api\.(?=github\.com$|.*\.ghe\.com$)/, 'https://');
  return `${site}/${repositoryName(address)}`;
}

export function commitPage(address: ForgeAddress, commit: string): string {
  return `${repositoryPage(address)}${address.provider === 'gitlab' ? '/-' : ''}/commit/${commit}`;
}
