import { posix } from 'node:path';

/** Both tools take a leading slash, and `..` at the top, as the root. */
export function pathFromRoot(...parts: string[]): string {
  return posix.join('/', ...parts).replace(/^\/|\/$/g, '') || '.';
}
