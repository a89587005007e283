import { readdirSync } from 'node:fs';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { createFolder } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';

test('the demo shows the main job, and leaves nothing behind', { timeout: 300_000 }, async () => {
  const temporary = createFolder();
  const env = { TMPDIR: temporary.path, NO_COLOR: '1', TSX_DISABLE_CACHE: '1' };
  const { stdout } = await execa(process.execPath, ['--import', 'tsx', 'demo/run.ts'], { env });
  for (const shown of [
    'no containers run',
    'CVE-2099-0001',
    'Pin the image.',
    'kubectl-set',
    'shop/web:1.1',
    'Done.',
  ]) {
    expect(stdout).toContain(shown);
  }
  await expect.poll(() => readdirSync(temporary.path)).toEqual([]);
});

test("the example's Kustomize configuration is the one that init writes", async () => {
  const fresh = createFolder();
  await trimtab(['init', fresh.path]);
  await expect(fresh.read('base/references.yaml')).toMatchFileSnapshot('../../examples/base/references.yaml');
});
