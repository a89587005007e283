// Builds and pushes the agent's image with no Docker engine. docs/image.md describes it.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Command, Option } from 'commander';
import which from 'which';
import { messageOf, TrimtabError } from '../../src/model/problem.ts';
import { buildAndPush, machines } from './build.ts';
import { readRecipe } from './recipe.ts';

const recipe = readRecipe();
const command = new Command('npm run image --')
  .argument('<REPOSITORY:TAG>', 'such as registry.example.com/trimtab:1')
  .addOption(
    new Option('--arch <name...>', 'the architectures').choices(Object.keys(machines)).default(Object.keys(machines)),
  )
  .option('--base <image>', 'Debian 12 or later, with Node', recipe.base)
  .option('--programs <folder>', `take ARCH/NAME from here for ${recipe.programs.join(', ')}`)
  .option('--insecure', 'allow registries without TLS')
  .parse();
const { arch, base, programs, insecure = false } = command.opts();

const work = await mkdtemp(join(tmpdir(), 'trimtab-image-'));
try {
  const [, repository, tag] = /^([^@\s]+):(\w[-.\w]*)$/.exec(command.args[0] as string) ?? [];
  if (!repository || !tag) {
    throw new TrimtabError(
      `"${command.args[0]}" is not REPOSITORY:TAG.`,
      'Write it like registry.example.com/trimtab:1.',
    );
  }
  if (!['apt-get', 'dpkg-deb'].every((tool) => which.sync(tool, { nothrow: true }))) {
    throw new TrimtabError('This needs apt-get and dpkg-deb.', 'Run it on Debian or Ubuntu, or build the Dockerfile.');
  }
  // npm runs scripts in the package's folder.
  const programsFrom = programs && resolve(process.env.INIT_CWD ?? '.', programs);
  const architectures = [...new Set<string>(arch)];
  console.log(await buildAndPush({ ...recipe, base, repository, tag, architectures, programsFrom, insecure, work }));
} catch (error) {
  console.error(`error: ${messageOf(error)}`);
  process.exitCode = 1;
} finally {
  await rm(work, { recursive: true, force: true });
}
