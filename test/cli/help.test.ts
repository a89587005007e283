import { execa } from 'execa';
import { expect, test } from 'vitest';
import { trimtab, trimtabPath } from '../support/trimtab.ts';

async function completeInBash(...words: string[]) {
  const script = `trimtab() { "$NODE" "$TRIMTAB" "$@"; }; source <(trimtab completion bash)
COMP_WORDS=(trimtab "$@"); COMP_CWORD=$#; _trimtab; echo "\${COMPREPLY[*]}"`;
  return (
    await execa('bash', ['-c', script, 'bash', ...words], { env: { NODE: process.execPath, TRIMTAB: trimtabPath } })
  ).stdout;
}

test('bash completes commands, flags and their choices, and leaves paths to the shell', async () => {
  expect(await completeInBash('ap')).toBe('apply approve');
  expect(await completeInBash('plan', '--de')).toBe('--detailed-exitcode');
  expect(await completeInBash('plan', '.', '--format', '')).toBe('text markdown json html');
  expect(await completeInBash('dogu', 'r')).toBe('restart');
  expect(await completeInBash('plan', '')).toBe('');
});

test('every command has examples in its help', async () => {
  const commands = (await completeInBash('')).split(' ').filter((name) => name !== 'help');
  expect(commands.length).toBeGreaterThan(15);
  for (const command of commands) {
    const args = command === 'dogu' ? ['dogu', 'restart'] : [command];
    expect((await trimtab([...args, '--help'])).stdout, command).toMatch(/^Examples:\n {2}trimtab /m);
  }
});
