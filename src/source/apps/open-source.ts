import type { Resolved } from '../../model/repository.ts';
import { SourceError } from '../source-error.ts';
import type { Tree } from '../tree/tree.ts';
import type { AppContext, AppDeclaration } from './context.ts';

/** The files that an App's `source` names. */
export interface AppSource {
  tree: Tree;
  /** What a reference that can move stands for. It becomes part of the accepted App. */
  resolved?: Resolved;
  /** Asks the source whether that reference stands for something else by now. */
  hasMoved?(): Promise<boolean>;
}

/** Something outside the repository could not be read. The App stays as it is, and is tried again. */
export class Unavailable extends SourceError {}

/** It must give the revision in `options.pinned`, where that has the App. */
export async function openAppSource({ locate }: AppDeclaration, _context: AppContext): Promise<AppSource> {
  throw new SourceError(
    'An App cannot have a source yet.',
    locate(['spec', 'source']),
    'Copy the files into this repository.',
  );
}
