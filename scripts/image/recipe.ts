import { readFileSync } from 'node:fs';
import type { ProgramName } from '../../src/programs/index.ts';

/** What the Dockerfile says, so that the two ways of building cannot drift apart. */
export interface Recipe {
  base: string;
  packages: string[];
  programs: ProgramName[];
  uid: string;
  port: string;
  entrypoint: string[];
}

export function readRecipe(): Recipe {
  const dockerfile = readFileSync(new URL('../../Dockerfile', import.meta.url), 'utf8');
  const find = (pattern: RegExp): string => {
    const found = pattern.exec(dockerfile)?.[1];
    if (!found) throw new Error(`The Dockerfile has no line like ${pattern}.`);
    return found;
  };
  return {
    base: find(/^FROM (\S+)$/m),
    packages: find(/--no-install-recommends (.+) \\$/m).split(' '),
    programs: find(/copy-programs\.ts \S+ (.+)$/m).split(' ') as ProgramName[],
    uid: find(/^USER (\d+)/m),
    port: find(/^EXPOSE (\d+)/m),
    entrypoint: JSON.parse(find(/^ENTRYPOINT (.+)$/m)),
  };
}
