// Builds an earlier trimtab from this repository's history, so that tests meet what it really wrote.
import { hash } from 'node:crypto';
import { existsSync, mkdtempSync, readFileSync, realpathSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';

const root = fileURLToPath(new URL('../..', import.meta.url));

/** Release 0.1.0. Changing a declaration was no step of its own then, and no chart saw the cluster. */
export const firstRelease = '7d9cbb6800cd5a908f72934fc69f8ba4a934ed41';

/** Gives the path of the commit's `dist/trimtab.js`. It is built with the present packages, and kept until they change. */
export async function buildOf(commit: string) {
  const packages = realpathSync(join(root, 'node_modules'));
  const key = hash('sha256', packages + readFileSync(join(root, 'package-lock.json'))).slice(0, 12);
  const folder = join(tmpdir(), `trimtab-build-${commit.slice(0, 7)}-${key}`);
  const binary = join(folder, 'dist/trimtab.js');
  if (existsSync(binary)) return binary;

  await execa('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: root }).catch((cause) => {
    const remedy = 'Run the tests in a clone with the whole history; "git fetch --unshallow" completes a shallow one.';
    throw new Error(`The git history lacks commit ${commit}, which this test builds. ${remedy}`, { cause });
  });
  // Built aside and then renamed, so that an interrupted build is never taken for a whole one.
  const cwd = mkdtempSync(`${folder}-`);
  try {
    await execa('git', ['archive', commit], { cwd: root, encoding: 'buffer' }).pipe('tar', ['-x'], { cwd });
    // proxy-from-env is among the development packages for the sake of this build.
    symlinkSync(packages, join(cwd, 'node_modules'));
    for (const script of ['generate', 'bundle']) {
      await execa(join(packages, '.bin/tsx'), [`scripts/${script}.ts`], { cwd });
    }
    if (existsSync(binary)) return binary;
    rmSync(folder, { recursive: true, force: true });
    renameSync(cwd, folder);
    return binary;
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}
