import { cp, mkdir, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';

const project = fileURLToPath(new URL('../..', import.meta.url));
export const home = '/opt/trimtab';

/** The built command, which is the same for every architecture. */
export async function addApplication(root: string): Promise<void> {
  for (const part of ['dist', 'schemas', 'policies', 'package.json']) {
    await cp(join(project, part), join(root, home, part), { recursive: true });
  }
  await mkdir(join(root, 'usr/local/bin'), { recursive: true });
  await symlink(`${home}/dist/trimtab.js`, join(root, 'usr/local/bin/trimtab'));
}

/** The packages that the bundle leaves out, less the type declarations that are most of them. */
export async function addGoogleLibraries(root: string): Promise<void> {
  const selector = ['@google-cloud/compute', 'google-auth-library'].map((name) => `#${name}, #${name} *`).join(', ');
  const { stdout } = await execa('npm', ['query', selector], { cwd: project });
  const packages = JSON.parse(stdout).map(({ location }: { location: string }) => location);
  const copy = ['-C', project, '--exclude=*.d.ts', '--exclude=*.map', '-c', ...packages];
  await execa('tar', copy, { buffer: false }).pipe('tar', ['-C', join(root, home), '-x']);
}
