import { lstatSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { TrimtabError } from '../../model/problem.ts';
import { modules } from '../../modules/index.ts';
import { repositoryName } from '../../review/forges/addresses.ts';
import type { ForgeAddress } from '../../review/forges/forge.ts';
import { git } from '../../source/git.ts';
import { type Given, schemaFolder, starterFiles } from '../../source/starter/files.ts';
import { gitRootOf } from '../../source/tree/open.ts';
import { writeFiles } from '../../source/write-files.ts';
import { initExisting } from './init-existing.ts';
import { checkFlags } from './install-options.ts';

interface Flags {
  cluster?: string[];
  repo?: string;
  provider?: ForgeAddress['provider'];
  image?: string;
  shadow?: boolean;
}

export async function initAction(path: string, options: Flags): Promise<void> {
  const { cluster = ['prod'], repo, image, shadow } = options;
  checkFlags({ repo, image });
  const given = {
    sync: shadow ? { shadow } : undefined,
    review: repo ? reviewAt(repo, options.provider) : undefined,
    agent: image ? { image } : undefined,
  };
  const unfit = cluster.find((name) => !/^[a-z0-9]([-a-z0-9]{0,55}[a-z0-9])?$/.test(name));
  if (unfit !== undefined) {
    throw new TrimtabError(`"${unfit}" cannot name a cluster.`, 'Use up to 57 lower-case letters, digits and "-".');
  }
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory() && (await initExisting(path, options.cluster, given)))
    return;
  if (shadow)
    throw new TrimtabError(
      `--shadow is for a Flux or Argo CD repository, but ${path} has no Flux Kustomization or Argo CD Application that applies it.`,
      "Run this at the repository's root, or write the Installation by hand: see docs/shadow.md.",
    );
  const starter = starterFiles(
    cluster,
    modules.flatMap(({ references = [] }) => references),
    given,
  );
  const taken = [...starter.keys()].find((file) => lstatSync(join(path, file), { throwIfNoEntry: false }));
  if (taken) throw new TrimtabError(`${join(path, taken)} exists, so nothing was written.`, 'Name another folder.');

  writeFiles(path, [...starter, ...schemas()]);
  for (const file of [...starter.keys(), `${schemaFolder}/`]) console.log(join(path, file));
  // An overlay can reach its base only within a git repository.
  const root = gitRootOf(realpathSync(path));
  if (!root) await git(path, ['init', '--quiet', ...(repo ? ['--initial-branch=main'] : [])]);
  if (!root && repo) await git(path, ['remote', 'add', '--', 'origin', repo]);
  if (root && root !== realpathSync(path))
    console.error(`notice: ${path} is inside the git repository ${root}, so paths start there.`);
  const overlay = join(path, 'clusters', cluster[0] as string);
  console.error(`
Next:
  trimtab validate ${path}
  trimtab sandbox -- trimtab apply ${overlay}   # on a throwaway cluster
  trimtab plan ${overlay}   # on yours`);
  if (repo)
    console.error(
      `  trimtab install ${overlay}${image ? '' : ' --image IMAGE'} --token-file FILE   # once it is pushed`,
    );
}

function reviewAt(repo: string, given: Flags['provider']): Given['review'] {
  const url = /^https?:/.test(repo) ? URL.parse(repo) : null;
  if (!url) throw new TrimtabError(`${repo} is not the repository's HTTPS address.`, 'Copy that from the forge.');
  const hosted = ({ 'github.com': 'github', 'gitlab.com': 'gitlab' } as const)[url.host];
  const provider = given ?? hosted;
  if (!provider)
    throw new TrimtabError(`trimtab cannot tell whether ${url.host} is GitHub, GitLab or Gitea.`, 'Pass --provider.');
  // Only GitLab has groups within groups. For the others, what comes before the owner is part of the forge's address.
  const parts = repositoryName({ repository: url.pathname }).split('/');
  const prefix = provider === 'gitlab' ? [] : parts.splice(0, parts.length - 2);
  const address = hosted ? undefined : [url.origin, ...prefix].join('/');
  return { provider, url: address, repository: parts.join('/'), secretRef: { name: 'forge' }, interval: '15s' };
}

/** Copies, so that an editor checks against the version in use and needs no network. */
function schemas(): [string, Buffer][] {
  const packaged = new URL('../schemas/', import.meta.url);
  return readdirSync(packaged).map((name) => [`${schemaFolder}/${name}`, readFileSync(new URL(name, packaged))]);
}
