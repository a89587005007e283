import { createReadStream, existsSync } from 'node:fs';
import { chmod, cp, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { extract } from 'tar';
import { TrimtabError } from '../../src/model/problem.ts';
import { linuxProgramPath, programPath } from '../../src/programs/index.ts';
import { addApplication, home } from './application.ts';
import { aptPaths, downloadPackages, unpackPackages } from './debian.ts';
import type { Recipe } from './recipe.ts';

export interface Build extends Recipe {
  repository: string;
  tag: string;
  architectures: string[];
  /** A folder with ARCH/NAME for each program, to take in place of the pinned downloads. */
  programsFrom?: string;
  insecure: boolean;
  /** An empty folder. */
  work: string;
}

/** ELF's numbers for them. */
export const machines: Record<string, number> = { amd64: 62, arm64: 183 };

/** Gives the image by its digest. The tag moves only once every architecture has been pushed. */
export async function buildAndPush(build: Build): Promise<string> {
  const { repository, tag, architectures, work } = build;
  const application = await layer(join(work, 'application'), addApplication);
  const images: string[] = [];
  for (const arch of architectures) images.push(await pushImage(build, arch, application));
  await crane(
    build,
    'index',
    'append',
    ...images.flatMap((image) => ['--manifest', image]),
    '--tag',
    `${repository}:${tag}`,
  );
  return `${repository}:${tag}@${await crane(build, 'digest', `${repository}:${tag}`)}`;
}

async function pushImage(build: Build, arch: string, application: string): Promise<string> {
  const { repository, packages, uid, port, entrypoint } = build;
  const folder = join(build.work, arch);
  const platform = `--platform=linux/${arch}`;

  console.error(`${arch}: reading ${build.base}`);
  // By digest from here on, since the tag may move meanwhile.
  const base = await crane(build, 'digest', '--full-ref', platform, build.base);
  if (JSON.parse(await crane(build, 'config', base)).architecture !== arch) {
    throw new TrimtabError(`${build.base} has no image for ${arch}.`, 'Name another --base, or narrow --arch.');
  }
  const baseFiles = join(folder, 'base');
  await mkdir(baseFiles, { recursive: true });
  await crane(build, 'export', base, `${baseFiles}.tar`);
  const wanted = [...aptPaths, 'etc/passwd', 'etc/nsswitch.conf'];
  await extract({
    file: `${baseFiles}.tar`,
    cwd: baseFiles,
    filter: (path) => wanted.some((start) => path.startsWith(start)),
  });
  if (!existsSync(join(baseFiles, 'var/lib/dpkg/status'))) {
    throw new TrimtabError(`${build.base} is not a Debian image.`, 'Name one with Debian 12 or later, and Node.');
  }

  console.error(`${arch}: adding ${[...packages, ...build.programs].join(', ')}`);
  const system = await layer(join(folder, 'system'), async (root) => {
    await unpackPackages(await downloadPackages(packages, arch, baseFiles), root);
    await nameUsers(uid, baseFiles, root);
  });
  const programs = await layer(join(folder, 'programs'), (root) => addPrograms(build, arch, root));

  console.error(`${arch}: pushing`);
  const layers = [system, programs, application].map((file) => `--append=${file}`);
  const settings = [
    `--entrypoint=${entrypoint}`,
    `--user=${uid}:${uid}`,
    `--workdir=${home}`,
    `--exposed-ports=${port}/tcp`,
  ];
  const image = await crane(build, 'mutate', base, `--repo=${repository}`, ...layers, ...settings);
  await rm(folder, { recursive: true });
  return image;
}

/** ssh refuses to run as a user that has no name. This is what useradd and the script of libnss-unknown would do. */
async function nameUsers(uid: string, base: string, root: string): Promise<void> {
  await mkdir(join(root, 'etc'), { recursive: true });
  const edit = async (file: string, change: (text: string) => string): Promise<void> =>
    writeFile(join(root, file), change(await readFile(join(base, file), 'utf8')));
  await edit('etc/passwd', (text) => `${text}trimtab:x:${uid}:${uid}::/tmp:/bin/sh\n`);
  await edit('etc/nsswitch.conf', (text) => text.replace(/^(passwd|group):.*/gm, '$& unknown'));
}

async function addPrograms({ programs, programsFrom }: Build, arch: string, root: string): Promise<void> {
  for (const name of programs) {
    const source = programsFrom ? join(programsFrom, arch, name) : await linuxProgramPath(name, arch);
    const header = Buffer.concat(await createReadStream(source, { end: 19 }).toArray());
    if (header.toString('latin1', 1, 4) !== 'ELF' || header.length < 20 || header.readUInt16LE(18) !== machines[arch]) {
      throw new TrimtabError(`${source} is not a program for Linux on ${arch}.`, 'Replace it with one.');
    }
    await cp(source, join(root, 'usr/local/bin', name), { dereference: true });
    await chmod(join(root, 'usr/local/bin', name), 0o755);
  }
}

/** The same files give the same layer, whoever builds it and when. Any user can read them, and none is setuid. */
async function layer(root: string, fill: (root: string) => Promise<void>): Promise<string> {
  await mkdir(root, { recursive: true });
  await fill(root);
  const plain = ['--sort=name', '--mtime=@0', '--owner=0', '--group=0', '--numeric-owner', '--mode=a+rX,go-w,a-s'];
  await execa('tar', [...plain, '-C', root, '-cf', `${root}.tar`, '.']);
  await rm(root, { recursive: true });
  return `${root}.tar`;
}

async function crane({ insecure }: Build, ...args: string[]): Promise<string> {
  return (await execa(await programPath('crane'), [...args, ...(insecure ? ['--insecure'] : [])])).stdout;
}
