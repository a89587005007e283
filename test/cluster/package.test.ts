import { existsSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { pinnedProgramPath, programsFolder } from '../../src/programs/index.ts';
import { createFolder } from '../support/repository.ts';

const checkout = fileURLToPath(new URL('../..', import.meta.url));

// npm clones, builds and packs it, so this is the package that `npm pack` makes.
test('installed from a git URL, the last commit runs on this Node and on Node 24', async () => {
  const prefix = createFolder({ 'package.json': '{}' }).path;
  await execa('npm', ['install', '--prefer-offline', `git+${pathToFileURL(checkout)}`], { cwd: prefix });
  for (const shipped of ['schemas/installation.json', 'policies/data-loss.yaml']) {
    expect(existsSync(join(prefix, 'node_modules/trimtab', shipped))).toBe(true);
  }

  for (const node of [process.execPath, await pinnedProgramPath('node')]) {
    const { path } = createFolder();
    const PATH = [dirname(node), join(prefix, 'node_modules/.bin'), process.env.PATH].join(delimiter);
    const env = {
      PATH,
      XDG_CACHE_HOME: join(path, '.cache'),
      TRIMTAB_PROGRAMS_DIR: programsFolder(),
      METADATA_SERVER_DETECTION: 'none',
    };
    const inSandbox =
      'trimtab plan clusters/prod && trimtab apply clusters/prod --yes && trimtab plan clusters/prod --detailed-exitcode';
    const { stdout } = await execa(
      'sh',
      ['-ec', `node --version; trimtab init; trimtab sandbox -- sh -c '${inSandbox}'`],
      { cwd: path, env },
    );
    expect(stdout).toMatch(node === process.execPath ? process.version : /^v24\./);
    expect(stdout).toMatch(/to create.*Applied \d+ steps.*no changes/s);
  }
});
