import { lstatSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { TrimtabError } from '../../model/problem.ts';
import { modules } from '../../modules/index.ts';
import { git } from '../../source/git.ts';
import { schemaFolder, starterFiles } from '../../source/starter/files.ts';
import { gitRootOf } from '../../source/tree/open.ts';
import { writeFiles } from '../../source/write-files.ts';
import { initExisting } from './init-existing.ts';

export async function initAction(path: string, options: { cluster?: string[] }): Promise<void> {
  const { cluster = ['prod'] } = options;
  const unfit = cluster.find((name) => !/^[a-z0-9]([-a-z0-9]{0,55}[a-z0-9])?$/.test(name));
  if (unfit !== undefined) {
    throw new TrimtabError(`"${unfit}" cannot name a cluster.`, 'Use up to 57 lower-case letters, digits and "-".');
  }
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory() && (await initExisting(path, options.cluster))) return;
  const starter = starterFiles(
    cluster,
    modules.flatMap(({ references = [] }) => references),
  );
  const taken = [...starter.keys()].find((file) => lstatSync(join(path, file), { throwIfNoEntry: false }));
  if (taken) throw new TrimtabError(`${join(path, taken)} exists, so nothing was written.`, 'Name another folder.');

  writeFiles(path, [...starter, ...schemas()]);
  for (const file of [...starter.keys(), `${schemaFolder}/`]) console.log(join(path, file));
  // An overlay can reach its base only within a git repository.
  const root = gitRootOf(realpathSync(path));
  if (!root) await git(path, ['init', '--quiet']);
  else if (root !== realpathSync(path))
    console.error(`notice: ${path} is inside the git repository ${root}, so paths start there.`);
  const overlay = join(path, 'clusters', cluster[0] as string);
  console.error(`
Next:
  trimtab validate ${path}
  trimtab sandbox -- trimtab apply ${overlay}   # on a throwaway cluster
  trimtab plan ${overlay}   # on yours`);
}

/** Copies, so that an editor checks against the version in use and needs no network. */
function schemas(): [string, Buffer][] {
  const packaged = new URL('../schemas/', import.meta.url);
  return readdirSync(packaged).map((name) => [`${schemaFolder}/${name}`, readFileSync(new URL(name, packaged))]);
}
