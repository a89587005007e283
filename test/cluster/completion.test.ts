import { symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { createFolder } from '../support/repository.ts';
import { trimtabPath } from '../support/trimtab.ts';

/** What is typed before Tab, and the line after it. */
const lines = {
  appl: 'apply',
  'dogu re': 'dogu restart',
  'help rol': 'help rollback',
  'plan --det': 'plan --detailed-exitcode',
  'plan . --format ma': 'plan . --format markdown',
  'plan --format=ma': 'plan --format=markdown',
  'validate clusters/prod/tr': 'validate clusters/prod/trimtab.yaml',
  'sandbox --pool web=1 --se': 'sandbox --pool web=1 --security-policy',
  'plan --out ap': 'plan --out applied.json',
  'plan --out=ap': 'plan --out=applied.json',
  'completion z': 'completion zsh',
};

test.each([
  ['bash', 'in .bashrc', 'bash --norc', 'source <(trimtab completion bash)'],
  ['zsh', 'in .zshrc', 'zsh -d', 'trimtab completion zsh >> ~/.zshrc; source ~/.zshrc'],
  [
    'zsh',
    'on fpath',
    'zsh -d',
    'trimtab completion zsh > ~/bin/_trimtab; fpath+=~/bin; autoload compinit; compinit -u',
  ],
  ['fish', 'in its folder', 'fish', 'trimtab completion fish > ~/.config/fish/completions/trimtab.fish'],
])('%s completes on Tab, with the script %s', async (_, __, shell, setUp) => {
  const home = createFolder({
    '.zshrc': '',
    'bin/.keep': '',
    // Without this folder, fish starts reading every manual page of the machine.
    '.local/share/fish/generated_completions/.keep': '',
    'clusters/prod/trimtab.yaml': '',
    'applied.json': '',
  });
  symlinkSync(trimtabPath, join(home.path, 'bin/trimtab'));
  const PATH = [join(home.path, 'bin'), dirname(process.execPath), '/usr/bin', '/bin'].join(delimiter);
  const terminal = execa('script', ['--quiet', '--flush', '--command', `stty cols 200; exec ${shell}`, '/dev/null'], {
    cwd: home.path,
    env: { HOME: home.path, PATH, TERM: 'vt100' },
    extendEnv: false,
    reject: false,
  });
  onTestFinished(() => void terminal.kill());
  let screen = '';
  terminal.stdout.on('data', (text) => (screen += text));
  const enter = async (keys: string) => {
    screen = '';
    // Ctrl-A and Ctrl-E go to the ends of the line.
    terminal.stdin.write(`${keys}\x01echo "\x05" | sed 's/.*/<<&>>/'\n`);
    const answer = () => /<<(trimtab.*?) *>>/.exec(stripVTControlCharacters(screen))?.[1];
    await expect.poll(answer, { interval: 20 }).toBeDefined();
    return answer();
  };

  terminal.stdin.write(`${setUp}; echo is-$PWD-ready\n`);
  await expect.poll(() => screen).toContain(`is-${home.path}-ready`);
  const completed: Record<string, string | undefined> = {};
  for (const typed of Object.keys(lines))
    completed[typed] = (await enter(`trimtab ${typed}\t`))?.replace('trimtab ', '');
  expect(completed).toEqual(lines);
});
