import { messageOf, type TrimtabError } from '../model/problem.ts';
import { explainSystemError, isSystemError } from '../model/system-error.ts';

/** Prints what has ended a command. Only TRIMTAB_DEBUG shows a stack trace. */
export function reportFailure(error: unknown): void {
  process.exitCode = 1;
  console.error(`error: ${wordsFor(error)}`);
  if (process.env.TRIMTAB_DEBUG) console.error(error);
}

function wordsFor(error: unknown): string {
  if (isSystemError(error)) return messageOf(explainSystemError(error));
  // An error from another thread keeps its fields, and loses its class.
  if (error instanceof Error && 'remedy' in error)
    return [error.message, (error as TrimtabError).remedy].filter(Boolean).join(' ');
  return `trimtab failed unexpectedly (${error}). Please report this, with the output of the same command under TRIMTAB_DEBUG=1.`;
}
