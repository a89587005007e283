import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import envPaths from 'env-paths';
import which from 'which';
import { catalog, type Program, type ProgramName, thisPlatform } from './catalog.ts';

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
export function pinnedProgramPath(name: ProgramName): Promise<string> {
  return installed(catalog[name], name);
}

/** The pinned version for Linux on `amd64` or `arm64`, to put into an image. */
export function linuxProgramPath(name: ProgramName, arch: string): Promise<string> {
  if (thisPlatform.os === 'linux' && thisPlatform.arch === arch) return pinnedProgramPath(name);
  const subdir = arch === 'amd64' ? 'linux-64' : 'linux-aarch64';
  return installed({ ...catalog[name], release: catalog[name].releaseFor({ os: 'linux', arch }), subdir }, name);
}

async function installed(program: Program, name: string): Promise<string> {
  const link = join(programsFolder(), program.subdir ?? '', `${program.package}-${program.version}`, name);
  if (!existsSync(link)) await (await import('./install.ts')).install(program, link);
  return link;
}
