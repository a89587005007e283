import { posix } from 'node:path';
import { parseJson, valueAt } from '../model/json.ts';
import type { DataFileOwner, Manifest } from '../model/repository.ts';
import { isAboutDataFile } from './data-files.ts';
import { isApp } from './declarations.ts';
import type { Documents } from './documents.ts';
import { misspeltEndings, type Walked } from './misnamed.ts';
import type { Part, ReadContext } from './part.ts';
import { readPlainFiles } from './plain-files.ts';
import type { Decrypt } from './sops/sealed.ts';
import { SourceError } from './source-error.ts';
import { isInside, resolvePath } from './tree/tree.ts';
import { findManifests, type Selection } from './tree/walk.ts';

export interface Folder {
  parts: Part[];
  walked: Walked;
}

/** Reads the manifests below a folder, and builds the kustomizations that no App in it has taken. */
export async function readFolder(
  path: string,
  modules: DataFileOwner[],
  context: ReadContext,
  selection?: Selection,
): Promise<Folder> {
  const { tree } = context;
  const folder = await resolvePath(tree, path);
  if (folder?.type !== 'folder') throw new SourceError(`The revision has no folder ${path}.`);
  const { files, kustomizations, others, dataFolders, problems } = await findManifests(tree, folder.path, {
    modules,
    selection,
  });
  const kustomize = kustomizations.length > 0 ? await import('./kustomize/index.ts') : undefined;
  const whole = await kustomize?.readGraph(context, kustomizations);
  const isLoose = (file: string): boolean => !whole?.used.has(file);
  const plain = files.filter(isLoose);
  const walked = { tree, read: [...plain, ...(whole?.used ?? [])], others: others.filter(isLoose), dataFolders };
  const read = await readPlainFiles(plain, context);

  const taken = whole ? read.flatMap(({ manifests }) => manifests.filter(isApp).flatMap(localPathOf)) : [];
  const isFree = (file: string): boolean => !taken.some((one) => isInside(one, file));
  const graph =
    whole && taken.length > 0
      ? await kustomize?.readGraph(
          context,
          kustomizations.filter((file) => isFree(file) && !whole.included.has(file)),
        )
      : whole;
  const found: Part = {
    manifests: [],
    problems: [...problems, ...(graph?.problems ?? [])],
    notices: misspeltEndings(walked.others),
  };
  // What a broken kustomization would have included is not known, so the faults of other files may be none.
  if (graph?.problems.length) return { parts: [found], walked };
  const built = (graph && (await kustomize?.buildAll(graph, context))) ?? [];
  return { parts: [found, ...built, ...read], walked };
}

/** The folder of this repository that an App reads, if it reads one. */
export function localPathOf({ json }: Manifest): string[] {
  const spec = valueAt(parseJson(json), ['spec']);
  const path = valueAt(spec, ['path']);
  return typeof path === 'string' && !valueAt(spec, ['source']) && !valueAt(spec, ['copy']) ? [normalPath(path)] : [];
}

export function normalPath(path: string): string {
  return posix.normalize(path).replace(/(?<=.)\/$/, '');
}

/** The parts decrypted and joined, without the complaints about files that a declaration names as its input. */
export async function unsealed(parts: Part[], decrypt: Decrypt, modules: DataFileOwner[]): Promise<Documents> {
  const whole = await Promise.all(parts.map((part) => part.unseal?.(decrypt) ?? part));
  const manifests = whole.flatMap((part) => part.manifests);
  const isAboutData = isAboutDataFile(manifests, modules);
  return {
    manifests,
    problems: whole.flatMap((part) => part.problems).filter((problem) => !isAboutData(problem)),
    notices: whole.flatMap((part) => part.notices).filter((notice) => !isAboutData(notice)),
  };
}
