import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import envPaths from 'env-paths';
import which from 'which';
import { catalog, type ProgramName } from './catalog.ts';

export type { ProgramName };

/** Where installed programs are kept. */
export function programsFolder(): string {
  return resolve(process.env.TRIMTAB_PROGRAMS_DIR || join(envPaths('trimtab', { suffix: '' }).cache, 'programs'));
}

/** The program on PATH, else the pinned version, which is installed on first use. */
export async function programPath(name: ProgramName): Promise<string> {
  const found = which.sync(name, { nothrow: true });
  return found ? resolve(found) : pinnedProgramPath(name);
}

/** The pinned version, whatever PATH holds. */
export async function pinnedProgramPath(name: ProgramName): Promise<string> {
  const program = catalog[name];
  const link = join(programsFolder(), `${program.package}-${program.version}`, name);
  if (!existsSync(link)) await (await import('./install.ts')).install(program, link);
  return link;
}
