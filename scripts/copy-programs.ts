// Usage: copy-programs.ts FOLDER NAME…   Puts the pinned version of each program in a folder, for the image.
import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { type ProgramName, pinnedProgramPath } from '../src/programs/index.ts';

const [folder = '.', ...names] = process.argv.slice(2);
for (const name of names)
  await cp(await pinnedProgramPath(name as ProgramName), join(folder, name), { dereference: true });
