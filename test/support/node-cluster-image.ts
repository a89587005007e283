import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { chmod, cp, mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { execa } from 'execa';
import which from 'which';
import { addApplication } from '../../scripts/image/application.ts';

export const imagePath = 'PATH=/usr/local/bin:/usr/bin:/bin';

/** Writes a folder as a one-layer image, in the archive format of `docker save`. */
export async function writeImageArchive(archive: string, name: string, root: string, config: object = {}) {
  const work = await mkdtemp(`${archive}-`);
  const layer = join(work, 'layer.tar');
  await execa('tar', ['-C', root, '-cf', layer, '.']);
  const digest = createHash('sha256');
  await pipeline(createReadStream(layer), digest);
  const image = {
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    os: 'linux',
    config: { Env: [imagePath], Cmd: ['sleep', 'inf'], ...config },
    rootfs: { type: 'layers', diff_ids: [`sha256:${digest.digest('hex')}`] },
  };
  await writeFile(join(work, 'config.json'), JSON.stringify(image));
  const manifest = [{ Config: 'config.json', RepoTags: [name], Layers: ['layer.tar'] }];
  await writeFile(join(work, 'manifest.json'), JSON.stringify(manifest));
  await execa('tar', ['-C', work, '-cf', archive, 'config.json', 'layer.tar', 'manifest.json']);
  await rm(work, { recursive: true });
}

/** Gives a folder a shell and the usual commands. */
export async function addBusybox(root: string) {
  const busybox = await which('busybox');
  await cp(busybox, join(root, 'bin/busybox'), { dereference: true });
  const applets = (await execa(busybox, ['--list'])).stdout.split('\n').filter((name) => name !== 'busybox');
  await Promise.all(applets.map((applet) => symlink('busybox', join(root, 'bin', applet))));
  await mkdir(join(root, 'usr/bin'), { recursive: true });
  await symlink('/bin/busybox', join(root, 'usr/bin/env'));
  await mkdir(join(root, 'tmp'), { recursive: true });
  await chmod(join(root, 'tmp'), 0o1777);
  await chmod(root, 0o755);
}

/** Copies a program of this machine, with the libraries that it loads. */
export async function addProgram(root: string, program: string, destination: string) {
  await cp(program, join(root, destination), { dereference: true });
  // ldd fails on a static program, which needs nothing more.
  const { stdout } = await execa('ldd', [program], { reject: false });
  for (const library of stdout.match(/\/\S+(?= \(0x)/g) ?? []) {
    const isSystem = /^\/(usr\/)?lib/.test(library);
    const place = isSystem ? library : join(dirname(destination), '../lib', library.replace(/^.*\//, ''));
    await cp(library, join(root, place), { dereference: true, force: false });
  }
}

/** What the Dockerfile makes, from the built files and this machine's programs. */
export async function addAgent(root: string, programs: Record<string, string>) {
  await addBusybox(root);
  const gitCore = (await execa('git', ['--exec-path'])).stdout;
  await addProgram(root, join(gitCore, 'git'), '/usr/bin/git');
  await addProgram(root, join(gitCore, 'git-remote-http'), join(gitCore, 'git-remote-http'));
  await symlink('/usr/bin/git', join(root, gitCore, 'git'));
  for (const [name, path] of Object.entries({ node: process.execPath, ...programs })) {
    await addProgram(root, path, `/usr/local/bin/${name}`);
  }
  await addApplication(root);
  await mkdir(join(root, 'etc'), { recursive: true });
  await writeFile(join(root, 'etc/passwd'), 'root:x:0:0::/:/bin/sh\ntrimtab:x:65532:65532::/tmp:/bin/sh\n');
}
