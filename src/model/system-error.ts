import { getSystemErrorMap } from 'node:util';
import { TrimtabError } from './problem.ts';

type SystemError = NodeJS.ErrnoException & { address?: string; port?: number };

const wordings: Record<string, [complaint: string, remedy: string]> = {
  ENOENT: ['cannot be opened: there is no such file or folder', 'Check the path.'],
  EISDIR: ['is a folder', 'Name a file.'],
  ENOTDIR: ['has a file where its path needs a folder', 'Check the path.'],
  EACCES: ['may not be used by this user', 'Check its permissions.'],
  ENOSPC: ['cannot be written, because the disk is full', 'Free some space.'],
  EADDRINUSE: ['is an address already in use', 'Choose another port.'],
};

export function isSystemError(error: unknown): error is SystemError {
  return error instanceof Error && 'syscall' in error;
}

/** A failed system call in the reader's words. Not every error says what it is about, so `subject` can. */
export function explainSystemError(error: SystemError, subject?: string): TrimtabError {
  const { code = '', errno = 0, path, address, port } = error;
  const name = subject ?? path ?? (port === undefined ? undefined : `${address}:${port}`);
  const reason = getSystemErrorMap().get(errno)?.[1];
  if (!name || !reason) return new TrimtabError(error.message, undefined, { cause: error });
  const [complaint, remedy] = wordings[code] ?? [`cannot be used: ${reason}`];
  return new TrimtabError(`${name} ${complaint}.`, remedy, { cause: error });
}

/** For work on a file that the user has named. */
export function usingFile<T>(subject: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw isSystemError(error) ? explainSystemError(error, subject) : error;
  }
}
