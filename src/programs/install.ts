import { existsSync } from 'node:fs';
import { mkdir, rm, symlink, writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { execa } from 'execa';
import { lock } from 'proper-lockfile';
import which from 'which';
import { messageOf, TrimtabError } from '../model/problem.ts';
import type { Program } from './catalog.ts';
import { download } from './download.ts';

/** Makes `link` lead to the program. The link comes last, so an interrupted install never counts as one. */
export async function install(program: Program, link: string): Promise<void> {
  const folder = dirname(link);
  await mkdir(folder, { recursive: true });
  const unlock = await lock(folder, { stale: 60_000, retries: { retries: 6000, factor: 1, minTimeout: 200 } });
  try {
    if (existsSync(link)) return;
    const path = await obtain(program, basename(link), folder);
    await rm(link, { force: true });
    await symlink(relative(folder, path), link);
  } finally {
    await unlock();
  }
}

async function obtain(program: Program, name: string, folder: string): Promise<string> {
  const { release } = program;
  const conda = ['micromamba', 'mamba', 'conda'].map((tool) => which.sync(tool, { nothrow: true })).find(Boolean);
  const sources = [
    ...(conda ? [() => fromConda(conda, program, name, join(folder, 'conda'))] : []),
    ...(release ? [() => download(release, name, join(folder, 'release'))] : []),
  ];
  const failures: string[] = [];
  for (const source of sources) {
    try {
      return await source();
    } catch (error) {
      failures.push(messageOf(error));
    }
  }
  if (program.subdir) {
    const message = [`${name} for ${program.subdir} could not be downloaded.`, ...failures].join(' ');
    throw new TrimtabError(message, 'Supply it with --programs.');
  }
  throw new TrimtabError(
    [`${name} is not on PATH and could not be installed.`, ...failures].join(' '),
    `Put ${name} on PATH${conda ? '' : ', or install micromamba so that it can come from conda-forge'}.`,
  );
}

async function fromConda(conda: string, program: Program, name: string, prefix: string): Promise<string> {
  // One package may hold several programs, and a prefix cannot be moved into place once it is made.
  const complete = join(prefix, '.complete');
  if (!existsSync(complete)) {
    const spec = `${program.package}=${program.version}`;
    console.error(`Installing ${spec} from conda-forge into ${prefix}`);
    await rm(prefix, { recursive: true, force: true });
    const flags = ['--yes', '--quiet', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
    // Only self-contained programs are installed for another platform.
    if (program.subdir) flags.push('--no-deps');
    const { failed, all } = await execa(conda, ['create', ...flags, spec], {
      env: program.subdir
        ? { CONDA_SUBDIR: program.subdir, CONDA_OVERRIDE_GLIBC: '2.36', CONDA_OVERRIDE_LINUX: '6.1' }
        : {},
      all: true,
      reject: false,
      stdin: 'ignore',
    });
    if (failed) throw new TrimtabError(`${basename(conda)} failed: ${all.trim().slice(-500)}`);
    await writeFile(complete, '');
  }
  const path = join(prefix, 'bin', name);
  if (!existsSync(path)) throw new TrimtabError(`conda-forge's ${program.package} has no ${name} for this platform.`);
  return path;
}
