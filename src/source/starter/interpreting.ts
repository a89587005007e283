import { posix } from 'node:path';
import { stringify } from 'yaml';
import { declarationApiVersion } from '../../model/names.ts';
import { pathIn } from '../tree/tree.ts';
import type { Entrance } from './existing.ts';
import type { Given } from './files.ts';

/** What `init` has found out about the repository itself. */
export interface Origin {
  urls: string[];
  /** Absent for `main` and `master`. */
  branch?: string;
}

export function installationName(folder: string, all: string[]): string {
  const isAmbiguous = all.some((other) => other !== folder && posix.basename(other) === posix.basename(folder));
  const words = (isAmbiguous ? folder : posix.basename(folder)).toLowerCase().match(/[a-z0-9]+/g) ?? ['cluster'];
  return words.join('-').slice(-57).replace(/^-/, '');
}

/** The one file that a folder of Flux's or Argo CD's needs, in a form that those tools pass over. */
export function interpretingFile(
  { folder, tools, layout }: Entrance,
  name: string,
  { urls, branch }: Origin,
  given: Given,
): [path: string, text: string] {
  const repository = urls.length > 0 || branch ? { urls: urls.length > 0 ? urls : undefined, branch } : undefined;
  const installation = {
    apiVersion: declarationApiVersion,
    kind: 'Installation',
    metadata: { name },
    spec: { mode: 'AllNamespaces', interpret: tools, repository, ...given },
  };
  // Flux would try to apply any YAML file of a plain folder, and fail on a kind that the cluster lacks.
  if (layout === 'plain' && tools.includes('flux'))
    return [pathIn(folder, 'trimtab.json'), `${JSON.stringify(installation, null, 2)}\n`];

  const root = {
    apiVersion: declarationApiVersion,
    kind: 'App',
    metadata: { name: `${name}.root` },
    spec: { path: folder, directory: { recurse: false } },
  };
  const documents = [installation, ...(layout === 'plain' && folder === '.' ? [root] : [])];
  const header = tools.includes('argocd') ? '# +argocd:skip-file-rendering\n' : '';
  return [pathIn(folder, 'trimtab.yaml'), header + documents.map((document) => stringify(document)).join('---\n')];
}
