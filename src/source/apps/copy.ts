import type { Notice, Position } from '../../model/problem.ts';
import type { Documents } from '../documents.ts';
import { SourceError } from '../source-error.ts';
import { CopyFailed, copiedFiles, copiedTree } from '../tree/copied.ts';
import type { Tree } from '../tree/tree.ts';
import type { AppDeclaration } from './context.ts';

export interface Copied {
  tree: Tree;
  /** The same documents, with the positions of the files that they were copied from. */
  relocated(documents: Documents): Documents;
}

/** The files that an App's `copy` puts together. */
export async function copyFor({ value: { spec }, locate }: AppDeclaration, from: Tree): Promise<Copied> {
  const files = await copiedFiles(from, spec.copy ?? []).catch((error) => {
    throw error instanceof CopyFailed
      ? new SourceError(error.message, locate(['spec', 'copy', error.index]), error.remedy)
      : error;
  });
  const at = (position: Position): Position => {
    const [origin, merged] = files.get(position.file) ?? [];
    // A position in the App's own declaration names a file of the repository, whatever the copy has under that name.
    if (!origin || position.file === locate([]).file) return position;
    return merged ? { file: origin } : { ...position, file: origin };
  };
  const moved = <T extends Notice>(notice: T): T => ({ ...notice, position: notice.position && at(notice.position) });
  return {
    tree: await copiedTree(from, files),
    relocated: ({ manifests, problems, notices }) => ({
      manifests: manifests.map((one) => ({
        ...one,
        position: at(one.position),
        locate: (path) => at(one.locate(path)),
      })),
      problems: problems.map(moved),
      notices: notices.map(moved),
    }),
  };
}
