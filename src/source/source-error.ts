import { invalid, type Position, type Problem, TrimtabError } from '../model/problem.ts';

/** Something wrong with the repository that stops the reading of one file or folder. */
export class SourceError extends TrimtabError {
  readonly position: Position | undefined;

  constructor(message: string, position?: Position, remedy?: string) {
    super(message, remedy);
    this.position = position;
  }
}

/** Something outside the repository could not be read. What depends on it stays as it is, and is tried again. */
export class Unavailable extends SourceError {}

/** A load that may download nothing has met something that no earlier one has downloaded. */
export class NotDownloaded extends Unavailable {}

/** Anything but a fault of the repository or of the file system is a bug, and is rethrown. */
export function problemOf(error: unknown, fallback?: Position): Problem {
  if (error instanceof Unavailable) {
    return { type: 'unknown', message: error.message, position: error.position ?? fallback, remedy: error.remedy };
  }
  if (error instanceof SourceError) return invalid(error.message, error.position ?? fallback, error.remedy);
  if (error instanceof TrimtabError) return invalid(error.message, fallback, error.remedy);
  if (error instanceof Error && 'syscall' in error) return invalid(`Reading failed: ${error.message}.`, fallback);
  throw error;
}
