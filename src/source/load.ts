import type { Installation } from '../generated/installation.ts';
import { invalid, type Notice, type Problem } from '../model/problem.ts';
import type { Declaration, Loaded, Manifest } from '../model/repository.ts';
import { assemble } from './assemble.ts';
import { checkInstallation, isInstallation } from './declarations.ts';
import { manifestOf } from './documents.ts';
import { filesOf } from './files.ts';
import { parseFile } from './parsed-file.ts';
import { problemOf } from './source-error.ts';
import { decodeText, normalizeLines } from './text.ts';
import { openFolder } from './tree/open.ts';
import { readWithinLimits } from './tree/tree.ts';
import { findManifests } from './tree/walk.ts';

export interface LoadOptions {
  /** The folder with the Installation. */
  path: string;
  /** A git revision to read in place of the files on disk. */
  ref?: string;
  /** Called at most once, as soon as a valid Installation is found. The load may still fail. */
  onInstallation?(installation: Declaration<Installation>): void;
  /** Age keys beside those in the environment. Called only when something is encrypted. */
  ageKeys?(installation: Declaration<Installation>): Promise<string[]>;
  signal?: AbortSignal;
}

export async function loadRepository({ path, onInstallation, signal }: LoadOptions): Promise<Loaded> {
  const { tree, folder, version } = openFolder(path);
  const notices: Notice[] = [];
  const documents: Manifest[] = [];
  const found = await findManifests(tree, folder);
  const problems: Problem[] = found.problems;
  for (const file of found.kustomizations) problems.push(invalid('Kustomize is not supported yet.', { file }));
  const contents = await readWithinLimits(tree, found.files);
  const files = found.files.map((file, index) => ({ file, bytes: contents[index] as Buffer }));
  const mentions = ({ bytes }: { bytes: Buffer }): boolean => bytes.includes('Installation');
  let announce = onInstallation;
  for (const { file, bytes } of [...files.filter(mentions), ...files.filter((file) => !mentions(file))]) {
    try {
      const text = (): string => normalizeLines(decodeText(bytes, file));
      const parsed = await parseFile(text(), file, signal);
      const manifests = parsed.entries.map((entry) => manifestOf(entry, file, text));
      const first = announce && manifests.find(isInstallation);
      const early = first && (await checkInstallation(first)).declaration;
      if (early) announce?.(early);
      if (first) announce = undefined;
      documents.push(...manifests);
      problems.push(...parsed.problems);
      notices.push(...parsed.notices);
    } catch (error) {
      problems.push(problemOf(error, { file }));
    }
  }
  const { installation, ...rest } = await assemble(documents, problems);
  const { revision, dirty } = await version(found.files, []);
  if (!installation && problems.length === 0) {
    problems.push(invalid(`There is no Installation in ${path}.`, undefined, '"trimtab init" writes one.'));
  }
  if (!installation || problems.length > 0) return { problems, notices, revision };
  return { repository: { installation, ...rest, files: filesOf(tree), path: folder, revision, dirty, notices } };
}
