import { lstatSync } from 'node:fs';
import { join, posix } from 'node:path';
import { TrimtabError } from '../../model/problem.ts';
import { git } from '../../source/git.ts';
import { identityOf, repositoryKey } from '../../source/interpret/this-repository.ts';
import { surveyRepository } from '../../source/starter/existing.ts';
import type { Given } from '../../source/starter/files.ts';
import { installationName, interpretingFile, type Origin } from '../../source/starter/interpreting.ts';
import { openSource } from '../../source/tree/open.ts';
import { writeFiles } from '../../source/write-files.ts';

/** Writes an Installation for each cluster that Flux or Argo CD runs from this folder. False if they run none. */
export async function initExisting(path: string, clusters: string[] | undefined, given: Given): Promise<boolean> {
  const opened = await openSource(path, undefined, { withVersion: false });
  const { entrances, urls } = await surveyRepository(opened);
  if (entrances.length === 0) return false;
  const folders = entrances.map(({ folder }) => folder);
  const named = entrances.map((entrance) => ({ entrance, name: installationName(entrance.folder, folders) }));
  const chosen =
    named.length === 1 && clusters?.length === 1
      ? named.map((one) => ({ ...one, name: clusters[0] as string }))
      : named.filter(({ name }) => clusters?.includes(name) ?? true);
  const unknown = clusters?.find((cluster) => !chosen.some(({ name }) => name === cluster));
  if (unknown)
    throw new TrimtabError(
      `The repository has no cluster "${unknown}".`,
      `It has ${named.map(({ name }) => name).join(', ')}.`,
    );

  const origin = await originOf(opened.root, urls);
  const shown = (file: string): string => join(path, posix.relative(`/${opened.folder}`, `/${file}`));
  const files = chosen.map(({ entrance, name }) => interpretingFile(entrance, name, origin, given));
  const taken = files.find(([file]) => lstatSync(shown(file), { throwIfNoEntry: false }));
  if (taken)
    throw new TrimtabError(
      `${shown(taken[0])} exists, so nothing was written.`,
      'Name another cluster with --cluster.',
    );
  writeFiles(opened.root, files);
  for (const [file] of files) console.log(shown(file));

  const { folder, tools } = chosen[0]?.entrance ?? { folder: '.', tools: [] };
  const names = tools.map((tool) => (tool === 'flux' ? 'Flux' : 'Argo CD')).join(' and ');
  const last = given.sync?.shadow
    ? 'With sync.shadow, trimtab applies nothing.'
    : `To keep ${names} applying while trimtab only reviews pull requests, set spec.sync.shadow to true.`;
  console.error(`
trimtab reads this repository's ${names} objects as they are. Next:
  trimtab validate ${shown(folder)}
  trimtab render ${shown(folder)}
  trimtab plan ${shown(folder)}   # changes nothing
${last} See docs/guides/beside-flux-or-argocd.md.`);
  return true;
}

async function originOf(root: string, named: string[]): Promise<Origin> {
  const ask = (...args: string[]): Promise<string> => git(root, args).catch(() => '');
  const [remote, current, { urls }] = await Promise.all([
    ask('symbolic-ref', '--short', 'refs/remotes/origin/HEAD'),
    ask('symbolic-ref', '--short', 'HEAD'),
    identityOf({}, root),
  ]);
  const branches = (await ask('for-each-ref', '--format=%(refname:short)', 'refs/heads')).split('\n');
  const usual = ['main', 'master'];
  const branch = remote.replace(/^origin\//, '') || (branches.some((one) => usual.includes(one)) ? '' : current);
  // A remote's address may hold a token.
  const addresses = [...urls, ...named]
    .map((url) => url.replace(/^(https?:\/\/)[^/]*@/, '$1'))
    .filter((url) => url.includes(':'));
  return {
    urls: [...new Map(addresses.map((url) => [repositoryKey(url), url])).values()],
    branch: branch && !usual.includes(branch) ? branch : undefined,
  };
}
