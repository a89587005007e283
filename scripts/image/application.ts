import { cp, mkdir, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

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
